#pragma once

#include "tile.hpp"

namespace nk {

/// Batches of [rows, depth] times B. A tile is a block of rows and columns. Row blocks change fastest, so a column
/// block of B, which is sized to fit the level 2 cache, is fetched once.
template <class Tile, class T>
NK_INLINE void gemm(const T* a, auto b, auto b_batch_stride, const auto& out, auto rows, auto depth, auto block_rows,
                    auto block_columns, int begin, int end) {
  for (int tile = begin; tile < end; ++tile) {
    int batch = tile;
    const int row = take(batch, ceil_div(rows, block_rows)) * block_rows;
    const int column = take(batch, ceil_div(out.columns, block_columns)) * block_columns;
    multiply_rows<Tile>(a + batch * rows * depth, depth, rows,
                        b.after(batch * b_batch_stride + column / Tile::kColumns * b.panel), depth, out, batch * rows,
                        row, min(row + block_rows, rows), column, min(column + block_columns, out.columns));
  }
}

}  // namespace nk
