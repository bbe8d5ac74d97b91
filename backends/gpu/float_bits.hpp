#pragma once

#include "graph/ir/expr.hpp"

// Questions about a float32 that are answered from its bits. A shader compiler may take it that no float is infinite or
// NaN, and so folds isnan() and `x != x` to false.

namespace netkiln::gpu {

inline constexpr int64_t kSignBit = 0x80000000;
inline constexpr int64_t kInfinityBits = 0x7f800000;

inline Expr bits_of(const Expr& x) { return bit_cast(typed(x, DType::Float32), DType::Uint32); }
inline Expr from_bits(const Expr& bits) { return bit_cast(bits, DType::Float32); }
inline Expr magnitude_bits(const Expr& x) { return bits_of(x) & (kSignBit - 1); }
inline Expr is_finite(const Expr& x) { return magnitude_bits(x) < kInfinityBits; }
inline Expr is_nan(const Expr& x) { return magnitude_bits(x) > kInfinityBits; }

/// An int32 that compares as the float does, the infinities included. It is 0 for both zeros.
inline Expr ordered(const Expr& x) {
  return bit_cast(select(bits_of(x) < kSignBit, bits_of(x), 0 - magnitude_bits(x)), DType::Int32);
}

}  // namespace netkiln::gpu
