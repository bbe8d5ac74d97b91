#pragma once

// Products and dense convolutions of 8-bit activations and weights. A block of rows is packed once, for all columns.

#include "byte_tile.hpp"
#include "output.hpp"
#include "rounding.hpp"

namespace nk {

/// The columns are padded to whole panels. A weight is its byte less its column's zero point.
template <bool Small, bool HasZeroPoints>
struct ByteWeights {
  static constexpr bool kSmall = Small;
  static constexpr bool kHasZeroPoints = HasZeroPoints;
  const int32_t* panels;
  const int32_t* column_sums;
  const int16_t* zero_points;
};

template <int Depth>
NK_INLINE int sum_of_row(const auto* row) {
  ints sums{};
  for (int k = 0; k < Depth; k += 4)
    sums += first_lanes(cast<int32_t>(load(row + k)), lanes_below(Fixed<Depth>{}, k), 0);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// Rows of A as the micro-kernel wants them. T is 8 bits wide, or float: such rows are rounded, each with its own
/// scale.
template <class T, int Depth, int Rows>
struct PackedRows {
  alignas(16) char bytes[(Rows + kSpareRows) * kPackedRow<Depth>];
  int sums[Rows];  ///< Without the zero point.
  float scales[Rows];

  /// What makes unsigned bytes of the values.
  static constexpr int kBias = __is_same(T, uint8_t) ? 0 : 128;

  template <bool NeedsSums>
  NK_SEPARATE void pack(const auto& fetch, int first, int count, ByteDot dot, int zero_point) {
    T line[Depth + 16];
    for (int r = 0; r < count; ++r) {
      const auto put = [&](const auto* row) {
        pack_row<Depth>(bytes + r * kPackedRow<Depth>, row, dot.way, dot.flip ^ kBias, zero_point + kBias);
        if constexpr (NeedsSums) sums[r] = sum_of_row<Depth>(row) - Depth * zero_point;
      };
      if constexpr (kIsFloat<T>) {
        int8_t levels[Depth + 16];
        scales[r] = round_to_bytes(levels, fetch(line, first + r), Fixed<Depth>{});
        put(levels);
      } else {
        put(fetch(line, first + r));
      }
    }
  }
};

/// `fetch(line, row)` gives a row of A, which it may write into `line`.
template <class T, int Depth, int BlockRows, class Weights>
NK_INLINE void byte_product(const auto& fetch, int zero_point, Weights weights, const auto& out, auto rows, int begin,
                            int end) {
  const ByteDot dot = byte_dot(Weights::kSmall);
  PackedRows<T, Depth, BlockRows> block;
  const auto pack = [&](int first, int height) {
    block.template pack<Weights::kHasZeroPoints>(fetch, first, height, dot, zero_point);
  };
  using Result = decltype(T{} * 1);
  each_chunk<BlockRows, Result>(
      out, rows, begin, end, pack, [&](int height, int column, int width, vec<Result>* results) {
        ints* sums = reinterpret_cast<ints*>(results);
        in_way<Weights::kSmall>(dot.way, [&](auto way) {
          const auto strip = [&](auto strip_rows, int r) {
            sum_byte_strip<way.kWay, strip_rows, Depth>(
                block.bytes + r * kPackedRow<Depth>,
                reinterpret_cast<const char*>(weights.panels) + column * round_up(Depth, 8), ceil_div(width, 8),
                weights.column_sums + column, zero_point + block.kBias - dot.flip, sums + r * kChunk / 4);
          };
          // A strip of one row waits for each sum, and takes as long as a whole one. So the last strip is whole too,
          // and what it makes of the rows past the end is dropped.
          constexpr int kRows = kStripRows<way.kWay>;
          if (height == 1) return strip(Fixed<1>{}, 0);
          for (int r = 0; BlockRows > 1 && r < height; r += kRows) strip(Fixed<kRows>{}, r);
        });

        for (int r = 0; (Weights::kHasZeroPoints || kIsFloat<T>) && r < height; ++r) {
          for (int k = 0; k < width; k += 4) {
            ints& sum = sums[(r * kChunk + k) / 4];
            if constexpr (Weights::kHasZeroPoints)
              sum -= cast<int32_t>(load(weights.zero_points + column + k)) * block.sums[r];
            if constexpr (kIsFloat<T>) sum = bits_as<ints>(cast<float>(sum) * block.scales[r]);
          }
        }
      });
}

/// For byte_product(): rows that lie in memory.
template <class T>
NK_INLINE auto rows_of(const T* matrix, int depth) {
  return [=](T* /*line*/, int row) { return matrix + row * depth; };
}

}  // namespace nk
