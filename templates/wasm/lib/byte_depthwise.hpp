#pragma once

// Depthwise convolution of 8-bit values in two dimensions. Four rows of the image are interleaved, so that a lane holds
// a channel's four values down one column of the window, which is what a dot product sums.

#include "byte_tile.hpp"
#include "output.hpp"
#include "window.hpp"

namespace nk {

/// Interleaves `count` channels of `pixels` pixels of up to four rows, into lines of kChunk lanes.
template <int Rows>
NK_INLINE void interleave_rows(ints* to, const char* const (&starts)[4], const int (&steps)[4], int pixels, int count,
                               v128_t flips) {
  for (int pixel = 0; pixel < pixels; ++pixel, to += kChunk / 4) {
    for (int k = 0; k < count; k += 16) {
      const auto row = [&](int r) {
        return wasm_v128_load(starts[min(r, Rows - 1)] + pixel * steps[min(r, Rows - 1)] + k) ^ flips;
      };
      const auto low = [](v128_t a, v128_t b) {
        return wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      };
      const auto high = [](v128_t a, v128_t b) {
        return wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
      };
      const v128_t pairs[2][2] = {{low(row(0), row(1)), low(row(2), row(3))},
                                  {high(row(0), row(1)), high(row(2), row(3))}};
      each_register<2, 1>([&](int half, int) {
        // Without this, the compiler merges both shuffles into one that x86 has no instruction for.
        v128_t upper = pairs[half][0], lower = pairs[half][1];
        asm("" : "+r"(upper), "+r"(lower));
        to[k / 4 + 2 * half] = wasm_i16x8_shuffle(upper, lower, 0, 8, 1, 9, 2, 10, 3, 11);
        to[k / 4 + 2 * half + 1] = wasm_i16x8_shuffle(upper, lower, 4, 12, 5, 13, 6, 14, 7, 15);
      });
    }
  }
}

inline int32_t even_bytes = 0x00ff00ff;

/// `Groups` planes of `Span` interleaved pixels, times weights that are [groups, taps along x, `stride` channels].
template <Way W, int Groups, int Span, class X>
NK_SEPARATE void sum_windows(const ints* image, const int32_t* weights, int stride, const int32_t* weight_sums,
                             int zero_point, int pixels, int count, ints* results) {
  const v128_t helper = W == Way::Wide ? wasm_v128_load32_splat(&even_bytes) : wasm_v128_load(pair_factors);
  for (int k = 0; k < count; k += 4, ++image, ++results) {
    // The Wide way multiplies the even and the odd bytes apart.
    v128_t taps[Groups][X::kKernel][2];
    each_register<Groups, X::kKernel>([&](int group, int tap) {
      const v128_t quads = wasm_v128_load(weights + (group * X::kKernel + tap) * stride + k);
      taps[group][tap][0] = W == Way::Wide ? wasm_i16x8_shr(wasm_i16x8_shl(quads, 8), 8) : quads;
      taps[group][tap][1] = wasm_i16x8_shr(quads, 8);
    });
    const ints start = load(weight_sums + k) * -zero_point;
    for (int first = 0; first < pixels; first += 4) {
      ints sums[4] = {start, start, start, start};
      each_register<Groups, X::span(4)>([&](int group, int column) {
        const v128_t quads = image[(group * Span + first * X::kStride + column) * kChunk / 4];
        each_register<4, 1>([&](int pixel, int) {
          const int offset = column - pixel * X::kStride;
          if (offset < 0 || offset % X::kDilation != 0 || offset / X::kDilation >= X::kKernel) return;
          const v128_t* tap = taps[group][offset / X::kDilation];
          if constexpr (W == Way::Wide) {
            sums[pixel] += ints(wasm_i32x4_dot_i16x8(quads & helper, tap[0]));
            sums[pixel] += ints(wasm_i32x4_dot_i16x8(wasm_u16x8_shr(quads, 8), tap[1]));
          } else {
            sums[pixel] = add_quads<W>(sums[pixel], tap[0], quads, helper);
          }
        });
      });
      each_register<4, 1>([&](int pixel, int) { results[(first + pixel) * kChunk / 4] = sums[pixel]; });
    }
  }
}

/// `count` channels of the `span` pixels from `left` on, in the rows of the window that starts at `top`.
template <int Span, class T, class Y, class X>
NK_SEPARATE void pack_windows(ints* to, const T* image, Y y, X x, auto channels, int top, int left, int span, int count,
                              int zero_point, int flip) {
  alignas(16) char padding[kChunk];
  clear_roughly(padding, kChunk, zero_point);
  const v128_t flips = wasm_u8x16_splat(flip);
  const v128_t outside = wasm_u8x16_splat(zero_point) ^ flips;
  const int from = min(max(-left, 0), span);
  const int until = max(min(x.in - left, span), from);
  each_register<ceil_div(Y::kKernel, 4), 1>([&](int group, int) {
    const char* starts[4];
    int steps[4];
    each_register<4, 1>([&](int r, int) {
      const int row = top + (4 * group + r) * Y::kDilation;
      starts[r] = y.holds(row) ? reinterpret_cast<const char*>(image) + (row * x.in + left + from) * channels : padding;
      steps[r] = y.holds(row) ? +channels : 0;
    });
    ints* plane = to + group * Span * kChunk / 4;
    for (int k = 0; k < from * kChunk / 4; ++k) plane[k] = outside;
    interleave_rows<min(Y::kKernel, 4)>(plane + from * kChunk / 4, starts, steps, until - from, count, flips);
    for (int k = until * kChunk / 4; k < span * kChunk / 4; ++k) plane[k] = outside;
  });
}

/// A tile is `Pixels` outputs of one row, a multiple of 4. The weights' channels are padded to a multiple of 4.
template <int Pixels, bool Small, class T, class Y, class X>
NK_INLINE void byte_depthwise(const T* image, int zero_point, const int32_t* weights, const int32_t* weight_sums,
                              const auto& out, Y y, X x, int begin, int end) {
  constexpr int kGroups = ceil_div(Y::kKernel, 4);
  constexpr int kSpan = X::span(Pixels);
  constexpr int kBias = __is_same(T, uint8_t) ? 0 : 128;
  const ByteDot dot = byte_dot(Small);
  const auto channels = out.columns;
  ints windows[kGroups * kSpan * kChunk / 4];
  ints sums[Pixels * kChunk / 4];
  for (int tile = begin; tile < end; ++tile) {
    int n = tile;
    const int first = take(n, ceil_div(x.out, Pixels)) * Pixels;
    const int out_y = take(n, y.out);
    const int pixels = min(Pixels, x.out - first);
    for (int channel = 0; channel < channels; channel += kChunk) {
      const int count = min(kChunk, channels - channel);
      pack_windows<kSpan>(windows, image + n * y.in * x.in * channels + channel, y, x, channels, y.start(out_y),
                          x.start(first), X::span(pixels), count, zero_point, dot.flip ^ kBias);
      in_way<Small>(dot.way, [&](auto way) {
        sum_windows<way.kWay, kGroups, kSpan, X>(windows, weights + channel, round_up(channels, 4),
                                                 weight_sums + channel, zero_point + kBias - dot.flip, pixels, count,
                                                 sums);
      });
      out.put_block(sums, kChunk / 4, (n * y.out + out_y) * x.out + first, 0, pixels, channel, channel + count);
    }
  }
}

}  // namespace nk
