#pragma once

// The micro-kernel of 8-bit products, and the packing of its rows.
//
// Weights lie in panels of 8 columns. A step of a panel is 32 bytes: four neighbours along the depth for each column.

#include "byte_dot.hpp"

namespace nk {

/// A kernel sums so many columns for a block of rows, and then hands them to the epilogue together.
inline constexpr int kChunk = 64;
/// The other ways need a register more for their steps, and would spill a fifth row.
template <Way W>
inline constexpr int kStripRows = W == Way::Quads ? 5 : 4;
/// A block's last strip may reach so far past its end.
inline constexpr int kSpareRows = 4;

/// A tile is kChunk columns of a block of rows. `pack(first, height)` prepares a block, and `multiply(height, column,
/// width, results)` gives its products as rows of kChunk.
template <int BlockRows, class Result = float>
NK_INLINE void each_chunk(const auto& out, auto rows, int begin, int end, auto pack, auto multiply) {
  vec<Result> results[(BlockRows + kSpareRows) * kChunk / 4];
  for (int tile = begin; tile < end; ++tile) {
    int row = tile;
    const int column = take(row, ceil_div(out.columns, kChunk)) * kChunk;
    row *= BlockRows;
    const int height = min(BlockRows, rows - row);
    const int width = min(kChunk, out.columns - column);
    if (tile == begin || column == 0) pack(row, height);
    multiply(height, column, width, +results);
    out.put_block(results, kChunk / 4, row, 0, height, column, column + width);
  }
}

/// The bytes from one packed row to the next. They hold the Wide way's 16 bits, and spread rows over the cache's sets.
template <int Depth>
inline constexpr int kPackedRow = 2 * round_up(Depth, 32) + 16;

/// `flip` makes the bytes what the dot product wants. The Wide way takes `zero_point` off them too.
template <int Depth>
NK_INLINE void pack_row(char* to, const void* row, Way way, int flip, int zero_point) {
  const v128_t flips = wasm_u8x16_splat(flip);
  const v128_t zeros = wasm_u16x8_splat(zero_point);
  const auto at = [&](int k) { return wasm_v128_load(static_cast<const char*>(row) + k) ^ flips; };
  if (way != Way::Wide) {
    for (int k = 0; k < Depth; k += 16) wasm_v128_store(to + k, at(k));
    return;
  }
  for (int k = 0; k < Depth; k += 16) {
    const v128_t bytes = at(k);
    wasm_v128_store(to + 2 * k, wasm_i16x8_sub(wasm_u16x8_extend_low_u8x16(bytes), zeros));
    wasm_v128_store(to + 2 * k + 16, wasm_i16x8_sub(wasm_u16x8_extend_high_u8x16(bytes), zeros));
  }
}

/// `Rows` packed rows times `panels` panels, into rows of kChunk sums. Outside the Wide way, the rows still hold
/// `zero_point`, and its product with each column's sum of weights is taken off.
template <Way W, int Rows, int Depth>
NK_SEPARATE void sum_byte_strip(const char* rows, const char* panel, int panels, const int32_t* column_sums,
                                int zero_point, ints* results) {
  constexpr int kSteps = ceil_div(Depth, 4);
  constexpr int kPanelBytes = 8 * round_up(Depth, 8);
  ints sums[Rows][2];
  if constexpr (W == Way::Wide) {
    // A vector holds four neighbours of two columns, so half of a panel fills the registers.
    for (int half = 0; half < 2 * panels; ++half, ++results) {
      each_register<Rows, 2>([&](int r, int v) { sums[r][v] = ints{}; });
      const char* b = panel + (half >> 1) * kPanelBytes + (half & 1) * 16;
      const char* a = rows;
      do {
        each_register<Rows, 2>([&](int r, int v) {
          const v128_t left = wasm_v128_load64_splat(a + r * kPackedRow<Depth>);
          sums[r][v] += ints(wasm_i32x4_dot_i16x8(left, wasm_i16x8_load8x8(b + 8 * v)));
        });
        b += 32;
        advance(a, 8);
      } while (a != rows + 8 * kSteps);
      each_register<Rows, 1>([&](int r, int) { results[r * kChunk / 4] = add_neighbours(sums[r][0], sums[r][1]); });
    }
  } else {
    const v128_t ones = wasm_v128_load(pair_factors);
    for (; panels > 0; --panels, panel += kPanelBytes, column_sums += 8, results += 2) {
      each_register<Rows, 2>([&](int r, int v) { sums[r][v] = load(column_sums + 4 * v) * -zero_point; });
      const char* b = panel;
      const char* a = rows;
      do {
        each_register<Rows, 2>([&](int r, int v) {
          const v128_t left = wasm_v128_load32_splat(a + r * kPackedRow<Depth>);
          sums[r][v] = add_quads<W>(sums[r][v], wasm_v128_load(b + 16 * v), left, ones);
        });
        b += 32;
        advance(a, 4);
      } while (a != rows + 4 * kSteps);
      each_register<Rows, 2>([&](int r, int v) { results[r * kChunk / 4 + v] = sums[r][v]; });
    }
  }
}

}  // namespace nk
