#include "graph/import/formats/tflite_file.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "graph/import/limits.hpp"

namespace netkiln::importer {
namespace {

using Type = tflite::TensorType;

template <class Vector>
Ints values_in(const void* table) {
  return table == nullptr ? Ints{} : list_of(static_cast<const Vector*>(table)->values());
}

Ints sparse_list(tflite::SparseIndexVector kind, const void* table) {
  if (kind == tflite::SparseIndexVector::Int32Vector) return values_in<tflite::Int32Vector>(table);
  if (kind == tflite::SparseIndexVector::Uint16Vector) return values_in<tflite::Uint16Vector>(table);
  return kind == tflite::SparseIndexVector::Uint8Vector ? values_in<tflite::Uint8Vector>(table) : Ints{};
}

/// One of the nested loops in which a sparse tensor lists its values. It runs along an axis, or along a block's.
struct SparseLevel {
  int64_t size = 0, step = 0;
  bool is_dense = true;
  Ints starts, positions;  ///< Which of `positions` belong to each entry of the level above.
};

constexpr std::string_view kBadSparsity = "the layout of its sparse values is damaged";

std::vector<SparseLevel> sparse_levels(const Ints& dims, const tflite::SparsityParameters& sparsity) {
  const Ints order = list_of(sparsity.traversal_order());
  const Ints blocked_axes = list_of(sparsity.block_map());
  Ints each_once(dims.size() + blocked_axes.size());
  std::iota(each_once.begin(), each_once.end(), 0);
  require(blocked_axes.size() <= dims.size() && std::ranges::is_permutation(order, each_once), kBadSparsity);

  Ints sizes = dims;
  Ints steps(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) steps[axis - 1] = steps[axis] * dims[axis];
  for (const int64_t axis : blocked_axes) {
    const int64_t level = std::ranges::find(order, std::ssize(sizes)) - order.begin();
    const int64_t block = entry_of(sparsity.dim_metadata(), level, "sparse axis").dense_size();
    require(axis >= 0 && axis < std::ssize(dims) && block > 0 && sizes[axis] % block == 0, kBadSparsity);
    sizes.push_back(block);
    steps.push_back(steps[axis]);
    sizes[axis] /= block;
    steps[axis] *= block;
  }

  std::vector<SparseLevel> levels;
  for (const int64_t axis : order) {
    const auto& given = entry_of(sparsity.dim_metadata(), std::ssize(levels), "sparse axis");
    levels.push_back({sizes[axis], steps[axis], given.format() == tflite::DimensionType::DENSE,
                      sparse_list(given.array_segments_type(), given.array_segments()),
                      sparse_list(given.array_indices_type(), given.array_indices())});
  }
  return levels;
}

PackedWeights widened_pairs(const Tensor& bytes, const Ints& dims) {
  Tensor wide(DType::Int8, dims);
  for (int64_t k = 0; k < wide.size(); ++k) wide.set(k, {((bytes.integer(k / 4) >> (k % 4 * 2) & 3) ^ 2) - 2});
  return PackedWeights::of(*packed_type_named("int4"), wide);
}

template <class T>
Attribute number_or_list(const flatbuffers::Table& table, flatbuffers::voffset_t field, bool is_list) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
  if (!is_list) return Wide{table.GetField<T>(field, 0)};
  const auto& list = *table.GetPointer<const flatbuffers::Vector<T>*>(field);
  // A list is only sure to be aligned to 4 bytes.
  std::vector<T> values(list.size());
  if (!values.empty()) std::memcpy(values.data(), list.Data(), values.size() * sizeof(T));
  return std::vector<Wide>(values.begin(), values.end());
}

Attribute option_at(const flatbuffers::Table& table, const flatbuffers::TypeTable& layout, size_t k) {
  const flatbuffers::TypeCode code = layout.type_codes[k];
  const auto field = flatbuffers::FieldIndexToOffset(k);
  const bool is_list = code.is_repeating != 0;
  Attribute value = Unsupported{"a value of an unknown type"};
  if (code.base_type == flatbuffers::ET_BOOL || code.base_type == flatbuffers::ET_CHAR)
    value = number_or_list<int8_t>(table, field, is_list);
  if (code.base_type == flatbuffers::ET_INT) value = number_or_list<int32_t>(table, field, is_list);
  if (code.base_type == flatbuffers::ET_LONG) value = number_or_list<int64_t>(table, field, is_list);
  if (code.base_type == flatbuffers::ET_FLOAT) value = number_or_list<float>(table, field, is_list);
  const auto* number = std::get_if<int64_t>(&value);
  if (code.sequence_ref < 0 || number == nullptr) return value;
  const flatbuffers::TypeTable& words = *layout.type_refs[code.sequence_ref]();
  return *number >= 0 && std::cmp_less(*number, words.num_elems) ? words.names[*number] : std::to_string(*number);
}

void add_options(const flatbuffers::TypeTable& kinds, size_t kind, const void* options, const Schema& schema,
                 Attributes& found) {
  if (options == nullptr || kind == 0 || kind >= kinds.num_elems) return;
  const flatbuffers::TypeTable& layout = *kinds.type_refs[kinds.type_codes[kind].sequence_ref]();
  const auto& table = *static_cast<const flatbuffers::Table*>(options);
  for (size_t k = 0; k < layout.num_elems; ++k) {
    if (schema.attributes.contains(layout.names[k]) && table.CheckField(flatbuffers::FieldIndexToOffset(k))) {
      found[layout.names[k]] = option_at(table, layout, k);
    }
  }
}

}  // namespace

std::optional<DType> plain_type(Type type) {
  switch (type) {
    case Type::FLOAT32:
    case Type::BFLOAT16: return DType::Float32;
    case Type::FLOAT16: return DType::Float16;
    case Type::FLOAT64: return DType::Float64;
    case Type::INT2:
    case Type::INT4:
    case Type::INT8: return DType::Int8;
    case Type::INT16: return DType::Int16;
    case Type::INT32: return DType::Int32;
    case Type::INT64: return DType::Int64;
    case Type::UINT4:
    case Type::UINT8: return DType::Uint8;
    case Type::UINT16: return DType::Uint16;
    case Type::UINT32: return DType::Uint32;
    case Type::UINT64: return DType::Uint64;
    case Type::BOOL: return DType::Bool;
    default: return std::nullopt;
  }
}

Ints zero_points_of(const tflite::QuantizationParameters& parameters) {
  // The list is only sure to be aligned to 4 bytes.
  Ints values(parameters.zero_point() == nullptr ? 0 : parameters.zero_point()->size());
  if (!values.empty()) std::memcpy(values.data(), parameters.zero_point()->Data(), values.size() * sizeof(int64_t));
  return values;
}

TfliteFile::TfliteFile(std::istream& stream, ModelFolder folder)
    : folder_(std::move(folder)), file_size_(bytes_left(stream)) {
  bytes_.resize(std::min(file_size_, limits::kFlatBufferBytes));
  read_bytes(stream, std::as_writable_bytes(std::span(bytes_)));
  flatbuffers::Verifier verifier(bytes_.data(), bytes_.size(), {.max_tables = limits::kFields});
  require(tflite::VerifyModelBuffer(verifier), "this is not a TFLite model, or it is damaged or cut short");
  require(model().version() == 3, "it has version {} of TFLite's format, and only version 3 is supported",
          model().version());
}

void TfliteFile::count_fields(int64_t count) {
  fields_ += count;
  require(fields_ <= limits::kFields, "the model has more than {} operands, names and list entries", limits::kFields);
}

TfliteFile::Span TfliteFile::span_of(const tflite::Tensor& tensor) const {
  require(tensor.external_buffer() == 0, "its values are in another file, which is not supported");
  if (tensor.buffer() == 0) return {};
  const tflite::Buffer& buffer = entry_of(model().buffers(), tensor.buffer(), "buffer");
  if (buffer.data() != nullptr && !buffer.data()->empty())
    return {buffer.data()->data() - bytes_.data(), buffer.data()->size()};
  if (buffer.offset() <= 1) return {};
  const auto end = static_cast<uint64_t>(file_size_);
  require(buffer.offset() <= end && buffer.size() <= end - buffer.offset(),
          "the file is cut short before the end of its values");
  return {static_cast<int64_t>(buffer.offset()), static_cast<int64_t>(buffer.size())};
}

Tensor TfliteFile::tensor_at(Span span, DType type, const Ints& dims) {
  const int64_t bytes = checked_size(type, dims) * bytes_of(type);
  require(bytes <= span.size, "it needs {} bytes, but the file has {} for it", bytes, span.size);
  require_addressable(weight_bytes_ += bytes);
  const bool is_read = span.offset + bytes <= std::ssize(bytes_);
  if (folder_.files != nullptr && (bytes >= kLeftInFile || !is_read))
    return tensor_in_file(*folder_.files, folder_.model, span.offset, type, dims);
  invariant(is_read, "a stream without a file is longer than a FlatBuffer");
  const Tensor tensor(type, dims);
  std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(span.offset, bytes), tensor.bytes().begin());
  return tensor;
}

Tensor TfliteFile::densified(Span span, DType type, const Ints& dims, const tflite::SparsityParameters& sparsity) {
  const int64_t size = checked_size(type, dims);
  sparse_elements_ += size;
  require(sparse_elements_ <= limits::kSparseElements, "the sparse tensors have more than {} elements",
          limits::kSparseElements);
  const Tensor dense(type, dims);
  if (size == 0) return dense;
  const int width = bytes_of(type);
  const Tensor values = tensor_at(span, type, {span.size / width});
  const std::vector<SparseLevel> levels = sparse_levels(dims, sparsity);

  const std::function<void(size_t, int64_t, int64_t)> fill = [&](size_t depth, int64_t entry, int64_t place) {
    if (depth == levels.size()) {
      require(entry < values.size(), kBadSparsity);
      std::ranges::copy(values.bytes().subspan(entry * width, width), dense.bytes().begin() + place * width);
      return;
    }
    const SparseLevel& level = levels[depth];
    if (level.is_dense) {
      for (int64_t k = 0; k < level.size; ++k) fill(depth + 1, entry * level.size + k, place + k * level.step);
      return;
    }
    require(entry + 1 < std::ssize(level.starts), kBadSparsity);
    const int64_t first = level.starts[entry];
    const int64_t end = level.starts[entry + 1];
    require(first >= 0 && end <= std::ssize(level.positions) && end - first <= level.size, kBadSparsity);
    for (int64_t k = first; k < end; ++k) {
      require(level.positions[k] >= 0 && level.positions[k] < level.size, kBadSparsity);
      fill(depth + 1, k, place + level.positions[k] * level.step);
    }
  };
  fill(0, 0, 0);
  return dense;
}

std::optional<SourceConstant::Content> TfliteFile::weights(const tflite::Tensor& tensor) {
  const Ints dims = list_of(tensor.shape());
  require(dims.size() <= limits::kRank, "{} axes are over the limit of {}", dims.size(), limits::kRank);
  const Span span = span_of(tensor);
  if (span.size == 0 && tensor.sparsity() == nullptr && std::ranges::count(dims, 0) == 0) return std::nullopt;
  const auto type = plain_type(tensor.type());
  if (!type) return Unsupported{fmt::format("the type {}", tflite::EnumNameTensorType(tensor.type()))};

  const PackedType* packed = packed_type_named(tensor.type() == Type::INT4       ? "int4"
                                               : tensor.type() == Type::UINT4    ? "uint4"
                                               : tensor.type() == Type::BFLOAT16 ? "bfloat16"
                                                                                 : "");
  if (tensor.sparsity() != nullptr) {
    require(packed == nullptr && tensor.type() != Type::INT2, "sparse values of its type are not supported");
    return densified(span, *type, dims, *tensor.sparsity());
  }
  if (tensor.type() == Type::INT2)
    return widened_pairs(tensor_at(span, DType::Uint8, {(checked_size(*type, dims) + 3) / 4}), dims);
  if (*type == DType::Bool) return tensor_at(span, DType::Uint8, dims).converted(DType::Bool);
  if (packed == nullptr) return tensor_at(span, *type, dims);
  const auto [bits_type, bits_dims] = PackedWeights::storage(*packed, dims);
  return PackedWeights{packed, dims, tensor_at(span, bits_type, bits_dims)};
}

std::optional<Quantisation> TfliteFile::quantisation(const tflite::SubGraph& graph, const tflite::Tensor& tensor) {
  const auto* given = tensor.quantization();
  const auto type = plain_type(tensor.type());
  if (given == nullptr || !type || !is_integer(*type)) return std::nullopt;

  if (const auto* blocks = given->details_as_BlockwiseQuantization()) {
    Ints dims = list_of(tensor.shape());
    require(!dims.empty() && blocks->block_size() > 0 && blocks->zero_points() <= 0,
            "only blocks without zero points are supported");
    dims.back() = (dims.back() + blocks->block_size() - 1) / blocks->block_size();
    const auto content = weights(entry_of(graph.tensors(), blocks->scales(), "tensor"));
    const Tensor* scales = content ? std::get_if<Tensor>(&*content) : nullptr;
    if (scales == nullptr || scales->size() != checked_size(*type, dims))
      refuse("the scales of its blocks are damaged");
    return Quantisation{scales->reshaped(dims), Tensor(*type, {}), std::ssize(dims) - 1, blocks->block_size()};
  }
  require(given->details() == nullptr, "custom quantisation is not supported");

  const Reals scales = given->scale() == nullptr ? Reals{} : Reals(given->scale()->begin(), given->scale()->end());
  if (scales.empty() || scales == Reals{0}) return std::nullopt;
  count_fields(std::ssize(scales) / 16);
  Ints zero_points = zero_points_of(*given);
  if (zero_points.size() <= 1) zero_points.assign(scales.size(), zero_points.empty() ? 0 : zero_points[0]);
  require(zero_points.size() == scales.size(), "it has {} scales, but {} zero points", scales.size(),
          zero_points.size());
  for (const int64_t zero : zero_points)
    require(narrow({zero}, *type).integer == zero, "the zero point {} doesn't fit {}", zero, *type);

  const Ints dims = scales.size() == 1 ? Ints{} : Ints{std::ssize(scales)};
  // Some converters give a bias the axis of its weights.
  const bool has_axis = !dims.empty() && tensor.shape() != nullptr && tensor.shape()->size() > 1;
  return Quantisation{Tensor::of_reals(DType::Float32, dims, scales), Tensor::of_integers(*type, dims, zero_points),
                      has_axis ? given->quantized_dimension() : 0};
}

tflite::BuiltinOperator TfliteFile::code_of(const tflite::Operator& op) const {
  const auto& code = entry_of(model().operator_codes(), op.opcode_index(), "operator code");
  // Old files have only a field of one byte, and new ones fill in both.
  return std::max(code.builtin_code(), static_cast<tflite::BuiltinOperator>(code.deprecated_builtin_code()));
}

std::string TfliteFile::operator_name(const tflite::Operator& op) const {
  const tflite::BuiltinOperator code = code_of(op);
  if (code == tflite::BuiltinOperator::CUSTOM)
    return "custom." + flatbuffers::GetString(model().operator_codes()->Get(op.opcode_index())->custom_code());
  const std::string name = tflite::EnumNameBuiltinOperator(code);
  return "tflite." + (name.empty() ? fmt::format("BUILTIN_{}", static_cast<int>(code)) : name);
}

Attributes options_of(const tflite::Operator& op, const Schema& schema) {
  Attributes found;
  add_options(*tflite::BuiltinOptionsTypeTable(), static_cast<size_t>(op.builtin_options_type()), op.builtin_options(),
              schema, found);
  add_options(*tflite::BuiltinOptions2TypeTable(), static_cast<size_t>(op.builtin_options_2_type()),
              op.builtin_options_2(), schema, found);
  return found;
}

}  // namespace netkiln::importer
