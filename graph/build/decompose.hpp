#pragma once

#include "graph/build/builder.hpp"

// Other ways to compute a primitive, for a back end that has no kernel for a case. `node` reads values of `b`'s graph.

namespace netkiln {

/// The node's result, epilogue included, from simpler primitives: Attention and Fourier from MatMul, Softmax and
/// Normalize from Reduce and Map, and the others from Map alone. That is slow for large MatMul and Conv, and quadratic
/// for Prefix, Scatter and TopK.
/// Null for Map, Reshape, Recurrent, Suppress and the primitives that steer a run.
Value decompose(Builder& b, const Node& node);

Value decompose_fourier(Builder& b, const Fourier& fourier, Value x, const Dim& terms);

/// A Conv as im2col and MatMul.
Value conv_as_product(Builder& b, const Node& node);

/// The node's epilogue, applied to a formula for its bare result.
Expr with_epilogue(const Node& node, const Expr& result);

/// The node's epilogue, as a Map over its bare `result`.
Value apply_epilogue(Builder& b, const Node& node, Value result);

}  // namespace netkiln
