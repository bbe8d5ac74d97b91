#pragma once

// Products of float32 rows, rounded to 8 bits in blocks of 32, with 4-bit weights. Those fit 7 bits, so every engine's
// relaxed dot product is exact. The blocks' sums are scaled and added without a fused operation, so all ways agree.
//
// Weights lie in panels of 8 columns. A step of a panel is 32 bytes, four for each column: their low halves are four
// neighbours along the depth, and their high halves the next four.

#include "byte_tile.hpp"
#include "output.hpp"
#include "rounding.hpp"

namespace nk {

inline constexpr int kRoundedBlock = 32;

/// A weight is (nibble - zero point) * scale. Both are [panels, blocks, 8], for blocks of `Block` along the depth.
/// Without zero points, they are all 8.
template <int Block, bool HasZeroPoints>
struct NibbleWeights {
  static constexpr int kBlock = Block;
  static constexpr bool kHasZeroPoints = HasZeroPoints;
  const int32_t* panels;
  const float* scales;
  const int16_t* zero_points;
};

template <int Depth>
struct RoundedRow {
  static constexpr int kBlocks = ceil_div(Depth, kRoundedBlock);

  alignas(16) char levels[kPackedRow<Depth>];
  float scales[kBlocks];
  int32_t sums[kBlocks];

  NK_SEPARATE void pack(const float* row, Way way) {
    int8_t bytes[kBlocks * kRoundedBlock];
    for (int block = 0; block < kBlocks; ++block) {
      int8_t* own = bytes + block * kRoundedBlock;
      if (block < Depth / kRoundedBlock) {
        scales[block] = round_to_bytes(own, row + block * kRoundedBlock, Fixed<kRoundedBlock>{});
      } else {
        clear_roughly(own, kRoundedBlock);
        scales[block] = round_to_bytes(own, row + block * kRoundedBlock, Fixed<Depth % kRoundedBlock>{});
      }
      const auto pairs = [&](int k) { return wasm_i16x8_extadd_pairwise_i8x16(wasm_v128_load(own + k)); };
      const ints sum = wasm_i32x4_extadd_pairwise_i16x8(wasm_i16x8_add(pairs(0), pairs(16)));
      sums[block] = (sum[0] + sum[1]) + (sum[2] + sum[3]);
    }
    pack_row<kBlocks * kRoundedBlock>(levels, bytes, way, way == Way::Wide ? 128 : 0, 128);
  }
};

inline int32_t low_nibbles = 0x0f0f0f0f;

/// The sums of one block, for `Rows` rows and `Vectors` times four columns.
template <Way W, int Rows, int Vectors>
NK_INLINE void sum_nibble_block(ints (&sums)[Rows][Vectors], const char* a, auto row_bytes, const char* b,
                                v128_t mask) {
  constexpr int kParts = W == Way::Wide ? 2 : 1;  // Vectors for four columns, and bytes for an activation.
  v128_t parts[Rows][Vectors * kParts];
  each_register<Rows, Vectors * kParts>([&](int r, int v) { parts[r][v] = v128_t{}; });
  for (const char* end = b + 4 * kRoundedBlock; b != end; advance(b, 32), advance(a, 8 * kParts)) {
    each_register<2, Rows * Vectors * kParts>([&](int high, int k) {
      const int r = k / (Vectors * kParts);
      const int v = k % (Vectors * kParts);
      const char* left = a + r * row_bytes + 4 * high * kParts;
      const v128_t both = W == Way::Wide ? wasm_u16x8_load8x8(b + 8 * v) : wasm_v128_load(b + 16 * v);
      const v128_t nibbles = high == 0        ? both & mask
                             : W == Way::Wide ? wasm_u16x8_shr(both, 4)
                                              : wasm_u16x8_shr(both, 4) & mask;
      v128_t& sum = parts[r][v];
      if constexpr (W == Way::Wide) sum += wasm_i32x4_dot_i16x8(wasm_v128_load64_splat(left), nibbles);
#ifdef __wasm_relaxed_simd__
      if constexpr (W == Way::Quads)
        sum = wasm_i32x4_relaxed_dot_i8x16_i7x16_add(wasm_v128_load32_splat(left), nibbles, sum);
      // The 16 products that meet in a lane stay below 16 * 128 * 15, which fits.
      if constexpr (W == Way::Pairs) {
        sum = wasm_i16x8_add(sum, wasm_i16x8_relaxed_dot_i8x16_i7x16(wasm_v128_load32_splat(left), nibbles));
      }
#endif
    });
  }
  each_register<Rows, Vectors>([&](int r, int v) {
    if constexpr (W == Way::Wide) sums[r][v] = add_neighbours(parts[r][2 * v], parts[r][2 * v + 1]);
    if constexpr (W == Way::Pairs) sums[r][v] = wasm_i32x4_extadd_pairwise_i16x8(parts[r][v]);
    if constexpr (W == Way::Quads) sums[r][v] = parts[r][v];
  });
}

/// `Rows` rows times `width` columns from `column` on, into rows of kChunk results.
template <Way W, int Rows, int Depth, class Weights>
NK_SEPARATE void sum_nibble_strip(const RoundedRow<Depth>* rows, Weights weights, int column, int width,
                                  floats* results) {
  constexpr int kVectors = Rows == 1 ? 2 : 1;
  constexpr int kBlocks = RoundedRow<Depth>::kBlocks;
  const v128_t mask = wasm_v128_load32_splat(&low_nibbles);
  for (const int end = column + width; column < end; column += 4 * kVectors, results += kVectors) {
    const char* b =
        reinterpret_cast<const char*>(weights.panels + (column >> 3) * kBlocks * kRoundedBlock + (column & 7));
    const int parameters = (column >> 3) * ceil_div(Depth, Weights::kBlock) * 8 + (column & 7);
    floats totals[Rows][kVectors];
    each_register<Rows, kVectors>([&](int r, int v) { totals[r][v] = floats{}; });
    for (unsigned block = 0; block < kBlocks; ++block, b += 4 * kRoundedBlock) {
      ints sums[Rows][kVectors];
      const char* a = rows->levels + block * kRoundedBlock * (W == Way::Wide ? 2 : 1);
      sum_nibble_block<W>(sums, a, Fixed<sizeof *rows>{}, b, mask);
      const int at = parameters + block / (Weights::kBlock / kRoundedBlock) * 8;
      each_register<Rows, kVectors>([&](int r, int v) {
        const ints zero_points =
            Weights::kHasZeroPoints ? cast<int32_t>(load(weights.zero_points + at + 4 * v)) : splat(8);
        const floats sum = cast<float>(sums[r][v] - zero_points * splat(rows[r].sums[block]));
        totals[r][v] += sum * (load(weights.scales + at + 4 * v) * rows[r].scales[block]);
      });
    }
    each_register<Rows, kVectors>([&](int r, int v) { results[r * kChunk / 4 + v] = totals[r][v]; });
  }
}

template <int Depth, int BlockRows>
NK_INLINE void nibble_product(const float* a, auto weights, const auto& out, auto rows, int begin, int end) {
  const Way way = byte_dot(true).way;
  RoundedRow<Depth> block[BlockRows];
  const auto pack = [&](int first, int height) {
    for (int r = 0; r < height; ++r) block[r].pack(a + (first + r) * Depth, way);
  };
  each_chunk<BlockRows>(out, rows, begin, end, pack, [&](int height, int column, int width, floats* results) {
    in_way<true>(way, [&](auto chosen) {
      constexpr int kRows = chosen.kWay == Way::Wide ? 2 : 4;
      int r = 0;
      for (; BlockRows >= kRows && r + kRows <= height; r += kRows) {
        sum_nibble_strip<chosen.kWay, kRows>(block + r, weights, column, width, results + r * kChunk / 4);
      }
      for (; r < height; ++r)
        sum_nibble_strip<chosen.kWay, 1>(block + r, weights, column, width, results + r * kChunk / 4);
    });
  });
}

}  // namespace nk
