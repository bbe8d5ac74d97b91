#include <algorithm>
#include <cmath>

#include "backends/wasm/windows.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

double estimate(const Dim& size, double if_open) {
  return size.is_constant() ? static_cast<double>(size.value()) : if_open;
}

Candidate gathered(const DenseConv& conv) {
  const int64_t element = bytes_of(conv.x->type);
  const Dim pixels = product(conv.node.output()->shape, 0, conv.x->rank() - 1);
  const TileShape tile = choose_tile(conv.x->type, pixels, conv.filters, conv.depth);
  const int64_t columns = block_columns(tile, conv.filters, conv.depth * element);
  const int64_t gathering = conv.depth / 3 + 6 * conv.g.y.kernel + 20;
  const auto per_window = static_cast<double>(whole_blocks(conv.filters, columns) * gathering);
  const auto emit = [=](Builder& b) {
    const Sizes sizes{{"pixels", pixels},
                      {"channels", conv.channels * conv.groups},
                      {"groups", conv.groups},
                      {"block_columns", columns},
                      {"scratch", tile.rows * conv.depth * element},
                      {"tiles", ceil_div(pixels, tile.rows) * whole_blocks(conv.filters, columns) * conv.groups}};
    return call(b, conv.node, "conv_gather", {conv.x, conv.packed(b, tile)},
                joined({tile.sizes(), conv.g.z.sizes("z"), conv.g.y.sizes("y"), conv.g.x.sizes("x"), sizes}));
  };
  return {tile.cycles(std::llround(conv.pixels), conv.filters, conv.depth) + conv.pixels * per_window, emit};
}

Candidate direct(const DenseConv& conv) {
  const Geometry& g = conv.g;
  const TileShape tile = choose_tile(DType::Float32, g.x.out, conv.filters, g.x.kernel * conv.channels);
  const int64_t columns = block_columns(tile, conv.filters, conv.depth * 4);
  const int64_t column_blocks = whole_blocks(conv.filters, columns);
  const int64_t patch = g.y.kernel * ((tile.rows - 1) * g.x.stride + g.x.kernel) * conv.channels;
  const double edges = 0.6 * static_cast<double>(column_blocks * patch);
  const double row =
      tile.cycles(std::llround(conv.width), conv.filters, conv.depth + g.y.kernel * tile.group) + edges + 30;
  const auto emit = [=](Builder& b) {
    const int64_t block = tile.rows * 32;
    const Sizes sizes{
        {"batch", conv.x->shape[0]}, {"channels", conv.channels},
        {"block_pixels", block},     {"block_columns", columns},
        {"scratch", patch * 4},      {"tiles", conv.x->shape[0] * g.y.out * ceil_div(g.x.out, block) * column_blocks}};
    return call(b, conv.node, "conv_direct", {conv.x, conv.packed(b, tile)},
                joined({tile.sizes(), g.y.sizes("y"), g.x.sizes("x"), sizes}));
  };
  return {conv.images * conv.height * row, emit};
}

}  // namespace

DenseConv::DenseConv(const Node& conv)
    : node(conv),
      g(geometry_of(conv)),
      x(conv.operands[0]),
      groups(conv.as<Conv>()->groups),
      channels(x->shape.back().value() / groups),
      filters(conv.output()->shape.back().value() / groups),
      depth(g.z.kernel * g.y.kernel * g.x.kernel * channels),
      images(estimate(x->shape[0], 1)),
      height(estimate(g.y.out, 40)),
      width(estimate(g.x.out, 40)),
      pixels(images * estimate(g.z.out, 40) * height * width) {}

Value DenseConv::packed(Builder& b, const TileShape& tile) const {
  return pack_panels(b, move_axis(b, b.reshape(node.operands[1], {depth, groups, filters}), 1, 0), tile);
}

Values lower_dense_conv(Builder& b, const Node& node) {
  const DenseConv conv(node);
  std::vector<Candidate> candidates{gathered(conv)};
  if (conv.x->type == DType::Float32 && conv.groups == 1 && conv.g.rank <= 2 && conv.g.x.dilation == 1) {
    candidates = joined({candidates, {direct(conv)}, winograd_candidates(conv)});
  }
  return std::ranges::min(candidates, {}, &Candidate::cycles).emit(b);
}

}  // namespace netkiln::wasm
