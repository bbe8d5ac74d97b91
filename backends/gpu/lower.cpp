#include "backends/gpu/lower.hpp"

#include <algorithm>

#include "backends/gpu/launch.hpp"
#include "backends/gpu/wide_integers.hpp"
#include "graph/build/decompose.hpp"
#include "graph/build/folding.hpp"
#include "graph/ir/error.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln::gpu {
namespace {

/// Along the last axis, parts of whole quads. The index is clamped by quads, so that each fetch still gets all four.
Value concat_quads(Builder& b, const Node& node) {
  const Shape& shape = node.output()->shape;
  Index at = coordinates(shape);
  const Expr column = at.back();
  Expr result;
  Dim start = 0;
  for (const Value part : node.operands) {
    at.back() = clamp_index(column / 4 + -quads_in(start), pitch_of(part->shape)) * 4 + column % 4;
    result = result ? select(column < start, result, load(part, at)) : load(part, at);
    start += part->shape.back();
  }
  return b.map(shape, result);
}

Value lower_concat(Builder& b, const Node& node) {
  const size_t axis = node.as<Concat>()->axis;
  if (node.operands.size() > kMostSources) {
    Values groups;
    for (size_t first = 0; first < node.operands.size(); first += kMostSources) {
      groups.push_back(b.concat(sublist(node.operands, first, first + kMostSources), axis));
    }
    return b.concat(groups, axis);
  }
  const auto has_whole_quads = [](Value part) { return fills_quads(part->shape.back()); };
  const bool in_quads = axis + 1 == node.output()->rank() && std::ranges::all_of(node.operands, has_whole_quads);
  return in_quads ? concat_quads(b, node) : decompose(b, node);
}

bool is_lowered(const Node& node) {
  if (node.as<Recurrent>() != nullptr) return node.outputs.size() > 2;
  return node.as<Map>() != nullptr || node.as<Reshape>() != nullptr || node.as<Call>() != nullptr || has_effect(node);
}

/// One step toward nodes that are lowered.
Values lower_node(Rewriter& b, const Node& node, const Target& target) {
  if (is_lowered(node)) return {};
  if (node.formula && uses_wide_integers(node.formula)) {
    // Only Maps are checked for overflow.
    const Value bare = b.add(node.primitive, node.operands, {}, {{result_type(node), node.output()->shape}})[0];
    return {apply_epilogue(b, node, bare)};
  }
  if (target.own_kernel != nullptr) {
    if (Values results = target.own_kernel(b, node); !results.empty()) return results;
  }
  if (node.as<Recurrent>() != nullptr) return with_scratch(b, node);
  if (node.as<MatMul>() != nullptr || node.as<Conv>() != nullptr) return {lower_product(b, node, target)};
  if (node.as<Reduce>() != nullptr) return {lower_reduce(b, node)};
  if (node.as<Prefix>() != nullptr) return {lower_prefix(b, node)};
  if (node.as<Scatter>() != nullptr) return {lower_scatter(b, node)};
  if (node.as<TopK>() != nullptr) return {lower_top_k(b, node)};
  if (node.as<Concat>() != nullptr) return {lower_concat(b, node)};
  const Value result = decompose(b, node);
  invariant(result != nullptr, "a primitive has no lowering for GPUs");
  return {result};
}

bool is_lowered(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [](const auto& node) {
    return is_lowered(*node) &&
           std::ranges::all_of(subgraphs_of(*node), [](const Graph* inner) { return is_lowered(*inner); });
  });
}

Graph lower_nodes(const Graph& graph, const Target& target) {
  Graph lowered = Rewriter::run(graph, [&](Rewriter& b, const Node& node) { return lower_node(b, node, target); });
  return is_lowered(lowered) ? std::move(lowered) : lower_nodes(lowered, target);
}

/// The runtime stacks a Loop's slices by their rows, so a scalar has to become a row of one.
Values stack_rows(Rewriter& b, const Node& node) {
  Loop loop = *node.as<Loop>();
  const auto is_list = [&](size_t k) { return k >= loop.carried && node.outputs[k]->rank() == 1; };
  const auto as_row = [&](Builder& inner, size_t k, Value x) {
    return k > 0 && is_list(k - 1) ? inner.reshape(x, {1}) : x;
  };
  loop.body = std::make_shared<Graph>(
      Rewriter::run(*loop.body, [](Rewriter&, const Node&) { return Values{}; }, {.output = as_row}));
  std::vector<TensorType> types;
  for (const Value output : node.outputs) {
    types.push_back({output->type, is_list(types.size()) ? Shape{output->shape[0], 1} : output->shape});
  }
  Values results = b.add(loop, node.operands, {}, types);
  for (size_t k = 0; k < results.size(); ++k) results[k] = b.reshape(results[k], node.outputs[k]->shape);
  return results;
}

Values lower_loops(Rewriter& b, const Node& node) {
  if (node.as<Suppress>() != nullptr) return lower_suppress(b, node);
  return node.as<Loop>() != nullptr ? stack_rows(b, node) : Values{};
}

/// Work in float64 that was left for load time, such as a mel filter bank's, is done now.
Values fold_doubles(Rewriter& b, const Node& node) {
  if (node.outputs.size() != 1 || node.output()->type == DType::Float64 || !uses_doubles(node)) return {};
  const auto tensor = known_tensor(b.copy(node)[0]);
  return tensor ? Values{b.constant(*tensor)} : Values{};
}

/// Moves parts of a formula that reads too many tensors into Maps of their own.
Values split_sources(Rewriter& b, const Node& node) {
  if (node.as<Map>() == nullptr || node.inputs.size() <= kMostSources) return {};
  const Shape& shape = node.output()->shape;
  Expr body = node.formula;
  while (sources_of(body).size() > kMostSources) {
    Expr widest;
    size_t most = 1;
    for (const Expr& part : nodes_of(body)) {
      const size_t count = depends_on(part, kCounterBits) ? 0 : sources_of(part).size();
      if (count <= most || count > kMostSources) continue;
      widest = part;
      most = count;
    }
    require(bool(widest), "{}: one loop reads more than {} tensors, which is more than a GPU can bind", origin_of(node),
            kMostSources);
    const Expr stored = element_of(b.map(shape, widest));
    body = replaced(body, widest, stored);
  }
  return {b.map(shape, body)};
}

}  // namespace

bool is_call(const Node& node, std::string_view kernel) {
  return node.as<Call>() != nullptr && node.as<Call>()->kernel == kernel;
}

Graph lower(const Graph& graph, const std::vector<State>& states, const Target& target) {
  Graph lowered = Rewriter::run(Rewriter::run(graph, fold_doubles), lower_loops);
  lowered = fuse_all_maps(merge_stored_products(lowered));
  const WeightUses weight_uses(lowered);
  // These two take in the nodes before them, so those must not have been lowered yet.
  lowered = Rewriter::run(lowered, [&](Rewriter& b, const Node& node) {
    const bool is_own = node.as<Attention>() != nullptr && target.own_attention != nullptr;
    return is_own ? target.own_attention(b, node) : lower_rounded_product(b, node, target);
  });
  lowered = decompose_attention(std::move(lowered), [](const Node&) { return true; });
  lowered = fuse_all_maps(lower_nodes(append_to_caches(lowered, states), target));
  lowered = lower_nodes(check_overflows(lowered), target);
  lowered = Rewriter::run(keep_weights_packed(lowered, weight_uses), split_sources);
  lowered = fuse_sources(lowered);
  verify(lowered);  // The next step lets epilogues read through reshapes, as only a GPU's can.
  return resolve_reshapes(lowered, target);
}

}  // namespace netkiln::gpu
