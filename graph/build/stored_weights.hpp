#pragma once

#include "graph/build/builder.hpp"

// A stored weight is a fixed Map that decodes smaller constants, such as
//
//     float16                 from_half_bits(bits[k, n])
//     4 bits in blocks        float(nibble k of bytes[n] - 8) * scales[n, k / 32]
//
// So a weight format is one formula. A back end runs the Map at load, or gives the formula to the kernels that read it.

namespace netkiln {

/// From this many elements on, weights are worth keeping compressed in memory.
inline constexpr int64_t kLargeWeights = 1 << 16;

inline bool is_large_weight(Value x) { return x->fixed && x->size().value() >= kLargeWeights; }

/// The element of `x` at coordinates(x->shape) as a formula that loads only constants, or null if it has no short one.
/// For a constant that is one load.
Expr stored_formula(Value x);

/// A Map of this shape over such a formula, which may load the constants of any graph.
Value stored_weights(Builder& b, const Shape& shape, const Expr& formula);

/// The numbers of such a formula, computed now.
Tensor decode(const Expr& formula, const Shape& shape);

/// The same for equal weights, in whichever graph. Different weights may share one, rarely.
uint64_t fingerprint(Value x);

/// Element `position` of a row of bytes that hold values of `bits` bits each, the lowest first, as int32.
Expr unpacked(Value bytes, const Expr& row, const Expr& position, int64_t bits);

/// Weights of 16 bits each, such as float16 and bfloat16, which are widened one by one.
struct Halves {
  Value bits;
  Expr widening;  ///< Of argument 0, a uint16.

  Value widened(Builder& b) const;
};
std::optional<Halves> as_halves(Value x);

}  // namespace netkiln
