#include "graph/import/packed_weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "graph/build/stored_weights.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

const PackedType* type_with(const auto& value, const auto& field) {
  const auto found = std::ranges::find(kPackedTypes, value, field);
  return found == kPackedTypes.end() ? nullptr : &*found;
}

uint16_t to_bfloat_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

Expr element_formula(Builder& b, const PackedWeights& weights) {
  const Shape shape = to_shape(weights.dims);
  if (weights.type->bits == 16) {
    const Expr bits = cast(element_of(b.constant(weights.bits.reshaped(weights.dims))), DType::Int32);
    return bit_cast(binary(Op::ShiftLeft, bits, 16), DType::Float32);
  }
  // Rows that start at whole bytes give simpler positions, which kernels can read as vectors.
  const bool whole_rows = !shape.empty() && weights.dims.back() % 2 == 0 && weights.dims.back() > 0;
  const size_t leading = whole_rows ? shape.size() - 1 : 0;
  const Shape rows = sublist(shape, 0, leading);
  const int64_t row_bytes = (product(shape, leading).value() + 1) / 2;
  const Index at = coordinates(shape);
  const Expr nibble = unpacked(b.constant(weights.bits.reshaped({product(rows).value(), row_bytes})),
                               flat_position(sublist(at, 0, leading), rows),
                               flat_position(sublist(at, leading), sublist(shape, leading)), 4);
  return cast(weights.type->wide == DType::Int8 ? binary(Op::Xor, nibble, 8) - 8 : nibble, weights.type->wide);
}

}  // namespace

const PackedType* packed_type_named(std::string_view name) { return type_with(name, &PackedType::name); }
const PackedType* packed_type_numbered(int64_t onnx_number) { return type_with(onnx_number, &PackedType::onnx_number); }

std::pair<DType, Ints> PackedWeights::storage(const PackedType& type, const Ints& dims) {
  const int64_t size = checked_size(type.wide, dims);
  return type.bits == 16 ? std::pair(DType::Uint16, Ints{size}) : std::pair(DType::Uint8, Ints{(size + 1) / 2});
}

PackedWeights PackedWeights::of(const PackedType& type, const Tensor& wide) {
  const auto [bits_type, bits_dims] = storage(type, wide.dims());
  const Tensor bits(bits_type, bits_dims);
  if (type.bits == 16) {
    std::ranges::transform(wide.data<float>(), bits.data<uint16_t>().begin(), to_bfloat_bits);
    return {&type, wide.dims(), bits};
  }
  const int lowest = type.wide == DType::Int8 ? -8 : 0;
  for (int64_t k = 0; k < wide.size(); ++k) {
    const int64_t value = wide.integer(k);
    require(value >= lowest && value < lowest + 16, "{} doesn't fit {}", value, type.name);
    bits.data<uint8_t>()[k / 2] |= (value & 15) << (k % 2 * 4);
  }
  return {&type, wide.dims(), bits};
}

Value PackedWeights::widened(Builder& b) const { return b.map(to_shape(dims), element_formula(b, *this)); }

Tensor PackedWeights::widened() const {
  Builder b;
  return decode(element_formula(b, *this), to_shape(dims));
}

bool takes_packed(const std::string& op, size_t k) {
  static const std::set<std::string> of_the_first{"Cast",     "CastLike", "Expand",    "Flatten",  "Gather",
                                                  "Identity", "Reshape",  "Shape",     "Size",     "Slice",
                                                  "Split",    "Squeeze",  "Transpose", "Unsqueeze"};
  if (op == "DequantizeLinear" || op == "com.microsoft.DequantizeLinear") return k != 1;
  if (op == "com.microsoft.GatherBlockQuantized") return k == 0 || k == 3;
  return op == "Concat" || (k == 0 && of_the_first.contains(op));
}

}  // namespace netkiln::importer
