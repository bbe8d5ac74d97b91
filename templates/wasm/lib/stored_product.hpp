#pragma once

// Products of float32 rows with weights that stay compressed. `decode(panel, step, offset, lane)` is their formula: it
// gives four weights of a panel of 8 columns, from `lane` on, at the depth 8 * step + offset.

#include "tile.hpp"

namespace nk {

/// Calls `visit(k, offset, first four, last four)` for each depth of a panel. Within whole steps `offset` is a
/// constant, and the decoding of neighbours shares its loads.
template <int Depth>
NK_INLINE void each_weight(const auto& decode, int panel, auto visit) {
  const auto one = [&](int step, int offset, int way) {
    visit(8 * step + offset, way, decode(panel, step, offset, 0), decode(panel, step, offset, 4));
  };
  for (int step = 0; step < Depth / 8; ++step)
    each_register<8, 1>([&](int offset, int) { one(step, offset, offset % 2); });
  for (int offset = 0; offset < Depth % 8; ++offset) one(Depth / 8, offset, 0);
}

template <int Depth>
NK_SEPARATE void decode_panel(float* to, const auto& formula, int panel) {
  const auto decode = formula;  // A copy, which the stores can't be changing.
  each_weight<Depth>(decode, panel, [&](int k, int /*way*/, floats first, floats second) {
    store(to + 8 * k, first);
    store(to + 8 * k + 4, second);
  });
}

template <int Depth>
NK_SEPARATE void multiply_decoding(const float* row, const auto& formula, int panel, floats* results) {
  const auto decode = formula;
  floats sums[2][2] = {{floats{}, floats{}}, {floats{}, floats{}}};
  each_weight<Depth>(decode, panel, [&](int k, int way, floats first, floats second) {
    sums[way][0] = madd(splat(row[k]), first, sums[way][0]);
    sums[way][1] = madd(splat(row[k]), second, sums[way][1]);
  });
  results[0] = sums[0][0] + sums[1][0];
  results[1] = sums[0][1] + sums[1][1];
}

/// A tile is `Columns` columns of all rows. One or two rows are multiplied while the weights are decoded. For more,
/// the weights are first decoded onto the stack.
template <class Tile, int Depth, int Columns>
NK_INLINE void stored_product(const float* a, const auto& decode, const auto& out, auto rows, int begin, int end) {
  for (int tile = begin; tile < end; ++tile) {
    const int column = tile * Columns;
    const int last = min(column + Columns, out.columns);
    if (rows <= 2) {
      floats results[Columns / 4];
      for (int row = 0; row < rows; ++row) {
        for (int k = column; k < last; k += 8)
          multiply_decoding<Depth>(a + row * Depth, decode, k / 8, results + (k - column) / 4);
        out.put_block(results, 0, row, 0, 1, column, last);
      }
      continue;
    }
    float panels[Columns * Depth];
    for (int k = column; k < last; k += 8) decode_panel<Depth>(panels + (k - column) * Depth, decode, k / 8);
    multiply_rows<Tile>(a, Fixed<Depth>{}, rows, packed_panels<Tile>(+panels, Fixed<8 * Depth>{}), Fixed<Depth>{}, out,
                        0, 0, rows, column, last);
  }
}

}  // namespace nk
