#pragma once

// TopK: see graph/ir/primitives.hpp. A tile is a row.

#include "arithmetic.hpp"

namespace nk {

/// An unsigned number that is smaller for an element that comes earlier.
template <bool Largest, class T>
NK_INLINE auto sorting_key(T x) {
  using Key = unsigned _BitInt(sizeof(T) == 8 ? 64 : 32);
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  constexpr Key kAll = kSign | (kSign - 1);
  Key key;
  if constexpr (kIsFloat<T>) {
    const Key bits = bits_as<Key>(x + 0);  // The sum has only one zero.
    key = x != x ? kAll : bits ^ (bits & kSign ? kAll : kSign);
  } else {
    key = (static_cast<Key>(x) & kAll) ^ (__is_signed(T) ? kSign : 0);
  }
  return Largest ? key ^ kAll : key;
}

/// Fills the place `at` of a heap with `position`, or with a child that belongs above it.
NK_INLINE void sink(int32_t* heap, int size, int at, int position, auto is_above) {
  for (int child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
    if (child + 1 < size && is_above(heap[child + 1], heap[child])) ++child;
    if (!is_above(heap[child], position)) break;
    heap[at] = heap[child];
  }
  heap[at] = position;
}

/// Whether none of 16 elements comes before `worst`.
template <bool Largest>
NK_INLINE bool none_beats(const float* x, float worst) {
  mask beaten = splat(-1);
  each_register<4, 1>([&](int v, int) {
    beaten &= Largest ? less_equal(load(x + 4 * v), splat(worst)) : less_equal(splat(worst), load(x + 4 * v));
  });
  return wasm_i32x4_all_true(beaten);
}

/// A heap sort that keeps only the best `k`, with the worst so far at the top.
template <bool Largest, class T>
NK_SEPARATE void best_of_row(const T* x, int32_t* heap, int length, int k) {
  const auto is_worse = [x](int i, int j) {
    const auto first = sorting_key<Largest>(x[i]);
    const auto second = sorting_key<Largest>(x[j]);
    return first != second ? first > second : i > j;
  };
  const auto place = [&](int size, int at, int position) NK_SEPARATE { sink(heap, size, at, position, is_worse); };
  for (int i = k - 1; i >= 0; --i) place(k, i, i);
  for (int first = k; first < length; first += 16) {
    if constexpr (__is_same(T, float)) {
      if (first + 16 <= length && none_beats<Largest>(x + first, x[heap[0]])) continue;
    }
    for (int i = first; i < min(first + 16, length); ++i) {
      if (is_worse(heap[0], i)) place(k, 0, i);
    }
  }
  for (int size = k - 1; size > 0; --size) {
    const int last = heap[size];
    heap[size] = heap[0];
    place(size, 0, last);
  }
}

template <bool Largest, class T>
NK_INLINE void top_k(const T* input, int32_t* output, int length, int k, int begin, int end) {
  for (int row = begin; row < end && k > 0; ++row)
    best_of_row<Largest>(input + row * length, output + row * k, length, k);
}

/// One stable pass of a radix sort. Returns false, and moves nothing, if all keys have the same byte at `shift`.
template <bool Largest, class T>
NK_SEPARATE bool sort_by_byte(const T* x, const int32_t* from, int32_t* to, int length, int shift) {
  const auto byte = [&](int position) { return static_cast<uint8_t>(sorting_key<Largest>(x[position]) >> shift); };
  int starts[256] = {};
  for (int i = 0; i < length; ++i) ++starts[byte(i)];
  if (starts[byte(0)] == length) return false;
  for (int value = 0, total = 0; value < 256; ++value) {
    total += starts[value];
    starts[value] = total - starts[value];
  }
  for (int i = 0; i < length; ++i) to[starts[byte(from[i])]++] = from[i];
  return true;
}

/// `scratch` has room for twice the input's positions.
template <bool Largest, class T>
NK_INLINE void sort(const T* input, int32_t* output, int32_t* scratch, int length, int k, int begin, int end) {
  if (length < 64 || k < length / 64) return top_k<Largest>(input, output, length, k, begin, end);
  for (int row = begin; row < end; ++row) {
    int32_t* const both = scratch + 2 * row * length;
    int sorted = 0;
    for (int i = 0; i < length; ++i) both[i] = i;
    for (int shift = 0; shift < 8 * static_cast<int>(sizeof(T)); shift += 8) {
      if (sort_by_byte<Largest>(input + row * length, both + sorted, both + (length - sorted), length, shift))
        sorted = length - sorted;
    }
    copy_bytes(output + row * k, both + sorted, k * sizeof(int32_t));
  }
}

}  // namespace nk
