#include <algorithm>

#include "backends/gpu/lower.hpp"
#include "backends/gpu/uniform_injector.hpp"
#include "graph/build/indexing.hpp"

namespace netkiln::gpu {
namespace {

bool moves_nothing(Value x, const Shape& shape, const Target& target) {
  if (columns_of(x->shape) == columns_of(shape)) return true;
  return fills_quads(columns_of(x->shape)) && fills_quads(columns_of(shape)) && !is_layered(x, target);
}

const Node* copied_by_reshape(Value x) {
  return x->producer != nullptr && is_call(*x->producer, "reshape") ? x->producer : nullptr;
}

Value copied(Builder& b, Value x, const Shape& shape) {
  return b.add(Call{.kernel = "reshape", .operations = x->size()}, {x}, {}, {{x->type, shape}})[0];
}

Values resolve(Rewriter& b, const Node& node, const Target& target) {
  if (node.as<Reshape>() != nullptr) {
    const Value x = node.operands[0];
    const Shape& shape = node.output()->shape;
    return moves_nothing(x, shape, target) ? Values{} : Values{copied(b, x, shape)};
  }
  if (!subgraphs_of(node).empty()) {
    // A subgraph's shaders take its inputs to have no layers.
    Node flattened = node;
    for (Value& x : flattened.operands) x = is_layered(x, target) ? copied(b, x, x->shape) : x;
    return b.copy(flattened);
  }
  const auto read_through = [&](const Expr& part) {
    const Node* copy = part->op == Op::Load ? copied_by_reshape(part->source) : nullptr;
    // A copy at load costs a run nothing.
    if (copy == nullptr || (part->source->fixed && !node.output()->fixed)) return part;
    // An append writes to its operand's home, so it must not read that.
    if (is_call(node, "append") && underlying(copy->operands[0]) == underlying(node.operands[0])) return part;
    return load(copy->operands[0], reshaped_index(copy->operands[0]->shape, part->source->shape, part->operands));
  };
  Node changed = node;
  if (node.formula) changed.formula = rewrite(node.formula, read_through);
  for (Expr* formula : formulas_of(changed.primitive)) *formula = rewrite(*formula, read_through);
  if (changed.formula == node.formula && changed.primitive == node.primitive) return {};
  const Values results = b.copy(changed);
  // The Builder may now see that the Map only copies in order.
  const Node* reshape = produced_by<Reshape>(results[0]);
  const Values copies = reshape != nullptr ? resolve(b, *reshape, target) : Values{};
  return copies.empty() ? results : copies;
}

}  // namespace

Index reshaped_index(const Shape& from, const Shape& to, const Index& index) {
  Index original = coordinates(Shape(from.size(), 1));
  for (const AxisGroup& group : reshape_groups(from, to)) {
    const Expr position = flat_position(at_axes(index, group.to), at_axes(to, group.to));
    const Index parts = split_position(position, at_axes(from, group.from));
    for (size_t k = 0; k < parts.size(); ++k) original[group.from[k]] = parts[k];
  }
  return original;
}

Graph resolve_reshapes(const Graph& graph, const Target& target) {
  return Rewriter::run(graph, [&](Rewriter& b, const Node& node) { return resolve(b, node, target); });
}

}  // namespace netkiln::gpu
