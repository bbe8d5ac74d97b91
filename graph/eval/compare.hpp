#pragma once

#include <optional>
#include <string>

#include "graph/ir/tensor.hpp"

namespace netkiln {

struct Comparison {
  std::optional<std::string> mismatch;  ///< The first difference that is too large, in words.
  Ints wrong_positions;                 ///< Of all such differences, in order, where the types and dims are equal.
  double largest_error = 0;
  double largest_magnitude = 0;  ///< Among the finite expected values.
};

/// Types and dims must be equal, and so must integers, booleans, NaN and infinities. Other floats may be off by
/// 1e-5 + 1e-3 * |expected|, or 1e-3 + 1e-2 * |expected| for float16. If `tolerance_of_max` is given, they may
/// instead be off by that fraction of the largest expected magnitude.
Comparison compare(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance_of_max = {});

/// Floats pass within `tolerance_of_max` of the largest magnitude, or within their usual bound.
Comparison compare_leniently(const Tensor& actual, const Tensor& expected, double tolerance_of_max);

}  // namespace netkiln
