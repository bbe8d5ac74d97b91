#pragma once

#include "graph/build/builder.hpp"

// Recognises quantised activations and weights in their formulas.

namespace netkiln {

/// Sums of more products of 9-bit numbers could overflow 32 bits.
inline constexpr int64_t kDeepestProduct = 32768;
/// A product by 4-bit weights rounds its activations in blocks of so many.
inline constexpr int64_t kRoundedBlock = 32;

/// A formula that only widens 8-bit values: float(bytes - zero_point) * scale, or int16(bytes - zero_point).
struct Widening {
  Expr bytes;
  Expr zero_point;  ///< An int32 within the range of the bytes. It and the scale are the same for all elements.
  Expr scale;       ///< Null for int16.

  Expr applied_to(const Expr& other_bytes) const;
};
std::optional<Widening> as_widening(const Expr& formula);

/// The widening Map that makes `x`, perhaps reshaped, or null.
const Node* widening_map(Value x);

/// Weights that are float(levels) * scale. Both are formulas over constants, in the weights' coordinates.
struct QuantisedWeights {
  Expr levels;  ///< An int32 from -255 to 255.
  Expr scale;   ///< Null for int16 weights, which are their levels.
  /// A matrix may have a scale for each block of so many rows. With 0, the scale depends on the last axis alone.
  int64_t block = 0;
  int64_t level_bytes = 0;  ///< What the levels are stored in, with their zero points.
};
std::optional<QuantisedWeights> as_quantised(Value weights);

/// The nearest of 255 levels from minus `peak` to `peak`.
Expr rounded_to_levels(const Expr& x, const Expr& peak);
/// The tensor of such elements, rounded to levels that span each `block` of a row.
Value rounded_rows(Builder& b, const Shape& shape, const Expr& element, int64_t block);
/// What rounded_rows() made `x` from, for a kernel that does that rounding itself. Null if `x` is not rounded so.
Value before_rounding(Builder& b, Value x, int64_t block);

}  // namespace netkiln
