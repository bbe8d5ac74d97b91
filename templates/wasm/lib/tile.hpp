#pragma once

// The micro-kernel of every product and convolution: a few rows of A times one panel of B, summed in registers.

#include "output.hpp"

namespace nk {

/// A step of the product takes `Group` neighbours along the depth from each row of A, and `Vectors` vectors of B:
///
///   Group 1, float32: a vector is four columns.
///   Group 2, int16:   a vector is four columns' pairs, multiplied and added in one instruction.
///   Group 4, float32: a vector is one column's four neighbours, for results with fewer than four columns. The depth
///                     must be a multiple of 4.
///
/// A packed panel holds those vectors step after step. It is padded with zeros to whole steps and columns.
template <class T, int Rows, int Vectors, int Group>
struct Tile {
  using Sum = decltype(T{} * T{});
  static constexpr int kRows = Rows;
  static constexpr int kGroup = Group;
  static constexpr int kColumns = Group == 4 ? Vectors : 4 * Vectors;
  static constexpr int kStep = kColumns * Group;  ///< Elements of a packed panel that one step takes.
  template <int Count>
  using WithRows = Tile<T, Count, Vectors, Group>;
  using OneRow = WithRows<1>;

  vec<Sum> sums[Rows][Vectors];

  // Not `= {}`: that is a loop, and would put the sums in memory.
  NK_INLINE Tile() {
    each_register<Rows, Vectors>([&](int r, int v) { sums[r][v] = vec<Sum>{}; });
  }

  static NK_INLINE v128_t left(const T* a) { return Group == 4 ? wasm_v128_load(a) : wasm_v128_load32_splat(a); }
  static NK_INLINE v128_t right(const T* b, int v) { return wasm_v128_load(b + v * 16 / sizeof(T)); }
  static NK_INLINE void add(vec<Sum>& sum, v128_t a, v128_t b) {
    if constexpr (Group == 2) {
      sum += bits_as<ints>(wasm_i32x4_dot_i16x8(a, b));
    } else {
      sum = madd(bits_as<floats>(a), bits_as<floats>(b), sum);
    }
  }

  /// Adds the product over `depth`. `b_stride` is kStep for a packed panel, or the length of a plain matrix's rows.
  NK_INLINE void add_product(const T* a, auto a_stride, const T* b, auto b_stride, int depth) {
    const T* const end = a + depth;
    // A small tile would wait for each sum, so keep several going, for neighbouring steps.
    if constexpr (constexpr int kWays = 8 / (Rows * Vectors); kWays > 1) {
      WithRows<kWays * Rows> ways;
      for (; end - a >= kWays * Group; a += kWays * Group, b += kWays * b_stride) {
        each_register<kWays * Rows, Vectors>([&](int k, int v) {
          const int way = k / Rows;
          add(ways.sums[k][v], left(a + k % Rows * a_stride + way * Group), right(b + way * b_stride, v));
        });
      }
      each_register<kWays * Rows, Vectors>([&](int k, int v) { sums[k % Rows][v] += ways.sums[k][v]; });
    }
    // Unrolling this makes V8 hoist the loads and spill the sums.
    for (; a < end; a += Group, b += b_stride) {
      each_register<Rows, Vectors>([&](int r, int v) { add(sums[r][v], left(a + r * a_stride), right(b, v)); });
    }
  }

  /// Stores rows `first` to `last`, and the columns that lie before `end`.
  NK_INLINE void put(const auto& out, int row, int first, int last, int column, int end) const {
    if constexpr (Group == 4) {
      floats totals[Rows] = {};
      each_register<Rows, Vectors>([&](int r, int v) { totals[r][v] = sum_of_lanes(sums[r][v]); });
      out.put_block(totals, 1, row, first, last, column, end);
    } else {
      out.put_tile(sums, row, first, last, column, min(end, column + kColumns));
    }
  }
};

/// B as panels: `stride` elements from one step to the next, and `panel` from one panel to the next.
template <class T, class Stride, class Panel>
struct Panels {
  const T* data;
  [[no_unique_address]] Stride stride;
  [[no_unique_address]] Panel panel;

  NK_INLINE Panels after(int elements) const { return {data + elements, stride, panel}; }
};

template <class Tile, class T>
NK_INLINE auto packed_panels(const T* data, auto panel) {
  return Panels{data, Fixed<Tile::kStep>{}, panel};
}

/// A row-major matrix as it is. Its last panel reads past the ends of the rows.
template <class Tile>
NK_INLINE auto plain_panels(const float* data, auto columns) {
  return Panels{data, columns, Fixed<Tile::kColumns>{}};
}

/// Tile::kRows rows of A times the panels from `b` on, for the output's columns `column` to `end`. All rows are
/// read, and those from `first` to `last` are stored, from the output's `row + first` on.
template <class Tile, class T>
NK_SEPARATE void multiply_strip(const T* a, auto a_stride, auto b, auto depth, const auto& out, int row, int first,
                                int last, int column, int end) {
  for (const T* panel = b.data; column < end; column += Tile::kColumns, panel += b.panel) {
    Tile tile;
    tile.add_product(a, a_stride, panel, b.stride, depth);
    tile.put(out, row, first, last, column, end);
  }
}

/// Rows `row` to `row_end` of a matrix of `rows` rows. `out_row` is the output's row for the matrix's first.
template <class Tile, class T>
NK_INLINE void multiply_rows(const T* a, auto a_stride, auto rows, auto b, auto depth, const auto& out, int out_row,
                             int row, int row_end, int column, int end) {
  if (rows < Tile::kRows) {
    for (; row < row_end; ++row) {
      multiply_strip<typename Tile::OneRow>(a + row * a_stride, a_stride, b, depth, out, out_row + row, 0, 1, column,
                                            end);
    }
    return;
  }
  for (; row < row_end; row += Tile::kRows) {
    // The last strip moves up to end with the matrix, and skips the rows that are done.
    const int top = min(row, rows - Tile::kRows);
    multiply_strip<Tile>(a + top * a_stride, a_stride, b, depth, out, out_row + top, row - top,
                         min(Tile::kRows, row_end - top), column, end);
  }
}

}  // namespace nk
