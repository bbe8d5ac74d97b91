#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

Exprs conjuncts_of(const Expr& condition) {
  if (condition->op != Op::And) return {condition};
  return joined({conjuncts_of(condition->operands[0]), conjuncts_of(condition->operands[1])});
}

/// The zeros before each axis, if `map` is what pad_to() makes, and only widens spatial axes.
std::optional<Shape> zero_padding(Builder& b, const Node& map) {
  const Expr& body = map.formula;
  if (body->op != Op::Select || body->operands[1]->op != Op::Load || !is_number(body->operands[2], 0)) return {};
  const Expr& element = body->operands[1];
  const Value x = element->source;
  const Shape& shape = map.output()->shape;
  if (x->rank() != shape.size() || x->shape.front() != shape.front() || x->shape.back() != shape.back()) return {};
  Shape before;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // An axis of size 1 is read at 0, so its offset shows only in the condition.
    const auto position = as_affine(without_clamps(element->operands[axis]), shape.size());
    if (!position) return {};
    before.push_back(-position->offset);
    if (is_at_most(0, before[axis]) * is_at_most(before[axis] + x->shape[axis], shape[axis]) != 1) return {};
  }
  const Node* expected = produced_by<Map>(pad_to(b, x, before, shape, 0));
  const bool same =
      expected != nullptr && expected->formula->op == Op::Select && expected->formula->operands[1] == element &&
      std::ranges::is_permutation(conjuncts_of(expected->formula->operands[0]), conjuncts_of(body->operands[0]));
  return same ? std::optional(before) : std::nullopt;
}

Values fold_into_window(Rewriter& b, const Node& node) {
  Node folded = node;
  Window* window = nullptr;
  if (auto* conv = std::get_if<Conv>(&folded.primitive)) window = &conv->window;
  if (auto* pool = std::get_if<Pool>(&folded.primitive); pool != nullptr && pool->combine == Op::Add)
    window = &pool->window;
  const Node* pad = window != nullptr ? produced_by<Map>(node.operands[0]) : nullptr;
  const auto before = pad != nullptr ? zero_padding(b, *pad) : std::nullopt;
  if (!before) return {};
  for (size_t axis = 0; axis < window->rank(); ++axis) window->pads[axis] += (*before)[axis + 1];
  folded.operands[0] = pad->formula->operands[1]->source;
  b.absorb(*pad);
  return b.copy(folded);
}

}  // namespace

Graph fold_padding(const Graph& graph) { return Rewriter::run(graph, fold_into_window); }

}  // namespace netkiln
