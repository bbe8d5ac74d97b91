#pragma once

// Convolution in up to three dimensions, with groups and dilation, in float32 or int16. The windows of a few pixels
// at a time are gathered on the stack, so narrow images fill whole strips.

#include "tile.hpp"
#include "window.hpp"

namespace nk {

/// Writes up to 16 bytes past the window. `image` points at the group's first channel. Each byte of the padding is
/// `filler`.
template <class T, class Z, class Y, class X>
NK_SEPARATE void gather_window(T* to, const T* image, int pixel, Z z, Y y, X x, auto channels, auto group_channels,
                               auto filler) {
  const int left = x.start(take(pixel, x.out));
  const int top = y.start(take(pixel, y.out));
  const int front = z.start(take(pixel, z.out));
  const bool one_run = X::kDilation == 1 && channels == group_channels && left >= 0 && left + X::kKernel <= x.in;
  for (int line = 0; line < Z::kKernel * Y::kKernel; ++line, to += X::kKernel * group_channels) {
    const int at_z = front + line / Y::kKernel * Z::kDilation;
    const int at_y = top + line % Y::kKernel * Y::kDilation;
    const bool inside = z.holds(at_z) && y.holds(at_y);
    const T* from = image + (((pixel * z.in + at_z) * y.in + at_y) * x.in + left) * channels;
    if (inside && one_run) {
      copy_roughly(to, from, X::kKernel * group_channels);
      continue;
    }
    for (int tap = 0; tap < X::kKernel; ++tap) {
      if (inside && x.holds(left + tap * X::kDilation)) {
        copy_roughly(to + tap * group_channels, from + tap * X::kDilation * channels, group_channels);
      } else {
        clear_roughly(to + tap * group_channels, group_channels, filler);
      }
    }
  }
}

/// A tile is one strip of pixels, for a block of one group's filters.
template <class Tile, class T, class Z, class Y, class X>
NK_INLINE void conv_gather(const T* image, const T* weights, const auto& out, auto pixels, Z z, Y y, X x, auto channels,
                           auto groups, auto block_columns, int begin, int end) {
  constexpr Fixed<channels / groups> kGroupChannels;
  constexpr Fixed<Z::kKernel * Y::kKernel * X::kKernel * kGroupChannels> kDepth;
  const int filters = out.columns / groups;
  const auto panels = packed_panels<Tile>(weights, Fixed<ceil_div(kDepth, Tile::kGroup) * Tile::kStep>{});
  T windows[Tile::kRows * kDepth + 8];

  for (int tile = begin; tile < end; ++tile) {
    int group = tile;
    const int row = take(group, ceil_div(pixels, Tile::kRows)) * Tile::kRows;
    const int filter = take(group, ceil_div(filters, block_columns)) * block_columns;
    for (int r = 0; r < Tile::kRows; ++r) {
      gather_window(windows + r * kDepth, image + group * kGroupChannels, min(row + r, pixels - 1), z, y, x, channels,
                    kGroupChannels, Fixed<0>{});
    }
    const int panel = group * ceil_div(filters, Tile::kColumns) + filter / Tile::kColumns;
    multiply_strip<Tile>(windows, kDepth, panels.after(panel * panels.panel), kDepth, out, row, 0,
                         min(Tile::kRows, pixels - row), group * filters + filter,
                         group * filters + min(filter + block_columns, filters));
  }
}

}  // namespace nk
