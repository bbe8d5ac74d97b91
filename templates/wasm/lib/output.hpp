#pragma once

#include "vector.hpp"

namespace nk {

/// Where a kernel's results go: rows of `columns` elements that start `pitch` apart, through an epilogue.
///
/// The epilogue takes four results, their position among all of them, and their column. It may read the very
/// elements that are being replaced, so a kernel stores each element once, and never anything unfinished.
/// An epilogue is `Short` if it may be repeated for each register of a tile.
template <class T, class Columns, class Pitch, class Epilogue, bool Short>
struct Output {
  T* data;
  [[no_unique_address]] Columns columns;
  [[no_unique_address]] Pitch pitch;
  [[no_unique_address]] Epilogue epilogue;

  NK_INLINE vec<T> finish(auto results, int row, int column) const {
    return epilogue(results, row * columns + column, column);
  }
  NK_INLINE T* at(int row, int column) const { return data + row * pitch + column; }
  NK_INLINE void put(auto results, int row, int column, int count) const {
    store(at(row, column), finish(results, row, column), count);
  }
  /// For a column that is a multiple of 4.
  NK_INLINE void put(auto results, int row, int column) const {
    put(results, row, column, lanes_below(columns, column));
  }

  /// Sixteen results, which narrow to one vector.
  NK_INLINE void put_bytes(const auto* results, int row, int column) const {
    const auto part = [&](int k) {
      return __builtin_convertvector(bits_as<vec<uint8_t>>(finish(results[k], row, column + 4 * k)), ints);
    };
    wasm_v128_store(at(row, column), wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(part(0), part(1)),
                                                             wasm_i16x8_narrow_i32x4(part(2), part(3))));
  }

  /// Rows `first` to `last` of a block of results that are `stride` vectors apart, up to column `end`.
  template <class Sum>
  NK_SEPARATE void put_block(const vec<Sum>* results, int stride, int row, int first, int last, int column,
                             int end) const {
    const Output self = *this;  // A copy, which the stores can't be changing.
    for (int r = first; r < last; ++r) {
      int k = 0;
      if constexpr (sizeof(T) == 1) {
        for (; column + 4 * k + 16 <= end; k += 4) self.put_bytes(results + r * stride + k, row + r, column + 4 * k);
      }
      for (; column + 4 * k < end; ++k)
        self.put(results[r * stride + k], row + r, column + 4 * k, end - column - 4 * k);
    }
  }

  /// The same from registers, for rows `first` to `last` and columns up to `end`.
  template <class Sum, int Rows, int Vectors>
  NK_INLINE void put_tile(const vec<Sum> (&results)[Rows][Vectors], int row, int first, int last, int column,
                          int end) const {
    if (Short && first == 0 && last == Rows && end == column + 4 * Vectors) {
      const Output self = *this;
      vec<T> finished[Rows][Vectors];
      each_register<Rows, Vectors>(
          [&](int r, int v) { finished[r][v] = self.finish(results[r][v], row + r, column + 4 * v); });
      T* to = self.at(row, column);
      each_register<Rows, Vectors>([&](int r, int v) { store(to + r * self.pitch + 4 * v, finished[r][v]); });
    } else {
      vec<Sum> spilled[Rows * Vectors];
      each_register<Rows, Vectors>([&](int r, int v) { spilled[r * Vectors + v] = results[r][v]; });
      put_block(spilled, Vectors, row, first, last, column, end);
    }
  }
};

template <bool Short, class T, class Columns, class Pitch, class Epilogue>
NK_INLINE Output<T, Columns, Pitch, Epilogue, Short> output(T* data, Columns columns, Pitch pitch, Epilogue epilogue) {
  return {data, columns, pitch, epilogue};
}

struct NoEpilogue {
  NK_INLINE auto operator()(auto results, int /*position*/, int /*column*/) const { return results; }
};

/// Rows in a kernel's own scratch.
NK_INLINE auto scratch_output(auto* data, auto pitch) { return output<true>(data, pitch, pitch, NoEpilogue{}); }

}  // namespace nk
