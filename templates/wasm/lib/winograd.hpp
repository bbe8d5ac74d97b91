#pragma once

// 3x3 convolution with stride 1 by Winograd's F(2x2) or F(4x4): squares of 4x4 or 6x6 input pixels are transformed,
// multiplied with the transformed weights point by point, and transformed back to 2x2 or 4x4 outputs.
//
// F(2x2) interpolates at 0, 1, -1 and infinity. F(4x4) uses 0, a, -a, b, -b and infinity with a = sqrt(1/2) and
// b = sqrt(2), which costs the same as the usual 1 and 2 but rounds less. backends/wasm/lower_conv.cpp has the
// matching transform of the weights.

#include "tile.hpp"
#include "window.hpp"

namespace nk {

/// Not const, for the reason given in transcendental.hpp.
inline float winograd_constants[] = {-2.5F, -2, -0.5F, 0.707106781F, 1.414213562F, 0.5F, 2};

/// The transforms of one line. `get(k)` and `put(k, value)` reach its elements.
template <int Size>
struct Winograd;

template <>
struct Winograd<2> {
  NK_INLINE void forward(auto get, auto put) const {
    const floats d[] = {get(0), get(1), get(2), get(3)};
    put(0, d[0] - d[2]);
    put(1, d[1] + d[2]);
    put(2, d[2] - d[1]);
    put(3, d[3] - d[1]);
  }
  NK_INLINE void backward(auto get, auto put) const {
    const floats m[] = {get(0), get(1), get(2), get(3)};
    put(0, m[0] + m[1] + m[2]);
    put(1, m[1] - m[2] + m[3]);
  }
};

template <>
struct Winograd<4> {
  static NK_INLINE floats constant(int k) { return splat(winograd_constants[k]); }
  floats a = constant(3), b = constant(4);
  floats minus_both_squares = constant(0), minus_b_squared = constant(1), minus_a_squared = constant(2);
  floats a_squared = constant(5), b_squared = constant(6);

  NK_INLINE void forward(auto get, auto put) const {
    const floats d[] = {get(0), get(1), get(2), get(3), get(4), get(5)};
    put(0, madd(d[2], minus_both_squares, d[0] + d[4]));
    put(5, madd(d[3], minus_both_squares, d[1] + d[5]));
    const floats even_a = madd(d[2], minus_b_squared, d[4]);
    const floats odd_a = madd(d[1], minus_b_squared, d[3]) * a;
    put(1, even_a + odd_a);
    put(2, even_a - odd_a);
    const floats even_b = madd(d[2], minus_a_squared, d[4]);
    const floats odd_b = madd(d[1], minus_a_squared, d[3]) * b;
    put(3, even_b + odd_b);
    put(4, even_b - odd_b);
  }
  NK_INLINE void backward(auto get, auto put) const {
    const floats m[] = {get(0), get(1), get(2), get(3), get(4), get(5)};
    const floats even_a = m[1] + m[2];
    const floats even_b = m[3] + m[4];
    const floats odd_a = (m[1] - m[2]) * a;
    const floats odd_b = (m[3] - m[4]) * b;
    put(0, m[0] + even_a + even_b);
    put(1, odd_a + odd_b);
    put(2, madd(even_a, a_squared, even_b * b_squared));
    put(3, madd(odd_a, a_squared, madd(odd_b, b_squared, m[5])));
  }
};

/// One square, all channels. Point p of channel c goes to to[p * point_stride + c].
template <int Size>
NK_SEPARATE void transform_square(const float* corner, int row_stride, auto channels, float* to, auto point_stride) {
  constexpr int kSide = Size + 2;
  const Winograd<Size> transform;
  floats half_done[kSide * kSide];
  for (int c = 0; c < channels; c += 4) {
    const float* line = corner + c;
#pragma nounroll
    for (floats* row = half_done; row < half_done + kSide * kSide; row += kSide, line += row_stride) {
      transform.forward([&](int k) { return load(line + k * channels); }, [&](int k, floats value) { row[k] = value; });
    }
    float* point = to + c;
#pragma nounroll
    for (const floats* column = half_done; column < half_done + kSide; ++column, point += point_stride) {
      transform.forward([&](int k) { return column[k * kSide]; },
                        [&](int k, floats value) { store(point + k * kSide * point_stride, value); });
    }
  }
}

/// One square, for the columns `column` to `end`. `height` by `width` of its outputs exist.
template <int Size>
NK_SEPARATE void restore_square(const float* from, auto point_stride, const auto& out, int row, int row_stride,
                                int height, int width, int column, int end) {
  constexpr int kSide = Size + 2;
  const Winograd<Size> transform;
  floats half_done[Size * kSide];
  for (; column < end; column += 4, from += 4) {
    const float* point = from;
#pragma nounroll
    for (floats* to = half_done; to < half_done + kSide; ++to, point += point_stride) {
      transform.backward([&](int k) { return load(point + k * kSide * point_stride); },
                         [&](int k, floats value) { to[k * kSide] = value; });
    }
#pragma nounroll
    for (int y = 0; y < height; ++y) {
      const floats* line = half_done + y * kSide;
      floats results[Size][1];
      transform.backward([&](int k) { return line[k]; }, [&](int k, floats value) { results[k][0] = value; });
      out.put_tile(results, row + y * row_stride, 0, width, column, column + lanes_below(out.columns, column));
    }
  }
}

/// For each point, `rows` transformed squares times that point's panel of the weights.
template <class Tile, int Points>
NK_SEPARATE void multiply_points(const float* squares, auto square_stride, auto channels, const float* weights,
                                 float* products, auto product_stride, int rows) {
  constexpr int kVectors = Tile::kColumns / 4;
  for (int point = 0; point < Points; ++point, weights += channels * Tile::kColumns) {
    for (int row = 0; row < rows; row += Tile::kRows) {
      Tile tile;
      tile.add_product(squares + point * square_stride + row * channels, channels, weights, Fixed<Tile::kStep>{},
                       channels);
      float* to = products + point * product_stride + row * Tile::kColumns;
      each_register<Tile::kRows, kVectors>([&](int r, int v) { store(to + (r * kVectors + v) * 4, tile.sums[r][v]); });
    }
  }
}

/// Weights are [panels, points, channels, Tile::kColumns], and the channels a multiple of 4. A tile is a block of
/// squares, a multiple of Tile::kRows, for a block of filters.
template <class Tile, int Size>
NK_INLINE void winograd(const float* image, const float* weights, const auto& out, auto squares, auto y, auto x,
                        auto channels, auto block_squares, auto block_columns, int begin, int end) {
  constexpr int kSide = Size + 2;
  constexpr int kPoints = kSide * kSide;
  // One cache line more than needed, so that the points of a square don't all fall in the same cache set.
  constexpr Fixed<block_squares * channels + 16> kSquareStride;
  constexpr Fixed<block_squares * Tile::kColumns + 16> kProductStride;
  alignas(64) float transformed[kPoints * kSquareStride];
  alignas(64) float products[kPoints * kProductStride];
  float patch[kPoints * channels];
  struct {
    int row, height, width;
  } places[block_squares];

  const int column_blocks = ceil_div(out.columns, block_columns);
  for (int tile = begin; tile < end; ++tile) {
    int block = tile;
    const int first_column = take(block, column_blocks) * block_columns;
    const int count = min(block_squares, squares - block * block_squares);
    // The tile before has left the same squares transformed.
    for (int k = 0; k < round_up(count, Tile::kRows) && (tile == begin || first_column == 0); ++k) {
      int n = block * block_squares + min(k, count - 1);
      const int out_x = take(n, ceil_div(x.out, Size)) * Size;
      const int out_y = take(n, ceil_div(y.out, Size)) * Size;
      places[k] = {(n * y.out + out_y) * x.out + out_x, min(Size, y.out - out_y), min(Size, x.out - out_x)};
      const int top = y.start(out_y);
      const int left = x.start(out_x);
      const float* corner = image + ((n * y.in + top) * x.in + left) * channels;
      const bool inside = top >= 0 && left >= 0 && top + kSide <= y.in && left + kSide <= x.in;
#pragma nounroll
      for (int p = 0; !inside && p < kPoints; ++p) {
        if (y.holds(top + p / kSide) && x.holds(left + p % kSide)) {
          copy_roughly(patch + p * channels, corner + (p / kSide * x.in + p % kSide) * channels, channels);
        } else {
          clear_roughly(patch + p * channels, channels);
        }
      }
      transform_square<Size>(inside ? corner : patch, (inside ? x.in : kSide) * channels, channels,
                             transformed + k * channels, kSquareStride);
    }
    const int end_column = min(first_column + block_columns, out.columns);
    for (int column = first_column; column < end_column; column += Tile::kColumns) {
      multiply_points<Tile, kPoints>(transformed, kSquareStride, channels, weights + column * kPoints * channels,
                                     products, kProductStride, count);
      for (int k = 0; k < count; ++k) {
        restore_square<Size>(products + k * Tile::kColumns, kProductStride, out, places[k].row, x.out, places[k].height,
                             places[k].width, column, min(column + Tile::kColumns, end_column));
      }
    }
  }
}

}  // namespace nk
