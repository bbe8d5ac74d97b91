#include <algorithm>
#include <cmath>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// `node` of an epilogue equals result * scale + shift. Both depend on nothing but the column.
struct Linear {
  Expr node, scale, shift;
};

bool is_per_column_constant(const Expr& expr, const Shape& shape) {
  return std::ranges::none_of(nodes_of(expr), [&](const Expr& part) {
    if (part->op != Op::Load) return part->op == Op::Argument || part->op == Op::Size;
    return !part->source->fixed || epilogue_access(part, shape) == Access::Full;
  });
}

/// One operation further, if only that operation reads `linear.node`.
std::optional<Linear> extended(const Linear& linear, const Expr& epilogue, const Shape& shape) {
  Exprs readers = nodes_of(epilogue);
  std::erase_if(readers, [&](const Expr& part) { return std::ranges::count(part->operands, linear.node) == 0; });
  if (readers.size() != 1 || readers[0]->operands.size() != 2) return std::nullopt;
  const Expr& reader = readers[0];
  const bool on_left = reader->operands[0] == linear.node;
  const Expr& other = reader->operands[on_left ? 1 : 0];
  if (!is_per_column_constant(other, shape)) return std::nullopt;
  if (reader->op == Op::Add) return Linear{reader, linear.scale, linear.shift + other};
  if (reader->op == Op::Sub && on_left) return Linear{reader, linear.scale, linear.shift - other};
  if (reader->op != Op::Mul && (reader->op != Op::Div || !on_left)) return std::nullopt;
  const Expr shift = is_number(linear.shift, 0) ? linear.shift : binary(reader->op, linear.shift, other);
  return Linear{reader, binary(reader->op, linear.scale, other), shift};
}

bool is_finite(Value x) {
  const Tensor tensor = known_tensor(x).value();
  for (int64_t k = 0; k < tensor.size(); ++k) {
    if (!std::isfinite(tensor.real(k))) return false;
  }
  return true;
}

Values fold_into_weights(Rewriter& b, const Node& node) {
  if ((node.as<Conv>() == nullptr && node.as<MatMul>() == nullptr) || !node.formula) return {};
  const Value weights = node.operands[1];
  if (!weights->fixed || !is_float(weights->type)) return {};
  const Shape& shape = node.output()->shape;
  Linear linear{argument(0, weights->type), typed(1, weights->type), typed(0, weights->type)};
  while (const auto next = extended(linear, node.formula, shape)) linear = *next;
  if (linear.node->op == Op::Argument) return {};

  const auto per_column = [&](const Expr& formula) {
    return b.map({shape.back()}, at_index(formula, Index(shape.size(), coordinate(0))));
  };
  Node folded = node;
  if (!is_number(linear.scale, 1)) {
    const Value scale = per_column(linear.scale);
    // Shared weights would be downloaded twice, and an infinite scale would turn zero weights into NaN.
    if (!b.has_one_use(weights) || !is_finite(scale)) return {};
    folded.operands[1] = binary(b, Op::Mul, weights, scale);
  }
  Expr result = argument(0, weights->type);
  if (!is_number(linear.shift, 0)) result = result + broadcast_element(per_column(linear.shift), shape);
  folded.formula = replaced(node.formula, linear.node, result);
  return b.copy(folded);
}

}  // namespace

Graph fold_scales(const Graph& graph) { return Rewriter::run(graph, fold_into_weights); }

}  // namespace netkiln
