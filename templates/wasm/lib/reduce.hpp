#pragma once

#include "arithmetic.hpp"
#include "output.hpp"

namespace nk {

/// Long float sums go in runs of this many terms, which keeps their rounding small.
inline constexpr int kRunLength = 1024;

/// Combines `term(lanes)` over a contiguous line.
template <class T>
NK_INLINE T reduce_line(int how, const T* line, auto length, auto term) {
  const vec<T> nothing = splat(identity<T>(how));
  vec<T> total = nothing;
  int k = 0;
  while (k + 8 <= length) {
    vec<T> even = nothing;
    vec<T> odd = nothing;
    for (const int run_end = min(k + kRunLength, length); k + 8 <= run_end; k += 8) {
      even = combine(how, even, term(load(line + k)));
      odd = combine(how, odd, term(load(line + k + 4)));
    }
    total = combine(how, total, combine(how, even, odd));
  }
  for (; k < length; k += 4)
    total = combine(how, total, first_lanes(term(load(line + k)), lanes_below(length, k), nothing[0]));
  total = combine(how, total, total.zwxy);
  return combine(how, total, total.yxwz)[0];
}

/// The smallest or largest of a long line. Minding NaN in each step would take eight instructions, so it is noted
/// apart.
NK_INLINE float extreme_of_line(int how, const float* line, auto length) {
  const auto better = [&](floats best, floats x) { return how == kMin ? at_most(best, x) : at_least(best, x); };
  const floats nothing = splat(identity<float>(how));
  floats best[4] = {nothing, nothing, nothing, nothing};
  mask numbers = splat(-1);
  int k = 0;
  for (; k + 16 <= length; k += 16) {
    each_register<4, 1>([&](int v, int) {
      best[v] = better(best[v], load(line + k + 4 * v));
      numbers &= equal(load(line + k + 4 * v), load(line + k + 4 * v));
    });
  }
  floats total = better(better(best[0], best[1]), better(best[2], best[3]));
  for (; k < length; k += 4) total = combine(how, total, first_lanes(load(line + k), length - k, nothing[0]));
  total = combine(how, total, total.zwxy);
  return wasm_i32x4_all_true(numbers) ? combine(how, total, total.yxwz)[0] : __builtin_nanf("");
}

/// [outer, length, inner] to [outer, inner]. A tile is one line, or 16 neighbouring ones where `inner` is more than 1.
template <class T>
NK_INLINE void reduce(auto how, const T* x, const auto& out, auto length, auto inner, int begin, int end) {
  // The output's rows are its last axis, which may be only a part of `inner`. Lanes that span two rows go one by one.
  const auto put = [&](vec<T> results, int position, int count) {
    for (int lane = 0; lane < count;) {
      int row = position + lane;
      const int column = take(row, out.columns);
      const int together = lane == 0 && column + count <= out.columns ? count : 1;
      out.put(together == count ? results : splat(results[lane]), row, column, together);
      lane += together;
    }
  };
  for (int tile = begin; tile < end; ++tile) {
    if constexpr (__is_same(T, float) && (how == kMin || how == kMax)) {
      if (inner == 1 && length >= 64) {
        put(splat(extreme_of_line(how, x + tile * length, length)), tile, 1);
        continue;
      }
    }
    if (inner == 1) {
      put(splat(reduce_line(how, x + tile * length, length, [](vec<T> lanes) { return lanes; })), tile, 1);
      continue;
    }
    int outer = tile;
    const int first = take(outer, ceil_div(inner, 16)) * 16;
    const vec<T> nothing = splat(identity<T>(how));
    vec<T> totals[4] = {nothing, nothing, nothing, nothing};
    const T* line = x + outer * length * inner + first;
    for (int k = 0; k < length;) {
      vec<T> run[4] = {nothing, nothing, nothing, nothing};
      for (const int run_end = min(k + kRunLength, length); k < run_end; ++k, line += inner) {
        each_register<1, 4>([&](int, int v) { run[v] = combine(how, run[v], load(line + 4 * v)); });
      }
      each_register<1, 4>([&](int, int v) { totals[v] = combine(how, totals[v], run[v]); });
    }
    for (int at = first; at < min(first + 16, inner); at += 4)
      put(totals[(at - first) / 4], outer * inner + at, lanes_below(inner, at));
  }
}

/// Running totals along the middle axis of [outer, length, inner]. A tile is up to four neighbouring lines.
template <class T>
NK_INLINE void prefix(auto how, const T* x, T* y, auto length, auto inner, int begin, int end) {
  for (int tile = begin; tile < end; ++tile) {
    int outer = tile;
    const int first = take(outer, ceil_div(inner, 4)) * 4;
    vec<T> total = splat(identity<T>(how));
    for (int k = 0, at = outer * length * inner + first; k < length; ++k, at += inner) {
      total = combine(how, total, load(x + at));
      store(y + at, total, lanes_below(inner, first));
    }
  }
}

}  // namespace nk
