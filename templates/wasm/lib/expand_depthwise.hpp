#pragma once

// A pointwise convolution and the depthwise one after it, a band of rows at a time, so that the wide tensor between
// them never leaves the cache.

#include "channelwise.hpp"
#include "tile.hpp"

namespace nk {

/// `expanded` holds the input rows of one band. A tile is a band of `band` output rows.
template <class Tile, int Pixels, class Y, class X>
NK_INLINE void expand_depthwise(const float* image, const float* pointwise, const float* depthwise,
                                const auto& expanded, const auto& out, Y y, X x, auto channels, auto band, int begin,
                                int end) {
  const auto panels = packed_panels<Tile>(pointwise, Fixed<channels * Tile::kColumns>{});
  const int line = x.in * out.columns;
  for (int tile = begin; tile < end; ++tile) {
    int n = tile;
    const int first_y = take(n, ceil_div(y.out, band)) * band;
    const int top = y.start(first_y);

    // The band before has left the rows that both need at its end.
    const int kept = tile > begin && first_y > 0 ? max(Y::kKernel - Y::kStride, 0) : 0;
    copy_bytes(expanded.data, expanded.data + band * Y::kStride * line, kept * line * sizeof(float));
    const int first_pixel = max(top + kept, 0) * x.in;
    const int end_pixel = min(top + Y::span(band), y.in) * x.in;
    multiply_rows<Tile>(image + n * y.in * x.in * channels, channels, times(y.in, x.in), panels, channels, expanded,
                        -top * x.in, first_pixel, end_pixel, 0, out.columns);

    for (int out_y = first_y; out_y < min(first_y + band, y.out); ++out_y) {
      const int start = y.start(out_y);
      const int first_tap = y.first_tap(start);
      window_row<Pixels>(expanded.data + (start - top + first_tap) * line, line, first_tap, y.end_tap(start), x,
                         Weighted{depthwise}, out, (n * y.out + out_y) * x.out, 0, x.out);
    }
  }
}

}  // namespace nk
