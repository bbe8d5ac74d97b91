#pragma once

// Direct convolution in one or two dimensions, read straight from the image.
//
// With channels last, one row of a window is a single run of kernel width times channels, so the product's depth is
// a few long runs. That also makes this the first-layer kernel: 1 to 4 channels lose nothing to padding.

#include "tile.hpp"
#include "window.hpp"

namespace nk {

/// Tile::kRows neighbouring pixels, over `runs` rows of the window.
template <class Tile>
NK_SEPARATE void convolve_strip(const float* a, auto pixel_stride, int run_stride, int runs, auto run_length, auto b,
                                const auto& out, int row, int count, int column, int end) {
  for (const float* panel = b.data; column < end; column += Tile::kColumns, panel += b.panel) {
    Tile tile;
    for (int run = 0; run < runs; ++run) {
      tile.add_product(a + run * run_stride, pixel_stride, panel + run * run_length * Tile::kColumns, b.stride,
                       run_length);
    }
    tile.put(out, row, 0, count, column, end);
  }
}

/// One group, no dilation along x. A tile is a piece of one output row, for a block of filters.
template <class Tile, class Y, class X>
NK_INLINE void conv_direct(const float* image, const float* weights, const auto& out, auto batch, Y y, X x,
                           auto channels, auto block_pixels, auto block_columns, int begin, int end) {
  constexpr auto kRun = times(Fixed<X::kKernel>{}, channels);
  constexpr int kSpan = X::span(Tile::kRows);
  const auto panels = packed_panels<Tile>(weights, Fixed<Y::kKernel * kRun * Tile::kColumns>{});
  float patch[Y::kKernel * kSpan * channels + 4];  // For strips that reach into the padding.

  for (int tile = begin; tile < end; ++tile) {
    int rest = tile;
    const int first_pixel = take(rest, ceil_div(x.out, block_pixels)) * block_pixels;
    const int out_y = take(rest, y.out);
    const int n = take(rest, batch);
    const int column = rest * block_columns;
    const int top = y.start(out_y);
    const int first_run = y.first_tap(top);
    const int runs = y.end_tap(top) - first_run;
    const float* rows = image + (n * y.in + top + first_run * Y::kDilation) * x.in * channels;
    const int row_stride = Y::kDilation * x.in * channels;
    const auto b = panels.after(column / Tile::kColumns * panels.panel + first_run * kRun * Tile::kColumns);

    for (int out_x = first_pixel; out_x < min(first_pixel + block_pixels, x.out); out_x += Tile::kRows) {
      const int left = x.start(out_x);
      const bool inside = left >= 0 && left + kSpan <= x.in;
      const int from = min(max(-left, 0), kSpan) * channels;
      const int to = max(min(x.in - left, kSpan) * channels, from);
      for (int run = 0; !inside && run < runs; ++run) {
        float* line = patch + run * kSpan * channels;
        clear_roughly(line, from);
        copy_roughly(line + from, rows + run * row_stride + left * channels + from, to - from);
        clear_roughly(line + to, kSpan * channels - to);
      }
      convolve_strip<Tile>(inside ? rows + left * channels : patch, Fixed<X::kStride * channels>{},
                           inside ? row_stride : kSpan * channels, runs, kRun, b, out,
                           (n * y.out + out_y) * x.out + out_x, min(Tile::kRows, x.out - out_x), column,
                           min(column + block_columns, out.columns));
    }
  }
}

}  // namespace nk
