#include "backends/wasm/lower_dense_conv.hpp"

#include <algorithm>
#include <cmath>

#include "backends/wasm/lower_winograd.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

Candidate gathered(const DenseConv& conv) {
  const int64_t element = bytes_of(conv.x->type);
  const Dim pixels = product(conv.node.output()->shape, 0, conv.x->rank() - 1);
  const TileShape tile = choose_tile(conv.x->type, pixels, conv.filters, conv.depth, conv.shared);
  const int64_t columns = block_columns(tile, conv.filters, conv.depth * element);
  const int64_t gathering = conv.depth / 3 + 6 * conv.g.y.kernel + 20;
  const auto per_window = static_cast<double>(whole_blocks(conv.filters, columns) * gathering);
  const auto emit = [=](Builder& b) {
    const Sizes sizes{{"pixels", pixels},
                      {"channels", conv.channels * conv.groups},
                      {"groups", conv.groups},
                      {"block_columns", columns}};
    return add_call(
        b, conv.node, {conv.x, conv.packed(b, tile)},
        {.kernel = "conv_gather",
         .sizes = joined({tile.sizes(), conv.g.z.sizes("z"), conv.g.y.sizes("y"), conv.g.x.sizes("x"), sizes}),
         .tiles = ceil_div(pixels, tile.rows) * whole_blocks(conv.filters, columns) * conv.groups,
         .scratch_bytes = tile.rows * conv.depth * element});
  };
  return {tile.cycles(std::llround(conv.pixels), conv.filters, conv.depth) + conv.pixels * per_window, emit};
}

Candidate direct(const DenseConv& conv) {
  const Geometry& g = conv.g;
  const TileShape tile = choose_tile(DType::Float32, g.x.out, conv.filters, g.x.kernel * conv.channels, conv.shared);
  const int64_t columns = block_columns(tile, conv.filters, conv.depth * 4);
  const int64_t column_blocks = whole_blocks(conv.filters, columns);
  const int64_t patch = g.y.kernel * ((tile.rows - 1) * g.x.stride + g.x.kernel) * conv.channels;
  const double edges = 0.6 * static_cast<double>(column_blocks * patch);
  const double row =
      tile.cycles(std::llround(conv.width), conv.filters, conv.depth + g.y.kernel * tile.group) + edges + 30;
  const auto emit = [=](Builder& b) {
    const int64_t block = tile.rows * 32;
    const Sizes sizes{
        {"batch", conv.x->shape[0]}, {"channels", conv.channels}, {"block_pixels", block}, {"block_columns", columns}};
    return add_call(b, conv.node, {conv.x, conv.packed(b, tile)},
                    {.kernel = "conv_direct",
                     .sizes = joined({tile.sizes(), g.y.sizes("y"), g.x.sizes("x"), sizes}),
                     .tiles = conv.x->shape[0] * g.y.out * ceil_div(g.x.out, block) * column_blocks,
                     .scratch_bytes = patch * 4});
  };
  return {conv.images * conv.height * row, emit};
}

std::vector<Candidate> candidates_for(const DenseConv& conv) {
  if (conv.x->type != DType::Float32 || conv.groups != 1 || conv.g.rank > 2 || conv.g.x.dilation != 1)
    return {gathered(conv)};
  return joined({{gathered(conv), direct(conv)}, winograd_candidates(conv)});
}

const Candidate& cheapest(const std::vector<Candidate>& candidates, double byte_price) {
  return *std::ranges::min_element(candidates, {},
                                   [&](const Candidate& one) { return one.cycles + byte_price * one.added_bytes; });
}

struct Layers {
  std::vector<std::vector<Candidate>> candidates;
  double weight_bytes = 0;
  double largest_layer = 0;
};

void collect(const Graph& graph, const WeightUses& uses, Layers& layers) {
  for (const auto& node : graph.nodes) {
    for (const Graph* subgraph : subgraphs_of(*node)) collect(*subgraph, uses, layers);
    if (!has_weights(*node)) continue;
    const auto bytes = static_cast<double>(node->operands[1]->bytes().value());
    layers.weight_bytes += bytes;
    if (node->as<Conv>() == nullptr || is_depthwise(*node)) continue;
    layers.candidates.push_back(candidates_for(DenseConv(*node, uses.is_shared(node->operands[1]))));
    if (cheapest(layers.candidates.back(), 0).added_bytes > 0)
      layers.largest_layer = std::max(layers.largest_layer, bytes);
  }
}

}  // namespace

double price_of_memory(const Graph& graph, const WeightUses& uses) {
  Layers layers;
  collect(graph, uses, layers);
  // A general runtime holds about 2.6 times a model's weights, and some memory of its own. Transforming a layer at
  // load takes room for two and a half more copies of it.
  const double allowed = std::max(1.6 * layers.weight_bytes + 8e6 - 2.5 * layers.largest_layer, 0.0);
  const auto added_at = [&](double price) {
    double bytes = 0;
    for (const auto& candidates : layers.candidates) bytes += cheapest(candidates, price).added_bytes;
    return bytes;
  };
  double price = 0;
  while (added_at(price) > allowed) price = std::max(price * 1.25, 0.001);
  return price;
}

Values lower_dense_conv(Builder& b, const Node& node, bool shared, double byte_price) {
  return cheapest(candidates_for(DenseConv(node, shared)), byte_price).emit(b);
}

}  // namespace netkiln::wasm
