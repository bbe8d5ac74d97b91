#pragma once

#include <functional>

#include "graph/ir/graph.hpp"

// The passes, one to a file. Each keeps the graph's results. The Builder that they rebuild it with folds constants,
// applies algebraic identities, and removes dead and duplicate nodes, so every pass does that too.

namespace netkiln {

enum class WeightFormat : uint8_t { AsStored, Float32, Float16, Int8, Int4 };

/// What --weights and --activations ask for.
struct Compression {
  WeightFormat weights = WeightFormat::AsStored;
  bool rounds_activations = false;
};

/// Runs the passes that all back ends want, in order. Back ends start from its result.
Graph optimize(Graph graph, const Compression& compression = {});

/// Repeats a pass for as long as it leaves fewer nodes.
Graph until_stable(Graph graph, const std::function<Graph(const Graph&)>& pass);
/// So repeated: fuse_epilogues with fuse_maps of elementwise chains, and fuse_maps of any kind.
Graph fuse_elementwise(Graph graph);
Graph fuse_all_maps(Graph graph);

/// Makes float32 constants of float16 and bfloat16 weights, which are to be stored in another way.
Graph widen_weights(const Graph& graph);

/// d = x - mean(x); d / sqrt(mean(d * d) + epsilon)  becomes  Normalize(x), and likewise without the first step.
Graph recognize_normalization(const Graph& graph);

/// softmax(q * k * scale + mask) * v  becomes  Attention(q, k, v), in each of the ways that exporters spell it. Heads
/// of k and v that are only repeated become groups.
Graph recognize_attention(const Graph& graph);

/// The reverse, with its steps fused, for each Attention that a back end has no kernel for.
Graph decompose_attention(Graph graph, const std::function<bool(const Node&)>& lacks_kernel);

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
/// The same for stored weights of one format, for a back end on which each product costs a launch.
Graph merge_stored_products(const Graph& graph);

/// Lets a lookup read the matrix of a product, if that is its table transposed. Exporters store tied weights twice.
///
///     table[id, j] and MatMul(x, W), where W[j, i] = table[i, j]   becomes   W[j, id] and MatMul(x, W)
Graph share_tables(const Graph& graph);

/// A transformer's normalised activations have a few very large channels that its weights nearly ignore, and those
/// would set the step of a row's rounding. This scales each channel by the length of its row of weights.
///
///     MatMul(Normalize(x), W)   becomes   MatMul(Normalize(x) * lengths, W / lengths)
Graph balance_products(const Graph& graph);

/// Replaces large float32 constants by stored weights, which changes results.
Graph compress_weights(const Graph& graph, WeightFormat format);

/// Rounds the left side of a product by quantised weights to 8 bits, just where and as wasm's kernels will. That
/// changes results, so it is done for the products that say `may_round`, unless it is asked for `everywhere`.
///
///     MatMul(x, W)   becomes   MatMul(round(x * 127 / peak) * peak / 127, W)
Graph round_activations(const Graph& graph, bool everywhere);

/// --last. Gives only the last position along axis 1 of these outputs, and computes no other where it can.
///
///     output MatMul(Normalize(x), w)   becomes   output MatMul(Normalize(x[:, -1:]), w)
Graph keep_last(Graph graph, const std::vector<size_t>& outputs);

/// A cache is a state that each run appends to. This moves its growing axis to the front in both of its ports, so that
/// what is appended lies behind what was there, and says so in the State.
///
///     Concat(past [B, H, P, D], new, axis 2)   becomes   Concat(past [P, B, H, D], transpose(new), axis 0)
Graph lay_out_caches(const Graph& graph, std::vector<State>& states);

/// For a back end with integer kernels. Keeps quantised tensors in 8 bits, and widens them where they are read.
///
///     Conv, epilogue dequantise(quantise(y)) -> Conv by dequantised weights   becomes
///     Conv, epilogue quantise(y) -> Map(int16(q) - zero point) -> Conv by int16 levels, epilogue float(sum) * scales
Graph keep_bytes(const Graph& graph);

}  // namespace netkiln
