#pragma once

#include <functional>

#include "backends/wasm/tiles.hpp"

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

bool is_depthwise(const Node& conv);

/// A Conv that isn't depthwise.
struct DenseConv {
  DenseConv(const Node& conv, bool is_shared);

  const Node& node;
  bool shared;  ///< Whether other nodes read its weights.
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
  double added_bytes = 0;  ///< By which its weights grow in memory.
};

}  // namespace netkiln::wasm
