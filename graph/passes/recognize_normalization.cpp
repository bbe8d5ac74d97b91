#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// Looks through the Maps between an element and the tensors it comes from, one at a time.
Expr opened(Expr expr) {
  while (expr->op == Op::Load) {
    const Node* map = produced_by<Map>(expr->source);
    if (map == nullptr || depends_on(map->formula, kFoldBit)) break;
    expr = at_index(map->formula, expr->operands);
  }
  return expr;
}

struct Mean {
  Value of;
  size_t axis;
};

/// Whether `expr`, in a Map of this shape, is the mean of a tensor of that shape along one axis.
std::optional<Mean> as_mean(const Expr& expr, const Shape& shape) {
  const Expr mean = opened(expr);
  if ((mean->op != Op::Div && mean->op != Op::Mul) || mean->operands[0]->op != Op::Load) return std::nullopt;
  const Value sum = mean->operands[0]->source;
  const Node* node = produced_by<Reduce>(sum);
  if (node == nullptr || node->formula || node->operands[0]->shape != shape) return std::nullopt;
  const Reduce& reduce = *node->as<Reduce>();
  if (reduce.combine != Op::Add || reduce.last != reduce.first + 1) return std::nullopt;
  const Expr count = typed(shape[reduce.first], mean->type);
  if (mean->operands[0] != element_of(sum) || mean->operands[1] != (mean->op == Op::Div ? count : 1 / count)) return {};
  return Mean{node->operands[0], reduce.first};
}

/// `numerator / root`, where root may be sqrt(mean(numerator * numerator) + epsilon).
Value as_normalize(Rewriter& b, const Expr& numerator, const Expr& root, const Shape& shape) {
  const Expr square_root = opened(root);
  if (numerator->op != Op::Load || square_root->op != Op::Sqrt) return nullptr;
  const Value centred = numerator->source;
  const Expr variance = opened(square_root->operands[0]);
  if (centred->shape != shape || numerator != element_of(centred)) return nullptr;
  if (variance->op != Op::Add || variance->operands[1]->op != Op::Constant) return nullptr;
  const auto squares = as_mean(variance->operands[0], shape);
  const Node* square = squares ? produced_by<Map>(squares->of) : nullptr;
  if (square == nullptr || square->formula != numerator * numerator) return nullptr;

  Normalize normalize{Normalize::Kind::RootMeanSquare, squares->axis, variance->operands[1]->constant.real};
  const Node* difference = produced_by<Map>(centred);
  if (difference != nullptr && difference->formula->op == Op::Sub) {
    const auto mean = as_mean(difference->formula->operands[1], shape);
    if (mean && mean->axis == squares->axis && difference->formula->operands[0] == element_of(mean->of)) {
      normalize.kind = Normalize::Kind::Standard;
      b.absorb(*difference);
      return b.normalize(mean->of, normalize);
    }
  }
  return b.normalize(centred, normalize);
}

Values recognize(Rewriter& b, const Node& node) {
  if (node.as<Map>() == nullptr || !is_float(node.formula->type)) return {};
  const Exprs& operands = node.formula->operands;
  const Shape& shape = node.output()->shape;
  Value result = node.formula->op == Op::Div ? as_normalize(b, operands[0], operands[1], shape) : nullptr;
  for (size_t k = 0; k < 2 && node.formula->op == Op::Mul && result == nullptr; ++k) {
    const Expr reciprocal = opened(operands[k]);
    if (reciprocal->op == Op::Div && is_number(reciprocal->operands[0], 1)) {
      result = as_normalize(b, operands[1 - k], reciprocal->operands[1], shape);
    }
  }
  return result != nullptr ? Values{result} : Values{};
}

}  // namespace

Graph recognize_normalization(const Graph& graph) { return Rewriter::run(graph, recognize); }

}  // namespace netkiln
