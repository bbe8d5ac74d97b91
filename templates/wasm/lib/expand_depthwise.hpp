#pragma once

// A pointwise convolution and the depthwise one after it, a band of rows at a time, so that the wide tensor between
// them never leaves the cache.

#include "channelwise.hpp"
#include "tile.hpp"

namespace nk {

/// A tile is `band` output rows of `strip` pixels. `expanded` holds the input rows of one, each of `width` pixels.
template <class Tile, int Pixels, class Y, class X>
NK_INLINE void expand_depthwise(const float* image, const float* pointwise, const float* depthwise,
                                const auto& expanded, const auto& out, Y y, X x, auto channels, auto band, auto strip,
                                auto width, int begin, int end) {
  const auto panels = packed_panels<Tile>(pointwise, Fixed<channels * Tile::kColumns>{});
  const int line = width * out.columns;
  const bool has_whole_rows = x.in == width && x.out <= strip;
  for (int tile = begin; tile < end; ++tile) {
    int n = tile;
    const int first_y = take(n, ceil_div(y.out, band)) * band;
    const int first_x = take(n, ceil_div(x.out, strip)) * strip;
    const int top = y.start(first_y);
    const int left = has_whole_rows ? 0 : max(x.start(first_x), 0);
    const int right = has_whole_rows ? +x.in : min(x.start(first_x) + X::span(strip), x.in);

    // The band before has left the rows that both need at its end.
    const int kept = tile > begin && first_y > 0 ? max(Y::kKernel - Y::kStride, 0) : 0;
    __builtin_memmove(expanded.data, expanded.data + band * Y::kStride * line, kept * line * sizeof(float));
    const int end_row = min(top + Y::span(band), y.in);
    for (int row = max(top + kept, 0); row < end_row; ++row) {
      const int first_pixel = row * x.in + left;
      const int offset = (row - top) * width - first_pixel;
      // Whole rows lie end to end, and are multiplied as one matrix.
      if (has_whole_rows) row = end_row - 1;
      multiply_rows<Tile>(image + n * y.in * x.in * channels, channels, times(y.in, x.in), panels, channels, expanded,
                          offset, first_pixel, row * x.in + right, 0, out.columns);
    }

    for (int out_y = first_y; out_y < min(first_y + band, y.out); ++out_y) {
      const int start = y.start(out_y);
      const int first_tap = y.first_tap(start);
      window_row<Pixels>(expanded.data + (start - top + first_tap) * line - left * out.columns, line, first_tap,
                         y.end_tap(start), x, Weighted{depthwise}, out, (n * y.out + out_y) * x.out, first_x,
                         min(first_x + strip, x.out));
    }
  }
}

}  // namespace nk
