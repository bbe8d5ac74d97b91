#pragma once

// Products with weights that are mostly zero. The lanes run along the rows, so that one weight serves whole vectors.

#include "output.hpp"

namespace nk {

/// For each column, its weights that aren't zero and their depths.
struct SparseColumns {
  const int32_t* starts;
  const uint16_t* depths;
  const float* values;
};

/// Copies `count` rows to `strip`, transposed. The last one is repeated for the other lanes.
template <int Vectors, int Depth>
NK_SEPARATE void turn_strip(floats* strip, const float* a, int count) {
  for (int v = 0; v < Vectors; ++v) {
    const float* rows[4];
    each_register<4, 1>([&](int r, int) { rows[r] = a + min(4 * v + r, count - 1) * Depth; });
    for (int k = 0; k < Depth; k += 4) {
      floats block[4];
      each_register<4, 1>([&](int r, int) { block[r] = load(rows[r] + k); });
      turn(block);
      each_register<4, 1>([&](int r, int) { strip[(k + r) * Vectors + v] = block[r]; });
    }
  }
}

inline constexpr int kSparseBlock = 32;

/// Up to kSparseBlock columns of the strip's results, as rows.
template <int Vectors>
NK_SEPARATE void multiply_sparse(floats* results, const floats* strip, SparseColumns weights, int first, int last) {
  floats columns[kSparseBlock][Vectors];
  for (int column = first; column < last; ++column) {
    floats sums[Vectors] = {};
    for (int at = weights.starts[column], end = weights.starts[column + 1]; at < end; ++at) {
      const floats* line = strip + weights.depths[at] * Vectors;
      const floats weight = splat(weights.values[at]);
      each_register<1, Vectors>([&](int, int v) { sums[v] = madd(line[v], weight, sums[v]); });
    }
    each_register<1, Vectors>([&](int, int v) { columns[column - first][v] = sums[v]; });
  }
  for (int k = 0; k < last - first; k += 4) {
    for (int v = 0; v < Vectors; ++v) {
      floats block[4];
      each_register<4, 1>([&](int r, int) { block[r] = columns[min(k + r, last - first - 1)][v]; });
      turn(block);
      each_register<4, 1>([&](int r, int) { results[((4 * v + r) * kSparseBlock + k) >> 2] = block[r]; });
    }
  }
}

/// A tile is a strip of 4 * Vectors rows.
template <int Vectors, int Depth>
NK_INLINE void sparse_product(const float* a, SparseColumns weights, const auto& out, auto rows, int begin, int end) {
  floats strip[round_up(Depth, 4) * Vectors];
  floats results[kSparseBlock * Vectors];
  for (int tile = begin; tile < end; ++tile) {
    const int row = tile * 4 * Vectors;
    const int count = min(rows - row, 4 * Vectors);
    turn_strip<Vectors, Depth>(strip, a + row * Depth, count);
    for (int column = 0; column < out.columns; column += kSparseBlock) {
      const int last = min(column + kSparseBlock, out.columns);
      multiply_sparse<Vectors>(results, strip, weights, column, last);
      out.put_block(results, kSparseBlock / 4, row, 0, count, column, last);
    }
  }
}

}  // namespace nk
