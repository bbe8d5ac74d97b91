#pragma once

#include <functional>

#include "backends/common/weight_uses.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/gpu/target.hpp"

// From an optimised graph to one that a GPU can run node by node.

namespace netkiln::gpu {

/// The result has only Maps, Calls, the primitives that steer a run, Reshapes that move nothing, and Recurrents that
/// have their scratch tensors. No launch reads more than kMostSources tensors.
Graph lower(const Graph& graph, const std::vector<State>& states, const Target& target);

/// Whether a node reads or computes float64.
bool uses_doubles(const Node& node);

/// A MatMul or Conv as the kernel `product` or `depthwise`, or as simpler nodes.
Value lower_product(Builder& b, const Node& node, const Target& target);

/// A MatMul that rounds its rows in blocks, as a `product` that does so itself where they are few. Otherwise nothing.
Values lower_rounded_product(Builder& b, const Node& node, const Target& target);
Value lower_reduce(Rewriter& b, const Node& node);
Value lower_prefix(Builder& b, const Node& node);
Value lower_scatter(Builder& b, const Node& node);
Value lower_top_k(Builder& b, const Node& node);
/// It reads sizes and loops, so it has to come before any Call is made: the Builder can't compute those.
Values lower_suppress(Builder& b, const Node& node);

/// Makes the Concat that extends a cache a Call of `append`, whose result shares the home of its first operand.
Graph append_to_caches(const Graph& graph, const std::vector<State>& states);
/// Computes Maps inside the first formula of an `append` or `attention`, which is evaluated once for each element.
Graph fuse_sources(const Graph& graph);
/// How many tensors a launch of the Call reads.
size_t source_count(const Call& call, size_t operands, const Expr& epilogue);

/// Keeps large weights of 4, 8 or 16 bits packed in words. Products and lookups decode what they read.
Graph keep_weights_packed(const Graph& graph, const WeightUses& uses);
/// Divides `x * m + c` by a number without a division, where one of that number and m divides the other.
Expr with_simple_divisions(const Expr& formula);

/// The term for an element at this index, in this step of a fold.
using FoldTerm = std::function<Expr(const Index& at, const Expr& step)>;

/// The formula for a fold in a Map of this shape. A long one whose few results would leave most of a GPU idle is
/// first done in pieces, by a Map of its own.
Expr fold_in_passes(Builder& b, const Shape& shape, Op combine, const Dim& length, const FoldTerm& term);

/// The sum of term(k) for k below `length`, as a shorter fold over sums of four where that is possible. Then terms
/// that read along a row share their fetch.
std::pair<Dim, FoldTerm> in_fours(const Dim& length, const FoldTerm& term);

/// A Reshape that changes where rows are padded moves elements. Formulas read through it, and for other readers it
/// becomes a Call of `reshape`.
Graph resolve_reshapes(const Graph& graph, const Target& target);

/// The index in a tensor of shape `from` of the element that has `index` in the shape `to`.
Index reshaped_index(const Shape& from, const Shape& to, const Index& index);

}  // namespace netkiln::gpu
