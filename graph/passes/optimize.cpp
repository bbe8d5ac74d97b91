#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// The nodes that do work.
size_t step_count(const Graph& graph) {
  size_t count = 0;
  for (const auto& node : graph.nodes) {
    if (node->as<Reshape>() == nullptr) ++count;
    for (const Graph* subgraph : subgraphs_of(*node)) count += step_count(*subgraph);
  }
  return count;
}

}  // namespace

Graph until_stable(Graph graph, const std::function<Graph(const Graph&)>& pass) {
  for (size_t before = SIZE_MAX; step_count(graph) < before;) {
    before = step_count(graph);
    graph = pass(graph);
  }
  return graph;
}

Graph fuse_elementwise(Graph graph) {
  // A value with two readers, like x in x * sigmoid(x), has one once they are fused.
  return until_stable(std::move(graph),
                      [](const Graph& g) { return fuse_maps(fuse_epilogues(g), MapFusion::SamePosition); });
}

Graph fuse_all_maps(Graph graph) {
  return until_stable(std::move(graph), [](const Graph& g) { return fuse_maps(g, MapFusion::Any); });
}

Graph optimize(Graph graph, const Compression& compression) {
  if (compression.weights != WeightFormat::AsStored && compression.weights != WeightFormat::Float16) {
    graph = widen_weights(graph);
  }
  graph = recognize_normalization(graph);
  graph = recognize_attention(graph);
  require_sizes_within_limit(graph);
  graph = sink_transposes(graph);
  graph = fold_padding(graph);
  graph = share_tables(graph);
  graph = fuse_elementwise(std::move(graph));
  graph = fold_scales(graph);
  // Q, K and V each weigh the channels in their own way, so one rounding can't be balanced for all three.
  const bool rounds_rows = compression.rounds_activations && compression.weights == WeightFormat::Int8;
  if (!rounds_rows) graph = merge_products(graph);
  graph = fuse_all_maps(std::move(graph));
  if (rounds_rows) graph = balance_products(graph);
  graph = compress_weights(graph, compression.weights);
  graph = round_activations(graph, compression.rounds_activations);
  verify(graph);
  return graph;
}

}  // namespace netkiln
