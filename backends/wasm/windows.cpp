#include "backends/wasm/windows.hpp"

#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

double estimate(const Dim& size, double if_open) {
  return size.is_constant() ? static_cast<double>(size.value()) : if_open;
}

/// An open length is taken to be moderate, and what is upsampled from one to be as many times longer.
double estimate_of_length(const Dim& length) {
  constexpr int64_t kModerate = 40;
  const Dim example = length.substituted([](const Dim&) { return Dim(kModerate); });
  return estimate(length, std::clamp<int64_t>(example.is_constant() ? example.value() : 0, kModerate, 1 << 14));
}

}  // namespace

Geometry geometry_of(const Node& node) {
  const Window& window = node.as<Conv>() != nullptr ? node.as<Conv>()->window : node.as<Pool>()->window;
  Geometry geometry;
  for (size_t k = 0; k < window.rank(); ++k) {
    const Axis axis{node.operands[0]->shape[k + 1],
                    node.output()->shape[k + 1],
                    window.pads[k],
                    window.kernel[k],
                    window.strides[k],
                    window.dilations[k]};
    if (axis.is_identity() && axis.in == 1) continue;
    geometry = {geometry.y, geometry.x, axis, geometry.rank + 1, geometry.pointwise && axis.is_identity()};
  }
  return geometry;
}

bool is_depthwise(const Node& conv) {
  const Value w = conv.operands[1];
  return conv.as<Conv>()->groups > 1 && w->shape[w->rank() - 2] == 1;
}

DenseConv::DenseConv(const Node& conv, bool is_shared)
    : node(conv),
      shared(is_shared),
      g(geometry_of(conv)),
      x(conv.operands[0]),
      groups(conv.as<Conv>()->groups),
      channels(x->shape.back().value() / groups),
      filters(conv.output()->shape.back().value() / groups),
      depth(g.z.kernel * g.y.kernel * g.x.kernel * channels),
      images(estimate(x->shape[0], 1)),
      height(estimate(g.y.out, 40)),
      width(estimate_of_length(g.x.out)),
      pixels(images * estimate(g.z.out, 40) * height * width) {}

Value DenseConv::packed(Builder& b, const TileShape& tile) const {
  return pack_panels(b, move_axis(b, b.reshape(node.operands[1], {depth, groups, filters}), 1, 0), tile);
}

}  // namespace netkiln::wasm
