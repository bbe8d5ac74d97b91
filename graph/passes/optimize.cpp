#include "graph/passes/passes.hpp"

namespace netkiln {

Graph optimize(Graph graph, WeightFormat weights) {
  graph = recognize_normalization(graph);
  graph = sink_transposes(graph);
  graph = fold_padding(graph);
  // A value with two readers, like x in x * sigmoid(x), has one once they are fused. Three rounds cover GELU.
  for (int round = 0; round < 3; ++round) {
    graph = fuse_epilogues(graph);
    graph = fuse_maps(graph, MapFusion::SamePosition);
  }
  graph = fuse_epilogues(graph);
  // Before scales are folded in, after which no weight is a float16 any more. They are then folded in at load.
  if (weights == WeightFormat::Float16WhereExact) graph = compress_weights(graph, weights);
  graph = fold_scales(graph);
  graph = merge_products(graph);
  graph = fuse_maps(graph, MapFusion::Any);
  graph = fuse_maps(graph, MapFusion::Any);
  graph = compress_weights(graph, weights);
  verify(graph);
  return graph;
}

}  // namespace netkiln
