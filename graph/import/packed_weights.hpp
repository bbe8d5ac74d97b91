#pragma once

#include <array>

#include "graph/build/builder.hpp"

// Element types that only weights may have. In a graph they are stored weights of the next wider type, so nothing
// behind the importer knows them.

namespace netkiln::importer {

struct PackedType {
  std::string_view name;
  int onnx_number;
  int bits;
  DType wide;  ///< It holds every value exactly.
};
inline constexpr std::array kPackedTypes{PackedType{"int4", 22, 4, DType::Int8},
                                         PackedType{"uint4", 21, 4, DType::Uint8},
                                         PackedType{"bfloat16", 16, 16, DType::Float32}};

/// Null if the type isn't one of these.
const PackedType* packed_type_named(std::string_view name);
const PackedType* packed_type_numbered(int64_t onnx_number);

struct PackedWeights {
  const PackedType* type;
  Ints dims;
  /// Flat and in row-major order: uint16 for bfloat16, and else uint8 with the earlier value in the low half.
  Tensor bits;

  /// From values of the wide type. Refuses an integer that doesn't fit, and rounds a float to the nearest.
  static PackedWeights of(const PackedType& type, const Tensor& wide);
  /// The type and dims of `bits`.
  static std::pair<DType, Ints> storage(const PackedType& type, const Ints& dims);

  Value widened(Builder& b) const;
  Tensor widened() const;
};

/// Whether an operator means the same for input `k` in the wide type: it only moves, casts or dequantises it.
bool takes_packed(const std::string& op, size_t k);

}  // namespace netkiln::importer
