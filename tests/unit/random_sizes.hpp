#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "graph/ir/dim.hpp"

namespace netkiln {

/// Random arithmetic on three symbols, done twice: on Dims, and on plain numbers for some values of the symbols.
class RandomSizes {
 public:
  static constexpr size_t kPoints = 12;
  struct Sample {
    Dim dim;
    std::array<int64_t, kPoints> values;
  };

  explicit RandomSizes(unsigned seed) : random_(seed) {
    for (const char* name : {"a", "b", "c"}) {
      Sample& symbol = symbols.emplace_back(Sample{Dim::symbol(name)});
      for (int64_t& value : symbol.values) value = between(0, 1) == 0 ? between(0, 3) : between(0, 40);
    }
  }

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  int64_t evaluate(const Dim& dim, size_t point) const {
    return dim.evaluate(
        [&](const Dim& symbol) { return std::ranges::find(symbols, symbol, &Sample::dim)->values[point]; });
  }

  Sample sample(int depth) {
    if (depth == 0 || between(0, 5) == 0) return between(0, 2) == 0 ? number(between(-4, 9)) : symbols[between(0, 2)];
    const Sample x = sample(depth - 1);
    const Sample y = sample(depth - 1);
    switch (between(0, 13)) {
      case 0:
      case 1: return combined(x.dim + y.dim, x, y, std::plus{});
      case 2: return combined(x.dim - y.dim, x, y, std::minus{});
      case 3: return combined(x.dim * y.dim, x, y, std::multiplies{});
      case 4: return combined(min(x.dim, y.dim), x, y, [](int64_t p, int64_t q) { return std::min(p, q); });
      case 5: return combined(max(x.dim, y.dim), x, y, [](int64_t p, int64_t q) { return std::max(p, q); });
      case 6: return combined(is_less(x.dim, y.dim), x, y, std::less{});
      case 7: return combined(is_equal(x.dim, y.dim), x, y, std::equal_to{});
      case 8:
        return combined(select(is_at_most(x.dim, 2), x.dim, y.dim), x, y,
                        [](int64_t p, int64_t q) { return p <= 2 ? p : q; });
      case 9: return scaled(x);
      default: return divided(x, std::ranges::count(y.values, 0) == 0 ? y : number(between(2, 6)));
    }
  }

  std::vector<Sample> symbols;

 private:
  static Sample number(int64_t value) {
    Sample constant{value};
    constant.values.fill(value);
    return constant;
  }

  static Sample combined(const Dim& dim, const Sample& x, const Sample& y, auto operation) {
    Sample result{dim};
    std::ranges::transform(x.values, y.values, result.values.begin(), operation);
    return result;
  }

  Sample scaled(const Sample& x) {
    const float factor = std::array{0.5F, 0.6F, 1.5F, 2.0F}[between(0, 3)];
    const auto plain = [&](int64_t p, int64_t) {
      return static_cast<int64_t>(std::floor(static_cast<float>(p) * factor));
    };
    const auto is_exact = [](int64_t p) { return std::abs(p) < (1 << 22); };
    return std::ranges::all_of(x.values, is_exact) ? combined(scale(x.dim, factor), x, x, plain) : x;
  }

  Sample divided(const Sample& x, const Sample& y) {
    const auto down = [](int64_t p, int64_t q) { return p / q - (p % q != 0 && (p < 0) != (q < 0) ? 1 : 0); };
    switch (between(0, 2)) {
      case 0: return combined(floor_div(x.dim, y.dim), x, y, down);
      case 1: return combined(ceil_div(x.dim, y.dim), x, y, [&](int64_t p, int64_t q) { return -down(-p, q); });
      default: return combined(floor_mod(x.dim, y.dim), x, y, [&](int64_t p, int64_t q) { return p - down(p, q) * q; });
    }
  }

  std::mt19937 random_;
};

}  // namespace netkiln
