#include "graph/import/formats/onnx_decoder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <unordered_map>

#include "graph/import/errors.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/schema.hpp"

namespace netkiln::importer {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

static_assert(std::endian::native == std::endian::little, "files and WebAssembly are little-endian");

/// In the order of DType.
constexpr std::array kTypeNumbers{TensorProto::FLOAT,  TensorProto::DOUBLE, TensorProto::FLOAT16, TensorProto::INT8,
                                  TensorProto::INT16,  TensorProto::INT32,  TensorProto::INT64,   TensorProto::UINT8,
                                  TensorProto::UINT16, TensorProto::UINT32, TensorProto::UINT64,  TensorProto::BOOL};

std::optional<DType> type_numbered(int64_t number) {
  const auto found = std::ranges::find(kTypeNumbers, number);
  if (found == kTypeNumbers.end()) return std::nullopt;
  return static_cast<DType>(found - kTypeNumbers.begin());
}

Unsupported unsupported_type(int64_t number) { return {"the element type " + onnx_type_name(number)}; }

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// For std::visit: the same alternative in a variant that has more.
template <class Variant>
constexpr auto as = [](const auto& content) -> Variant { return content; };

template <class List, class Field>
List list_of(const Field& field) {
  return List(field.begin(), field.end());
}

Ints dims_of(const google::protobuf::RepeatedField<int64_t>& dims) {
  require(dims.size() <= limits::kRank, "it has {} axes, over the limit of {}", dims.size(), limits::kRank);
  return list_of<Ints>(dims);
}

void require_length(DType type, const Ints& dims, int64_t needed, int64_t present, std::string_view unit) {
  require(present == needed, "a {} tensor of shape {} needs {} {}, but has {}", type, to_string(to_shape(dims)), needed,
          unit, present);
}

/// Calls `visit` with the field in which ONNX lists values of this type.
template <class Visit>
void visit_values(const TensorProto& proto, DType type, const Visit& visit) {
  switch (type) {
    case DType::Float32: return visit(proto.float_data());
    case DType::Float64: return visit(proto.double_data());
    case DType::Int64: return visit(proto.int64_data());
    case DType::Uint32:
    case DType::Uint64: return visit(proto.uint64_data());
    default: return visit(proto.int32_data());
  }
}

int64_t byte_count(const std::string& text) {
  int64_t count = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && *end == '\0' && count >= 0, "'{}' is not a number of bytes", text);
  return count;
}

SourcePort port(const onnx::ValueInfoProto& proto) {
  SourcePort result{.name = proto.name()};
  if (proto.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) return result;
  if (!proto.type().has_tensor_type()) {
    result.unsupported = {"a sequence, map, optional or sparse tensor"};
    return result;
  }
  const auto& tensor = proto.type().tensor_type();
  result.type = type_numbered(tensor.elem_type());
  if (!result.type && tensor.elem_type() != 0) result.unsupported = unsupported_type(tensor.elem_type());
  if (!tensor.has_shape()) return result;
  require(tensor.shape().dim_size() <= limits::kRank, "'{}' has {} axes, over the limit of {}", proto.name(),
          tensor.shape().dim_size(), limits::kRank);
  Shape& shape = result.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    shape.push_back(fixed ? Dim(dim.dim_value()) : open_dimension(dim.dim_param(), proto.name(), shape.size()));
  }
  return result;
}

/// The value of a Constant node, if its type is one that only weights may have.
TensorProto* packed_constant(onnx::NodeProto& node) {
  const bool is_constant = node.op_type() == "Constant" && is_onnx_domain(node.domain()) && node.output_size() == 1 &&
                           node.attribute_size() == 1 && node.attribute(0).has_t();
  if (!is_constant || packed_type_numbered(node.attribute(0).t().data_type()) == nullptr) return nullptr;
  return node.mutable_attribute(0)->mutable_t();
}

/// The oldest files leave the type out.
AttributeProto::AttributeType type_of(const AttributeProto& proto) {
  if (proto.type() != AttributeProto::UNDEFINED) return proto.type();
  if (proto.has_i()) return AttributeProto::INT;
  if (proto.has_f()) return AttributeProto::FLOAT;
  if (proto.has_s()) return AttributeProto::STRING;
  if (proto.has_t()) return AttributeProto::TENSOR;
  if (proto.has_g()) return AttributeProto::GRAPH;
  if (proto.floats_size() > 0) return AttributeProto::FLOATS;
  return proto.strings_size() > 0 ? AttributeProto::STRINGS : AttributeProto::INTS;
}

}  // namespace

int onnx_number(DType type) { return kTypeNumbers.at(static_cast<size_t>(type)); }

std::string onnx_type_name(int64_t number) {
  const bool known = number >= 0 && number <= TensorProto::DataType_MAX;
  std::string name = known ? TensorProto::DataType_Name(static_cast<int>(number)) : std::to_string(number);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

DType onnx_type(int64_t number) {
  if (const auto type = type_numbered(number)) return *type;
  refuse("{} is not supported", unsupported_type(number).what);
}

int default_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  int64_t version = 0;
  for (const auto& entry : imports) {
    if (is_onnx_domain(entry.domain())) version = std::max(version, entry.version());
  }
  return static_cast<int>(std::min(version, limits::kSize));
}

std::string operator_name(const std::string& domain, const std::string& name, const std::string& overload) {
  return (is_onnx_domain(domain) ? "" : domain + ".") + name + (overload.empty() ? "" : ":" + overload);
}

void OnnxDecoder::count_weights(DType type, const Ints& dims) {
  weight_bytes_ += checked_size(type, dims) * bytes_of(type);
  require_addressable(weight_bytes_);
}

Tensor OnnxDecoder::external_values(const TensorProto& proto, DType type, const Ints& dims) const {
  const int64_t needed = checked_size(type, dims) * bytes_of(type);
  std::string location;
  int64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count(entry.value());
    if (entry.key() == "length") require_length(type, dims, needed, byte_count(entry.value()), "bytes");
  }
  const Path path = folder_.locate(location);
  InputFile stream =
      within("its external data must lie beside the model", [&] { return InputFile(*folder_.files, path); });
  within(path.string(), [&] { refuse_lfs_pointer(stream); });
  const int64_t present = bytes_left(stream);
  require(present - offset >= needed, "it needs {} bytes from offset {} of {}, which has only {}", needed, offset,
          path.string(), present);
  return tensor_in_file(*folder_.files, path, offset, type, dims);
}

Tensor OnnxDecoder::values(TensorProto& proto, DType type, const Ints& dims) {
  const int64_t size = checked_size(type, dims);
  count_weights(type, dims);
  if (proto.data_location() == TensorProto::EXTERNAL) return external_values(proto, type, dims);
  if (const auto found = raw_data_.find(&proto); found != raw_data_.end()) {
    require_length(type, dims, size * bytes_of(type), found->second.length, "bytes");
    return tensor_in_file(*folder_.files, folder_.model, found->second.offset, type, dims);
  }

  TensorProto taken;
  taken.Swap(&proto);
  Tensor result;
  if (!taken.raw_data().empty()) {
    require_length(type, dims, size * bytes_of(type), std::ssize(taken.raw_data()), "bytes");
    result = Tensor(type, dims);
    std::ranges::copy(std::as_bytes(std::span(taken.raw_data())), result.bytes().begin());
    return result;
  }
  visit_values(taken, type, [&](const auto& listed) {
    require_length(type, dims, size, listed.size(), "values");
    result = Tensor(type, dims);
    // A listed value may be wider than the type, and then its low bytes count. That holds for float16's bits too.
    for (int k = 0; k < listed.size(); ++k) {
      std::memcpy(&result.bytes()[static_cast<size_t>(k) * bytes_of(type)], &listed[k], bytes_of(type));
    }
  });
  return result;
}

std::variant<Tensor, Unsupported> OnnxDecoder::plain_tensor(TensorProto& proto) {
  const std::optional<DType> type = type_numbered(proto.data_type());
  if (!type) return unsupported_type(proto.data_type());
  return values(proto, *type, dims_of(proto.dims()));
}

SourceConstant::Content OnnxDecoder::weights(TensorProto& proto) {
  if (proto.data_type() == TensorProto::STRING) {
    Texts texts{dims_of(proto.dims()), list_of<Names>(proto.string_data())};
    require(checked_size(DType::Int32, texts.dims) == std::ssize(texts.values), "its strings don't fill its shape");
    return texts;
  }
  const PackedType* type = packed_type_numbered(proto.data_type());
  if (type == nullptr) return std::visit(as<SourceConstant::Content>, plain_tensor(proto));
  const Ints dims = dims_of(proto.dims());
  const std::pair<DType, Ints> storage = PackedWeights::storage(*type, dims);
  const auto bits = [&] { return values(proto, storage.first, storage.second); };
  return PackedWeights{type, dims,
                       within(fmt::format("the bits of {} {}", type->name, to_string(to_shape(dims))), bits)};
}

std::variant<Tensor, Unsupported> OnnxDecoder::dense_tensor(onnx::SparseTensorProto& proto) {
  const auto values = plain_tensor(*proto.mutable_values());
  const auto indices = plain_tensor(*proto.mutable_indices());
  if (std::holds_alternative<Unsupported>(values)) return values;
  if (std::holds_alternative<Unsupported>(indices)) return indices;
  const auto& listed = std::get<Tensor>(values);
  const auto& places = std::get<Tensor>(indices);
  const Ints dims = dims_of(proto.dims());
  const int64_t size = checked_size(listed.type(), dims);
  sparse_elements_ += size;
  require(sparse_elements_ <= limits::kSparseElements, "sparse tensors may have at most {} elements in all",
          limits::kSparseElements);
  // Each value has one flat position, or one position for each axis.
  const Ints extents = places.dims().size() == 1 ? Ints{size} : dims;
  require(places.size() == listed.size() * std::ssize(extents), "a sparse tensor's indices don't match its values");
  count_weights(listed.type(), dims);
  Tensor dense(listed.type(), dims);
  for (int64_t k = 0, next = 0; k < listed.size(); ++k) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t place = places.integer(next++);
      require(place >= 0 && place < extent, "a sparse tensor's index {} is out of range", place);
      position = position * extent + place;
    }
    dense.set(position, listed.get(k));
  }
  return dense;
}

Attribute OnnxDecoder::attribute(AttributeProto& proto) {
  if (!proto.ref_attr_name().empty()) return Reference{proto.ref_attr_name()};
  switch (type_of(proto)) {
    case AttributeProto::INT: return proto.i();
    case AttributeProto::FLOAT: return static_cast<double>(proto.f());
    case AttributeProto::STRING: return proto.s();
    case AttributeProto::INTS: return list_of<Ints>(proto.ints());
    case AttributeProto::FLOATS: return list_of<Reals>(proto.floats());
    case AttributeProto::STRINGS: return list_of<Names>(proto.strings());
    case AttributeProto::TENSOR: return std::visit(as<Attribute>, plain_tensor(*proto.mutable_t()));
    case AttributeProto::SPARSE_TENSOR: return std::visit(as<Attribute>, dense_tensor(*proto.mutable_sparse_tensor()));
    case AttributeProto::GRAPH: return std::make_shared<SourceGraph>(graph(*proto.mutable_g()));
    default: return Unsupported{"the attribute type " + AttributeProto::AttributeType_Name(proto.type())};
  }
}

SourceNode OnnxDecoder::node(onnx::NodeProto& proto) {
  SourceNode result{operator_name(proto.domain(), proto.op_type(), proto.overload()), proto.name(),
                    list_of<Names>(proto.input()), list_of<Names>(proto.output())};
  within(result.label(), [&] {
    for (AttributeProto& entry : *proto.mutable_attribute()) {
      // Tools keep their own notes in attributes whose names start with two underscores.
      if (entry.name().starts_with("__")) continue;
      require(result.attributes.emplace(entry.name(), attribute(entry)).second, "the attribute '{}' is given twice",
              entry.name());
    }
  });
  return result;
}

SourceGraph OnnxDecoder::graph(onnx::GraphProto& proto) {
  SourceGraph result;
  std::unordered_map<std::string, size_t> positions;
  const auto add_constant = [&](const std::string& name, const auto& read) {
    // Tools that merge models list shared weights twice. As in ONNX Runtime, the later ones count.
    const auto [entry, is_new] = positions.emplace(name, result.constants.size());
    if (is_new) result.constants.emplace_back(name);
    result.constants[entry->second].content = within(fmt::format("the weights '{}'", name), read);
  };
  // Before any is read, so that refusing them costs neither time nor memory.
  int64_t declared_bytes = weight_bytes_;
  for (const auto& stored : proto.initializer()) {
    const DType type = type_numbered(stored.data_type()).value_or(DType::Uint8);
    const auto size = [&] { return checked_size(type, dims_of(stored.dims())); };
    const PackedType* packed = packed_type_numbered(stored.data_type());
    const int bits = packed != nullptr ? packed->bits : 8 * bytes_of(type);
    declared_bytes += within(fmt::format("the weights '{}'", stored.name()), size) * bits / 8;
  }
  require_addressable(declared_bytes);
  for (auto& stored : *proto.mutable_initializer()) add_constant(stored.name(), [&] { return weights(stored); });
  for (auto& stored : *proto.mutable_sparse_initializer()) {
    add_constant(stored.values().name(), [&] { return std::visit(as<SourceConstant::Content>, dense_tensor(stored)); });
  }
  for (const auto& input : proto.input()) {
    (positions.contains(input.name()) ? result.default_inputs : result.inputs).push_back(port(input));
  }
  for (const auto& value : proto.value_info()) {
    if (value.type().tensor_type().shape().dim_size() <= limits::kRank) result.declared.push_back(port(value));
  }
  for (const auto& output : proto.output()) result.outputs.push_back(port(output));
  for (auto& entry : *proto.mutable_node()) {
    if (TensorProto* stored = packed_constant(entry)) {
      add_constant(entry.output(0), [&] { return weights(*stored); });
    } else {
      result.nodes.push_back(node(entry));
    }
  }
  return result;
}

Function OnnxDecoder::function(onnx::FunctionProto& proto) {
  Function result{.inputs = list_of<Names>(proto.input()),
                  .outputs = list_of<Names>(proto.output()),
                  .opset = default_opset(proto.opset_import())};
  for (AttributeProto& entry : *proto.mutable_attribute_proto()) result.defaults[entry.name()] = attribute(entry);
  for (auto& entry : *proto.mutable_node()) result.nodes.push_back(node(entry));
  return result;
}

}  // namespace netkiln::importer
