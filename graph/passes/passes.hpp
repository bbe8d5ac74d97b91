#pragma once

#include "graph/ir/graph.hpp"

// The passes, one to a file. Each keeps the graph's results. The Builder that they rebuild it with folds constants,
// applies algebraic identities, and removes dead and duplicate nodes, so every pass does that too.

namespace netkiln {

enum class WeightFormat : uint8_t {
  Float32,
  Float16,
  Int8,
  Float16WhereExact,  ///< For a model whose file has float16 weights. Those that it keeps in float32 stay so.
};

/// Runs all passes, in order. Back ends start from its result.
Graph optimize(Graph graph, WeightFormat weights = WeightFormat::Float32);

/// d = x - mean(x); d / sqrt(mean(d * d) + epsilon)  becomes  Normalize(x), and likewise without the first step.
Graph recognize_normalization(const Graph& graph);

/// Moves transposes toward the outputs, where those around each channels-last Conv and Pool cancel.
///
///     Conv -> to channels first -> Relu -> to channels last -> Conv   becomes   Conv -> Relu -> Conv
Graph sink_transposes(const Graph& graph);

/// Conv(pad(x, zeros))  becomes  Conv(x) with more padding. So does a summing Pool.
Graph fold_padding(const Graph& graph);

/// Makes an elementwise Map the epilogue of the primitive whose result it reads.
///
///     MatMul -> Map(y + bias) -> Map(max(y, 0))   becomes   MatMul, epilogue max(result + bias, 0)
Graph fuse_epilogues(const Graph& graph);

enum class MapFusion : uint8_t {
  SamePosition,  ///< Only elementwise chains, which can still become epilogues.
  Any,           ///< Also through transposes, slices and padding.
};
/// Computes a Map inside the Map that reads it, where that repeats no work.
Graph fuse_maps(const Graph& graph, MapFusion fusion);

/// Moves the per-channel scales of an epilogue, such as a batch normalisation's, into the weights.
///
///     Conv(x, w), epilogue (result + b) * s + t   becomes   Conv(x, w * s), epilogue result + (b * s + t)
Graph fold_scales(const Graph& graph);

/// x * Q, x * K and x * V  become slices of one product  x * [Q K V].
Graph merge_products(const Graph& graph);

/// Replaces large float32 constants by smaller ones, and a Map that expands them at load. Rounding them changes
/// results.
Graph compress_weights(const Graph& graph, WeightFormat format);

}  // namespace netkiln
