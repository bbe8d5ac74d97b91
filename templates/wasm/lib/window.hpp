#pragma once

#include "vector.hpp"

namespace nk {

/// One spatial axis of a convolution or a pooling.
template <class In, class Out, class Pad, int Kernel, int Stride, int Dilation>
struct Axis {
  [[no_unique_address]] In in;
  [[no_unique_address]] Out out;
  [[no_unique_address]] Pad pad;
  static constexpr int kKernel = Kernel;
  static constexpr int kStride = Stride;
  static constexpr int kDilation = Dilation;

  /// The input positions that `count` neighbouring outputs span.
  static constexpr int span(int count) { return (count - 1) * Stride + (Kernel - 1) * Dilation + 1; }
  /// Where the window of an output position starts, perhaps in the padding.
  NK_INLINE int start(int position) const { return position * Stride - pad; }
  NK_INLINE bool holds(int position) const { return static_cast<unsigned>(position) < static_cast<unsigned>(+in); }
  /// The taps of a window that lie inside the input.
  NK_INLINE int first_tap(int from) const { return from < 0 ? ceil_div(-from, Dilation) : 0; }
  NK_INLINE int end_tap(int from) const { return min(Kernel, ceil_div(max(in - from, 0), Dilation)); }
};

template <class In, class Out, class Pad, int Kernel, int Stride, int Dilation>
NK_INLINE auto axis(In in, Out out, Pad pad, Fixed<Kernel>, Fixed<Stride>, Fixed<Dilation>) {
  return Axis<In, Out, Pad, Kernel, Stride, Dilation>{in, out, pad};
}

}  // namespace nk
