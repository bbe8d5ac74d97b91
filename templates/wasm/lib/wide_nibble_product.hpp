#pragma once

// Products of float32 rows with 4-bit weights, where a model doesn't allow 8-bit activations. The rows are rounded to
// 16 bits in blocks of 32, which moves a value by about 2^-16 of its block's largest. The weights lie as in
// nibble_product.hpp.

#include "nibble_product.hpp"
#include "tile.hpp"

namespace nk {

/// The largest level that is 256 times one signed byte plus another.
inline constexpr float kWidestLevel = 127 * 257;

template <int Depth>
struct WideRow {
  static constexpr int kBlocks = ceil_div(Depth, kRoundedBlock);

  /// Each eight are in the order 0 2 4 6 1 3 5 7, as the nibbles come when 16-bit lanes are shifted by 0, 4, 8 and 12.
  alignas(16) int16_t levels[kBlocks * kRoundedBlock];
  float scales[kBlocks];
  int32_t sums[kBlocks];

  NK_SEPARATE void pack(const float* row) {
    const floats magic = splat(rounder);
    const v128_t ones = wasm_i16x8_splat(1);
    for (int block = 0; block < kBlocks; ++block) {
      const int start = block * kRoundedBlock;
      floats values[8];
      ints peaks{};
      each_register<1, 8>([&](int, int v) {
        const floats lanes = load(row + start + 4 * v);
        values[v] = Depth % kRoundedBlock == 0 ? lanes : first_lanes(lanes, Depth - start - 4 * v, 0.0F);
        peaks = max(peaks, bits_as<ints>(abs(values[v])));
      });
      const float peak = largest_magnitude(peaks);
      const floats factor = splat(peak > 0x1p-112F ? kWidestLevel / peak : 0);
      ints sum{};
      each_register<1, 4>([&](int, int step) {
        const auto rounded = [&](int v) { return bits_as<v128_t>(values[2 * step + v] * factor + magic); };
        const v128_t eight = wasm_i16x8_shuffle(rounded(0), rounded(1), 0, 4, 8, 12, 2, 6, 10, 14);
        wasm_v128_store(levels + start + 8 * step, eight);
        sum += bits_as<ints>(wasm_i32x4_dot_i16x8(eight, ones));
      });
      scales[block] = peak / kWidestLevel;
      sums[block] = (sum[0] + sum[1]) + (sum[2] + sum[3]);
    }
  }
};

/// A row's levels as two rows of bytes, the low and the high ones, which the relaxed dot product takes faster.
template <int Depth>
struct BytePlanes {
  static constexpr int kLength = round_up(Depth, kRoundedBlock);
  alignas(16) char bytes[2 * kLength];

  NK_SEPARATE void split(const int16_t* levels) {
    const auto low_bytes = [](v128_t a, v128_t b) {
      return wasm_i8x16_shuffle(a, b, 0, 8, 2, 10, 4, 12, 6, 14, 16, 24, 18, 26, 20, 28, 22, 30);
    };
    const auto high = [](v128_t eight) { return wasm_i16x8_shr(wasm_i16x8_add(eight, wasm_i16x8_splat(128)), 8); };
    for (int k = 0; k < kLength; k += 16) {
      const v128_t first = wasm_v128_load(levels + k);
      const v128_t second = wasm_v128_load(levels + k + 8);
      wasm_v128_store(bytes + k, low_bytes(first, second));
      wasm_v128_store(bytes + kLength + k, low_bytes(high(first), high(second)));
    }
  }
};

inline int32_t lowest_nibbles = 0x000f000f;

/// One panel of 8 columns.
template <int Depth, class Weights>
struct NibblePanel {
  Weights weights;
  int panel;

  /// The pair `part` of each of four columns' eight weights at a step.
  NK_INLINE v128_t pair(int step, int part, int v, v128_t mask) const {
    const v128_t words = wasm_v128_load(weights.panels + (panel * round_up(Depth, kRoundedBlock) + 8 * step + 4 * v));
    return part == 0 ? words & mask : part == 3 ? wasm_u16x8_shr(words, 12) : wasm_u16x8_shr(words, 4 * part) & mask;
  }
  NK_INLINE int parameters(unsigned block, int v) const {
    return (panel * ceil_div(Depth, Weights::kBlock) + block / (Weights::kBlock / kRoundedBlock)) * 8 + 4 * v;
  }
  NK_INLINE floats scales(int block, int v) const { return load(weights.scales + parameters(block, v)); }
  NK_INLINE ints zero_points(int block, int v) const {
    return Weights::kHasZeroPoints ? cast<int32_t>(load(weights.zero_points + parameters(block, v))) : splat(8);
  }
};

/// One row takes the nibbles straight from the registers that they are unpacked in.
template <Way W, int Depth, class Weights>
NK_SEPARATE void multiply_wide_row(const WideRow<Depth>& row, const BytePlanes<Depth>& planes, Weights weights,
                                   int column, int width, floats* results) {
  const v128_t mask = wasm_v128_load32_splat(W == Way::Wide ? &lowest_nibbles : &low_nibbles);
  for (const int end = column + width; column < end; column += 8, results += 2) {
    const NibblePanel<Depth, Weights> panel{weights, column >> 3};
    floats totals[2] = {floats{}, floats{}};
    for (int block = 0; block < row.kBlocks; ++block) {
      ints sums[2] = {ints{}, ints{}};
      if constexpr (W == Way::Wide) {
#pragma clang loop unroll(disable)
        for (int step = 4 * block; step < 4 * block + 4; ++step) {
          each_register<4, 2>([&](int part, int v) {
            const v128_t left = wasm_v128_load32_splat(row.levels + 8 * step + 2 * part);
            sums[v] += bits_as<ints>(wasm_i32x4_dot_i16x8(left, panel.pair(step, part, v, mask)));
          });
        }
      } else {
        ints parts[2][2];
        const int32_t* words = weights.panels + panel.panel * planes.kLength + block * kRoundedBlock;
        sum_nibble_block<W>(parts, planes.bytes + block * kRoundedBlock, Fixed<BytePlanes<Depth>::kLength>{},
                            reinterpret_cast<const char*>(words), mask);
        each_register<1, 2>([&](int, int v) { sums[v] = parts[0][v] + parts[1][v] * 256; });
      }
      each_register<1, 2>([&](int, int v) {
        const floats sum = cast<float>(sums[v] - panel.zero_points(block, v) * splat(row.sums[block]));
        totals[v] = madd(sum, panel.scales(block, v) * row.scales[block], totals[v]);
      });
    }
    results[0] = totals[0];
    results[1] = totals[1];
  }
}

using WideStrip = Tile<int16_t, 5, 2, 2>;

/// Makes a packed panel for WideStrip, with the zero points taken off.
template <int Depth, class Weights>
NK_SEPARATE void unpack_panel(int16_t* to, NibblePanel<Depth, Weights> panel) {
  const v128_t mask = wasm_v128_load32_splat(&lowest_nibbles);
  for (int step = 0; step < 4 * WideRow<Depth>::kBlocks; ++step, to += 64) {
    each_register<2, 4>([&](int v, int part) {
      const ints zero_points = (panel.zero_points(step >> 2, v) & 0xffff) * 0x10001;
      wasm_v128_store(to + 16 * part + 8 * v,
                      wasm_i16x8_sub(panel.pair(step, part, v, mask), bits_as<v128_t>(zero_points)));
    });
  }
}

/// The integer sums of a block take all the registers, so the totals stay in `results`.
template <int Depth, class Weights>
NK_SEPARATE void multiply_wide_strip(const WideRow<Depth>* rows, const int16_t* unpacked,
                                     NibblePanel<Depth, Weights> panel, floats* results) {
  each_register<WideStrip::kRows, 2>([&](int r, int v) { results[r * kChunk / 4 + v] = floats{}; });
  for (int block = 0; block < WideRow<Depth>::kBlocks; ++block) {
    WideStrip strip;
    strip.add_product(rows->levels + block * kRoundedBlock, Fixed<sizeof *rows / 2>{},
                      unpacked + 8 * block * kRoundedBlock, Fixed<WideStrip::kStep>{}, kRoundedBlock);
    each_register<WideStrip::kRows, 2>([&](int r, int v) {
      floats& total = results[r * kChunk / 4 + v];
      total = madd(cast<float>(strip.sums[r][v]), panel.scales(block, v) * rows[r].scales[block], total);
    });
  }
}

template <int Depth, int BlockRows, class Weights>
NK_INLINE void wide_nibble_product(const float* a, Weights weights, const auto& out, auto rows, int begin, int end) {
  constexpr int kFewestForStrip = 4;
  WideRow<Depth> block[BlockRows + kSpareRows];
  alignas(16) int16_t unpacked[8 * round_up(Depth, kRoundedBlock)];
  BytePlanes<Depth> planes[kFewestForStrip - 1];
  const Way way = byte_dot(true).way;
  const auto pack = [&](int first, int height) {
    for (int r = 0; r < height; ++r) {
      block[r].pack(a + (first + r) * Depth);
      if (way != Way::Wide && r < kFewestForStrip - 1) planes[r].split(block[r].levels);
    }
  };
  each_chunk<BlockRows>(out, rows, begin, end, pack, [&](int height, int column, int width, floats* results) {
    if (BlockRows < kFewestForStrip || height < kFewestForStrip) {
      return in_way<true>(way, [&](auto chosen) {
        for (int r = 0; r < height; ++r)
          multiply_wide_row<chosen.kWay>(block[r], planes[r], weights, column, width, results + r * kChunk / 4);
      });
    }
    for (int offset = 0; offset < width; offset += 8) {
      const NibblePanel<Depth, Weights> panel{weights, (column + offset) >> 3};
      unpack_panel(unpacked, panel);
      for (int r = 0; r < height; r += WideStrip::kRows)
        multiply_wide_strip(block + r, unpacked, panel, results + (r * kChunk + offset) / 4);
    }
  });
}

}  // namespace nk
