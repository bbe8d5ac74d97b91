#pragma once

// Scatter, TopK and Suppress: kernels whose steps depend on the data. See graph/ir/primitives.hpp.

#include "arithmetic.hpp"

namespace nk {

/// One tile, since updates to the same row must happen in order.
template <class T>
NK_INLINE void scatter(auto how, const T* data, const int32_t* targets, const T* updates, T* y, int rows, int count,
                       auto columns) {
  copy_bytes(y, data, rows * columns * sizeof(T));
  for (int u = 0; u < count; ++u) {
    if (targets[u] < 0 || targets[u] >= rows) continue;
    T* row = y + targets[u] * columns;
    for (int k = 0; k < columns; k += 4) {
      store(row + k, combine(how, load(row + k), load(updates + u * columns + k)), lanes_below(columns, k));
    }
  }
}

/// A heap sort that keeps only the best `k`. A tile is a row.
template <class T>
NK_INLINE void top_k(const T* input, int32_t* output, int length, int k, auto largest, int begin, int end) {
  for (int row = begin; row < end && k > 0; ++row) {
    const T* x = input + row * length;
    int32_t* heap = output + row * k;  // The worst so far is at the top.
    const auto smaller = [](T a, T b) { return a < b || (b != b && a == a); };
    const auto comes_before = [&](int i, int j) {
      if (smaller(x[i], x[j]) || smaller(x[j], x[i])) return smaller(x[i], x[j]) != (largest != 0);
      return i < j;
    };
    const auto sink = [&](int at, int position, int size) NK_SEPARATE {
      for (int child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
        if (child + 1 < size && comes_before(heap[child], heap[child + 1])) ++child;
        if (!comes_before(position, heap[child])) break;
        heap[at] = heap[child];
      }
      heap[at] = position;
    };
    for (int i = k - 1; i >= 0; --i) sink(i, i, k);
    for (int i = k; i < length; ++i) {
      if (comes_before(i, heap[0])) sink(0, i, k);
    }
    for (int size = k - 1; size > 0; --size) {
      const int last = heap[size];
      heap[size] = heap[0];
      sink(0, last, size);
    }
  }
}

NK_INLINE bool overlaps(floats a, floats b, float threshold) {
  const floats shared = at_most(a, b).zwzw - at_least(a, b).xyxy;
  if (shared[0] <= 0 || shared[1] <= 0) return false;
  const auto area = [](floats box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const float intersection = shared[0] * shared[1];
  return intersection / (area(a) + area(b) - intersection) > threshold;
}

/// A tile is a group.
NK_INLINE void suppress(const float* all_boxes, const int32_t* counts, int limit, float threshold, uint8_t* all_kept,
                        int length, int begin, int end) {
  for (int group = begin; group < end; ++group) {
    const float* boxes = all_boxes + group * length * 4;
    uint8_t* kept = all_kept + group * length;
    const int count = min(counts[group], length);
    for (int i = 0; i < length; ++i) kept[i] = i < count;
    for (int i = 0, taken = 0; i < count; ++i) {
      if (taken >= limit) kept[i] = 0;
      if (kept[i] == 0) continue;
      ++taken;
      for (int j = i + 1; j < count; ++j) {
        if (kept[j] != 0 && overlaps(load(boxes + 4 * i), load(boxes + 4 * j), threshold)) kept[j] = 0;
      }
    }
  }
}

}  // namespace nk
