#pragma once

// Depthwise convolution and pooling in one or two dimensions: windows in which channels don't mix. A block of
// neighbouring pixels is summed in registers, four channels at a time.

#include "arithmetic.hpp"
#include "output.hpp"
#include "window.hpp"

namespace nk {

/// Weights are [taps, channels].
struct Weighted {
  const float* weights;
  static constexpr float kNothing = 0;
  NK_INLINE floats weight(int at) const { return load(weights + at); }
  static NK_INLINE floats add(floats sum, floats x, floats weight) { return madd(x, weight, sum); }
};

template <int How>
struct Pooled {
  static constexpr float kNothing = identity<float>(How);
  NK_INLINE floats weight(int /*at*/) const { return {}; }
  static NK_INLINE floats add(floats sum, floats x, floats /*weight*/) {
    return How == kAdd ? sum + x : at_least(sum, x);
  }
};

/// Adds one row of the window to each pixel's sum. With `Edge`, only columns `from` to `to` of the row exist.
template <bool Edge, class X, int Pixels, class Kind>
NK_INLINE void add_window_row(floats (&sums)[Pixels][1], const float* row, auto channels, Kind kind, int weight_at,
                              int from, int to) {
  const auto exists = [&](int column) {
    return !Edge || static_cast<unsigned>(column - from) < static_cast<unsigned>(to - from);
  };
  if constexpr (X::kKernel <= 7 && X::kDilation == 1) {
    // Neighbouring windows overlap, so load each column once and add it to all that hold it.
    floats weights[X::kKernel];
    each_register<1, X::kKernel>([&](int, int tap) { weights[tap] = kind.weight(weight_at + tap * channels); });
    each_register<1, X::span(Pixels)>([&](int, int column) {
      if (!exists(column)) return;
      const floats x = load(row + column * channels);
      each_register<Pixels, 1>([&](int pixel, int) {
        const int tap = column - pixel * X::kStride;
        if (tap >= 0 && tap < X::kKernel) sums[pixel][0] = Kind::add(sums[pixel][0], x, weights[tap]);
      });
    });
  } else {
    for (int tap = 0; tap < X::kKernel; ++tap) {
      const floats weight = kind.weight(weight_at + tap * channels);
      each_register<Pixels, 1>([&](int pixel, int) {
        const int column = pixel * X::kStride + tap * X::kDilation;
        if (exists(column)) sums[pixel][0] = Kind::add(sums[pixel][0], load(row + column * channels), weight);
      });
    }
  }
}

/// All channels of `Pixels` neighbouring outputs, of which `count` are stored. `corner` is the first pixel of the
/// window's row `first_tap`.
template <bool Edge, int Pixels, class X, class Kind>
NK_SEPARATE void window_block(const float* corner, int row_stride, int first_tap, int end_tap, int from, int to,
                              Kind kind, const auto& out, int row, int count) {
  const auto channels = out.columns;
  for (int channel = 0; channel < channels; channel += 4) {
    floats sums[Pixels][1];
    each_register<Pixels, 1>([&](int pixel, int) { sums[pixel][0] = splat(Kind::kNothing); });
    const float* line = corner + channel;
    for (int tap = first_tap; tap < end_tap; ++tap, line += row_stride) {
      add_window_row<Edge, X>(sums, line, channels, kind, tap * X::kKernel * channels + channel, from, to);
    }
    out.put_tile(sums, row, 0, Edge ? count : Pixels, channel, channel + lanes_below(channels, channel));
  }
}

/// Pixels `first` to `last` of one output row. `line` is the input row that the window's tap `first_tap` reads.
template <int Pixels, class X>
NK_INLINE void window_row(const float* line, int row_stride, int first_tap, int end_tap, X x, auto kind,
                          const auto& out, int out_row, int first, int last) {
  for (int out_x = first; out_x < last; out_x += Pixels) {
    const int left = x.start(out_x);
    const int from = max(-left, 0);
    const int to = max(x.in - left, from);
    const float* corner = line + left * out.columns;
    // In a narrow image nearly every block is at an edge, and one version of the code will do.
    if (x.out > 3 * Pixels && from == 0 && to >= X::span(Pixels) && out_x + Pixels <= last) {
      window_block<false, Pixels, X>(corner, row_stride, first_tap, end_tap, from, to, kind, out, out_row + out_x,
                                     Pixels);
    } else {
      window_block<true, Pixels, X>(corner, row_stride, first_tap, end_tap, from, to, kind, out, out_row + out_x,
                                    min(Pixels, last - out_x));
    }
  }
}

/// A tile is a piece of one output row.
template <int Pixels, class Y, class X>
NK_INLINE void channelwise(const float* image, auto kind, const auto& out, Y y, X x, auto block_pixels, int begin,
                           int end) {
  const int line = x.in * out.columns;
  for (int tile = begin; tile < end; ++tile) {
    int n = tile;
    const int first = take(n, ceil_div(x.out, block_pixels)) * block_pixels;
    const int out_y = take(n, y.out);
    const int top = y.start(out_y);
    const int first_tap = y.first_tap(top);
    window_row<Pixels>(image + (n * y.in + top + first_tap * Y::kDilation) * line, Y::kDilation * line, first_tap,
                       y.end_tap(top), x, kind, out, (n * y.out + out_y) * x.out, first,
                       min(first + block_pixels, x.out));
  }
}

}  // namespace nk
