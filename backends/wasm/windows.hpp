#pragma once

#include "backends/wasm/lower.hpp"

// What the choices among convolution kernels are made from.

namespace netkiln::wasm {

/// One spatial axis, as in templates/wasm/lib/window.hpp.
struct Axis {
  Dim in = 1, out = 1, pad = 0;
  int64_t kernel = 1, stride = 1, dilation = 1;

  bool is_identity() const { return kernel == 1 && pad == 0 && in == out && (stride == 1 || in == 1); }
  Sizes sizes(const std::string& name) const {
    return {{name + "_in", in},         {name + "_out", out},       {name + "_pad", pad},
            {name + "_kernel", kernel}, {name + "_stride", stride}, {name + "_dilation", dilation}};
  }
};

/// The window's axes, without those of size 1, and filled up to three in front.
struct Geometry {
  Axis z, y, x;
  size_t rank = 0;  ///< Of the axes that count. More than 3 has no kernel.
  bool pointwise = true;
};

/// Of a Conv or Pool.
Geometry geometry_of(const Node& node);

/// A Conv that isn't depthwise.
struct DenseConv {
  explicit DenseConv(const Node& conv);

  const Node& node;
  Geometry g;
  Value x;
  int64_t groups, channels, filters, depth;  ///< The last three are of one group.
  /// For estimates. An open width or height is taken to be moderate, and an open batch to be 1.
  double images, height, width, pixels;

  /// The weights as [groups, panels, ...].
  Value packed(Builder& b, const TileShape& tile) const;
};

/// A way to do a dense convolution, and what it would cost.
struct Candidate {
  double cycles;
  std::function<Values(Builder&)> emit;
};

/// One for each size of patch that suits the convolution.
std::vector<Candidate> winograd_candidates(const DenseConv& conv);

}  // namespace netkiln::wasm
