#pragma once

// Softmax and normalisation along the last axis. A tile is a row.

#include "reduce.hpp"
#include "transcendental.hpp"

namespace nk {

/// Passes over NaN, which reaches a softmax's results through the sum anyway.
NK_INLINE float peak_of(const float* row, auto length) {
  floats peak = splat(-__builtin_inff());
  int k = 0;
  for (; k + 8 <= length; k += 8) peak = at_least(at_least(peak, load(row + k)), load(row + k + 4));
  for (; k < length; k += 4)
    peak = at_least(peak, first_lanes(load(row + k), lanes_below(length, k), -__builtin_inff()));
  peak = at_least(peak, peak.zwxy);
  return at_least(peak, peak.yxwz)[0];
}

/// Stores exp(x - peak), and returns the sum.
NK_INLINE float exponentiate(const float* x, float* y, auto length, float peak) {
  floats total{};
  const int whole = length & ~3;
  for (int k = 0; k < whole;) {
    floats run{};
    const int run_end = min(k + kRunLength, whole);
    for (; k + 8 <= run_end; k += 8) {
      const floats a = exp_of_negative(load(x + k) - peak);
      const floats b = exp_of_negative(load(x + k + 4) - peak);
      store(y + k, a);
      store(y + k + 4, b);
      run += a + b;
    }
    for (; k < run_end; k += 4) {
      const floats powers = exp_of_negative(load(x + k) - peak);
      store(y + k, powers);
      run += powers;
    }
    total += run;
  }
  if (whole < length) {
    const floats powers = exp_of_negative(load(x + whole) - peak);
    store(y + whole, powers, length - whole);
    total += first_lanes(powers, length - whole, 0.0F);
  }
  return sum_of_lanes(total);
}

/// Rows of a few classes would leave lanes empty, so each lane takes a row of its own.
template <int Length>
NK_INLINE void softmax_of_short_rows(const float* input, float* output, bool logarithm, int begin, int end) {
  for (int row = begin; row < end; row += 4) {
    const int count = min(end - row, 4);
    floats x[Length];
    floats powers[Length];
    floats peak = splat(-__builtin_inff());
    floats sum{};
    each_register<1, Length>([&](int, int k) {
      x[k] = load_strided(input + row * Length + k, Length, count);
      peak = at_least(peak, x[k]);
    });
    each_register<1, Length>([&](int, int k) {
      powers[k] = exp_of_negative(x[k] - peak);
      sum += powers[k];
    });
    const floats factor = logarithm ? log(sum) : 1 / sum;
    each_register<1, Length>([&](int, int k) {
      const floats y = logarithm ? x[k] - peak - factor : powers[k] * factor;
      each_register<1, 4>([&](int, int lane) {
        if (lane < count) output[(row + lane) * Length + k] = y[lane];
      });
    });
  }
}

NK_INLINE void softmax(const float* input, float* output, auto length, auto logarithm, int begin, int end) {
  if constexpr (kIsFixed<decltype(length)>) {
    if constexpr (length <= 6) return softmax_of_short_rows<length>(input, output, logarithm, begin, end);
  }
  for (int row = begin; row < end; ++row) {
    const float* x = input + row * length;
    float* y = output + row * length;
    const float peak = peak_of(x, length);
    const floats sum = splat(exponentiate(x, y, length, peak));
    const floats factor = logarithm ? log(sum) : 1 / sum;
    for (int k = 0; k < length; k += 4) {
      store(y + k, logarithm ? load(x + k) - peak - factor : load(y + k) * factor, lanes_below(length, k));
    }
  }
}

/// As Normalize::Kind in graph/ir/primitives.hpp.
enum Norm : uint8_t { kStandard, kRootMeanSquare, kLength };

NK_INLINE void normalize(auto kind, const float* input, const auto& out, float epsilon, int begin, int end) {
  const auto length = out.columns;
  const auto count = static_cast<float>(+length);
  for (int row = begin; row < end; ++row) {
    const float* x = input + row * length;
    const float mean = kind == kStandard ? reduce_line(kAdd, x, length, [](floats lanes) { return lanes; }) / count : 0;
    const float squares = reduce_line(kAdd, x, length, [&](floats lanes) { return (lanes - mean) * (lanes - mean); });
    const float factor =
        1 / (kind == kLength ? __builtin_sqrtf(squares) + epsilon : __builtin_sqrtf(squares / count + epsilon));
    for (int k = 0; k < length; k += 4) out.put((load(x + k) - mean) * factor, row, k);
  }
}

}  // namespace nk
