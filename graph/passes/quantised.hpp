#pragma once

#include "graph/build/builder.hpp"

// Recognises quantised activations and weights in their formulas.

namespace netkiln {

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
};
std::optional<QuantisedWeights> as_quantised(Value weights);

/// `x` as a product by such weights takes it with --activations int8: rounded to 255 levels, which span each row, or
/// each block of 32 if the weights are in blocks too.
Value rounded_rows(Builder& b, Value x, const QuantisedWeights& weights);
/// What rounded_rows() made `x` from, for a kernel that does that rounding itself. Any other `x` is returned as it is.
Value before_rounding(Builder& b, Value x, const QuantisedWeights& weights);

}  // namespace netkiln
