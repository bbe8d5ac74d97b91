#pragma once

// Winograd's transforms along one axis. `Side` inputs become the values of a polynomial at `Side` points, and their
// products with the transformed weights become Side - kernel + 1 outputs.
//
// The points are 0, pairs p and -p, and infinity. backends/wasm/lower_winograd.cpp transforms the weights to match.

#include "vector.hpp"

namespace nk {

template <int Side>
struct WinogradFactors {
  static constexpr int kPairs = Side / 2 - 1;
  /// Row i: the coefficients, in x^2, of the product of (x^2 - p^2) over all pairs but i. The last row has all pairs.
  float vanishing[kPairs + 1][kPairs + 1] = {};
  float powers[kPairs][Side] = {};

  constexpr WinogradFactors() {
    // For six points, the roots of 1/2 and 2 cost the same as the usual 1 and 2, and round less.
    constexpr double kPoints[][3] = {{1}, {0.70710678118654752, 1.4142135623730950}, {1, 0.5, 2}};
    const double* points = kPoints[kPairs - 1];
    for (int i = 0; i <= kPairs; ++i) {
      double product[kPairs + 1] = {1};
      for (int other = 0; other < kPairs; ++other) {
        for (int k = kPairs; k >= 0 && other != i; --k) {
          product[k] = (k > 0 ? product[k - 1] : 0) - points[other] * points[other] * product[k];
        }
      }
      for (int k = 0; k <= kPairs; ++k) vanishing[i][k] = static_cast<float>(product[k]);
      double power = 1;
      for (int k = 0; k < Side && i < kPairs; ++k, power *= points[i]) powers[i][k] = static_cast<float>(power);
    }
  }
};

/// `get(k)` and `put(k, value)` reach the elements of the line.
template <int Side, int Outputs>
struct WinogradLine {
  static constexpr int kSide = Side;
  static constexpr int kOutputs = Outputs;
  static constexpr int kPairs = Side / 2 - 1;
  // The first copy lets factors of 1 vanish. The second stays in memory, for the reason in transcendental.hpp.
  static constexpr WinogradFactors<Side> kKnown{};
  static inline constinit WinogradFactors<Side> stored{};

  static NK_INLINE floats add_scaled(floats sum, floats x, float known, const float& factor) {
    if (known == 1 || known == -1) return known == 1 ? sum + x : sum - x;
    return madd(x, splat(factor), sum);
  }
  static NK_INLINE floats times_power(floats x, int pair, int k) {
    return kKnown.powers[pair][k] == 1 ? x : x * stored.powers[pair][k];
  }

  /// Every second element from `first` on, weighted by a row of `vanishing`, whose highest coefficient is 1.
  template <int Degree>
  static NK_INLINE floats weighted(const floats* first, int row) {
    floats sum = first[2 * Degree];
    each_register<1, Degree>(
        [&](int, int k) { sum = add_scaled(sum, first[2 * k], kKnown.vanishing[row][k], stored.vanishing[row][k]); });
    return sum;
  }

  static NK_INLINE void forward(auto get, auto put) {
    floats d[Side];
    each_register<1, Side>([&](int, int k) { d[k] = get(k); });
    put(0, weighted<kPairs>(d, kPairs));
    put(Side - 1, weighted<kPairs>(d + 1, kPairs));
    each_register<1, kPairs>([&](int, int pair) {
      const floats even = weighted<kPairs - 1>(d + 2, pair);
      const floats odd = times_power(weighted<kPairs - 1>(d + 1, pair), pair, 1);
      put(2 * pair + 1, even + odd);
      put(2 * pair + 2, even - odd);
    });
  }

  static NK_INLINE void backward(auto get, auto put) {
    floats sums[Outputs];
    each_register<kPairs, 1>([&](int pair, int) {
      const floats plus = get(2 * pair + 1);
      const floats minus = get(2 * pair + 2);
      each_register<1, Outputs>([&](int, int k) {
        const floats term = k % 2 == 0 ? plus + minus : plus - minus;
        sums[k] = pair == 0 ? times_power(term, 0, k)
                            : add_scaled(sums[k], term, kKnown.powers[pair][k], stored.powers[pair][k]);
      });
    });
    sums[0] += get(0);
    sums[Outputs - 1] += get(Side - 1);
    each_register<1, Outputs>([&](int, int k) { put(k, sums[k]); });
  }
};

/// Along an axis on which the kernel has one tap.
template <>
struct WinogradLine<1, 1> {
  static constexpr int kSide = 1;
  static constexpr int kOutputs = 1;
  static NK_INLINE void forward(auto get, auto put) { put(0, get(0)); }
  static NK_INLINE void backward(auto get, auto put) { put(0, get(0)); }
};

}  // namespace nk
