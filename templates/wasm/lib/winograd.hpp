#pragma once

// Convolution with stride 1 by Winograd's method: overlapping patches of the image are transformed, multiplied with
// the transformed weights point by point, and transformed back. A 3x3 kernel on 6x6 patches, F(4x4), takes 36
// multiplications for 16 outputs in place of 144.

#include "tile.hpp"
#include "window.hpp"
#include "winograd_line.hpp"

namespace nk {

/// At load, once for each axis: [outer, taps, inner] to [outer, side, inner]. A tile is one position along `outer`.
template <int Side, int Taps>
NK_SEPARATE void transform_weights(const float* weights, const float* factors, float* result, int inner, int tile) {
  for (int k = 0; k < inner; k += 4) {
    floats taps[Taps];
    each_register<1, Taps>([&](int, int tap) { taps[tap] = load(weights + (tile * Taps + tap) * inner + k); });
    each_register<Side, 1>([&](int point, int) {
      floats sum{};
      each_register<1, Taps>([&](int, int tap) { sum = madd(taps[tap], splat(factors[point * Taps + tap]), sum); });
      store(result + (tile * Side + point) * inner + k, sum);
    });
  }
}

/// One patch, all channels. Point p of channel c goes to to[p * point_stride + c].
template <class Down, class Across>
NK_SEPARATE void transform_patch(const float* corner, int row_stride, auto channels, float* to, auto point_stride) {
  constexpr int kWidth = Across::kSide;
  floats half_done[Down::kSide * kWidth];
  for (int c = 0; c < channels; c += 4) {
    const float* line = corner + c;
    for (floats* row = half_done; row < half_done + Down::kSide * kWidth; row += kWidth, line += row_stride) {
      Across::forward([&](int k) { return load(line + k * channels); }, [&](int k, floats value) { row[k] = value; });
    }
    float* point = to + c;
    for (const floats* column = half_done; column < half_done + kWidth; ++column, point += point_stride) {
      Down::forward([&](int k) { return column[k * kWidth]; },
                    [&](int k, floats value) { store(point + k * kWidth * point_stride, value); });
    }
  }
}

/// Where a patch's outputs go, and how many of them exist.
struct PatchPlace {
  int row, height, width;
};

/// One patch, for the columns `column` to `end`.
template <class Down, class Across>
NK_SEPARATE void restore_patch(const float* from, auto point_stride, const auto& out, PatchPlace place,
                               auto image_width, int column, int end) {
  constexpr int kWidth = Across::kSide;
  floats half_done[Down::kOutputs * kWidth];
  for (; column < end; column += 4, from += 4) {
    const float* point = from;
    for (floats* to = half_done; to < half_done + kWidth; ++to, point += point_stride) {
      Down::backward([&](int k) { return load(point + k * kWidth * point_stride); },
                     [&](int k, floats value) { to[k * kWidth] = value; });
    }
    for (int y = 0; y < place.height; ++y) {
      const floats* line = half_done + y * kWidth;
      floats results[Across::kOutputs][1];
      Across::backward([&](int k) { return line[k]; }, [&](int k, floats value) { results[k][0] = value; });
      out.put_tile(results, place.row + y * image_width, 0, place.width, column,
                   column + lanes_below(out.columns, column));
    }
  }
}

/// For each point, `rows` transformed patches times that point's panel of the weights.
template <class Tile, int Points>
NK_SEPARATE void multiply_points(const float* patches, auto patch_stride, auto channels, const float* weights,
                                 float* products, auto product_stride, int rows) {
  constexpr int kVectors = Tile::kColumns / 4;
  for (int point = 0; point < Points; ++point, weights += channels * Tile::kColumns) {
    for (int row = 0; row < rows; row += Tile::kRows) {
      Tile tile;
      tile.add_product(patches + point * patch_stride + row * channels, channels, weights, Fixed<Tile::kStep>{},
                       channels);
      float* to = products + point * product_stride + row * Tile::kColumns;
      each_register<Tile::kRows, kVectors>([&](int r, int v) { store(to + (r * kVectors + v) * 4, tile.sums[r][v]); });
    }
  }
}

/// Weights are [panels, points, channels, Tile::kColumns], and the channels a multiple of 4. A tile is a block of
/// patches, a multiple of Tile::kRows, for a block of filters.
template <class Tile, int Height, int Width, class Y, class X>
NK_INLINE void winograd(const float* image, const float* weights, const auto& out, auto patches, Y y, X x,
                        auto channels, auto block_patches, auto block_columns, int begin, int end) {
  using Down = WinogradLine<Height, Height - Y::kKernel + 1>;
  using Across = WinogradLine<Width, Width - X::kKernel + 1>;
  constexpr int kPoints = Height * Width;
  // One cache line more than needed, so that the points of a patch don't all fall in the same cache set.
  constexpr Fixed<block_patches * channels + 16> kPatchStride;
  constexpr Fixed<block_patches * Tile::kColumns + 16> kProductStride;
  alignas(64) float transformed[kPoints * kPatchStride];
  alignas(64) float products[kPoints * kProductStride];
  float padded[kPoints * channels];
  PatchPlace places[block_patches];

  const auto transform = [&](int patch, int k) {
    const int out_x = take(patch, ceil_div(x.out, Across::kOutputs)) * Across::kOutputs;
    const int out_y = take(patch, ceil_div(y.out, Down::kOutputs)) * Down::kOutputs;
    places[k] = {(patch * y.out + out_y) * x.out + out_x, min(Down::kOutputs, y.out - out_y),
                 min(Across::kOutputs, x.out - out_x)};
    const int top = y.start(out_y);
    const int left = x.start(out_x);
    const float* corner = image + ((patch * y.in + top) * x.in + left) * channels;
    const bool inside = top >= 0 && left >= 0 && top + Height <= y.in && left + Width <= x.in;
    for (int p = 0; !inside && p < kPoints; ++p) {
      if (y.holds(top + p / Width) && x.holds(left + p % Width)) {
        copy_roughly(padded + p * channels, corner + (p / Width * x.in + p % Width) * channels, channels);
      } else {
        clear_roughly(padded + p * channels, channels);
      }
    }
    transform_patch<Down, Across>(inside ? corner : padded, (inside ? x.in : Width) * channels, channels,
                                  transformed + k * channels, kPatchStride);
  };

  for (int tile = begin; tile < end; ++tile) {
    int block = tile;
    const int first_column = take(block, ceil_div(out.columns, block_columns)) * block_columns;
    const int count = min(block_patches, patches - block * block_patches);
    if (tile == begin || first_column == 0) {  // Otherwise the tile before has left the same patches transformed.
      for (int k = 0; k < round_up(count, Tile::kRows); ++k) transform(block * block_patches + min(k, count - 1), k);
    }
    const int end_column = min(first_column + block_columns, out.columns);
    for (int column = first_column; column < end_column; column += Tile::kColumns) {
      multiply_points<Tile, kPoints>(transformed, kPatchStride, channels, weights + column * kPoints * channels,
                                     products, kProductStride, count);
      for (int k = 0; k < count; ++k) {
        restore_patch<Down, Across>(products + k * Tile::kColumns, kProductStride, out, places[k], x.out, column,
                                    min(column + Tile::kColumns, end_column));
      }
    }
  }
}

}  // namespace nk
