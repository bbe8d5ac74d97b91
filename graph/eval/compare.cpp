#include "graph/eval/compare.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ir/error.hpp"

namespace netkiln {

Comparison compare(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance_of_max) {
  const auto describe = [](const Tensor& tensor) {
    return fmt::format("{}{}", tensor.type(), to_string(to_shape(tensor.dims())));
  };
  if (actual.type() != expected.type() || actual.dims() != expected.dims()) {
    return {fmt::format("is {}, expected {}", describe(actual), describe(expected))};
  }
  Comparison result;
  for (int64_t k = 0; k < expected.size(); ++k) {
    if (std::isfinite(expected.real(k)))
      result.largest_magnitude = std::max(result.largest_magnitude, std::abs(expected.real(k)));
  }
  const bool half = expected.type() == DType::Float16;
  for (int64_t k = 0; k < expected.size(); ++k) {
    const double got = actual.real(k);
    const double wanted = expected.real(k);
    bool close = is_float(expected.type()) ? got == wanted || (std::isnan(got) && std::isnan(wanted))
                                           : actual.get(k).integer == expected.get(k).integer;
    if (std::isfinite(got) && std::isfinite(wanted)) {
      const double error = std::abs(got - wanted);
      const double usual = half ? 1e-3 + 1e-2 * std::abs(wanted) : 1e-5 + 1e-3 * std::abs(wanted);
      result.largest_error = std::max(result.largest_error, error);
      close |= is_float(expected.type()) &&
               error <= (tolerance_of_max ? *tolerance_of_max * result.largest_magnitude : usual);
    }
    if (close) continue;
    result.wrong_positions.push_back(k);
    if (!result.mismatch) result.mismatch = fmt::format("has {:.9g} at position {}, expected {:.9g}", got, k, wanted);
  }
  return result;
}

Comparison compare_leniently(const Tensor& actual, const Tensor& expected, double tolerance) {
  Comparison comparison = compare(actual, expected, tolerance);
  if (comparison.mismatch && !compare(actual, expected).mismatch) {
    comparison.mismatch.reset();
    comparison.wrong_positions.clear();
  }
  return comparison;
}

}  // namespace netkiln
