// Takes expressions apart: traversal, substitution and index analysis.

#include <fmt/ranges.h>

#include <unordered_map>
#include <unordered_set>

#include "graph/ir/error.hpp"
#include "graph/ir/expr.hpp"
#include "graph/ir/graph.hpp"

namespace netkiln {
namespace {

void collect(const Expr& expr, std::unordered_set<Expr>& seen, std::vector<Expr>& nodes) {
  if (!seen.insert(expr).second) return;
  for (const Expr& operand : expr->operands) collect(operand, seen, nodes);
  nodes.push_back(expr);
}

/// From the leaves up, `choose(node, rebuilt)` gets each node, and the same with its new operands.
Expr rebuild(const Expr& expr, const std::function<Expr(const Expr&, const Expr&)>& choose) {
  std::unordered_map<Expr, Expr> chosen;
  for (const Expr& node : nodes_of(expr)) {
    std::vector<Expr> operands;
    for (const Expr& operand : node->operands) operands.push_back(chosen.at(operand));
    chosen[node] = typed(choose(node, with_operands(node, std::move(operands))), node->type);
  }
  return chosen.at(expr);
}

Affine scaled(Affine affine, const Dim& factor) {
  affine.offset *= factor;
  for (Dim& step : affine.steps) step *= factor;
  return affine;
}

std::string spell(const Expr& expr, int depth) {
  if (depth == 0) return "...";
  std::vector<std::string> operands;
  for (const Expr& operand : expr->operands) operands.push_back(spell(operand, depth - 1));
  const std::string list = fmt::format("{}", fmt::join(operands, ", "));
  switch (expr->op) {
    case Op::Constant:
      return is_float(expr->type) ? fmt::format("{:g}", expr->constant.real) : std::to_string(expr->constant.integer);
    case Op::Size: return expr->size.str();
    case Op::Coordinate: return fmt::format("i{}", expr->id);
    case Op::Counter: return fmt::format("k{}", expr->id);
    case Op::Argument: return fmt::format("arg{}", expr->id);
    case Op::Load: return fmt::format("%{}[{}]", expr->source->id, list);
    case Op::Fold: return fmt::format("fold_{}(k{} < {})", name_of(expr->combine), expr->id, list);
    case Op::Cast: return fmt::format("{}({})", expr->type, list);
    default: return fmt::format("{}({})", name_of(expr->op), list);
  }
}

}  // namespace

Expr with_operands(const Expr& expr, std::vector<Expr> operands) {
  if (operands == expr->operands) return expr;
  switch (expr->op) {
    case Op::Load: return load(expr->source, std::move(operands));
    case Op::Fold: return fold(expr->combine, expr->id, operands[0], operands[1]);
    case Op::Cast: return cast(operands[0], expr->type);
    case Op::BitCast: return bit_cast(operands[0], expr->type);
    case Op::Select: return select(operands[0], operands[1], operands[2]);
    default: return operands.size() == 1 ? unary(expr->op, operands[0]) : binary(expr->op, operands[0], operands[1]);
  }
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule) {
  return rebuild(expr, [&](const Expr& node, const Expr& rebuilt) {
    // If it simplified to something else, that was built from parts which the rule has seen already.
    return rebuilt->op == node->op && rebuilt->source == node->source ? rule(rebuilt) : rebuilt;
  });
}

Expr replaced(const Expr& expr, const Expr& part, const Expr& replacement) {
  return rebuild(expr, [&](const Expr& node, const Expr& rebuilt) { return node == part ? replacement : rebuilt; });
}

Expr at_index(const Expr& body, const Index& index) {
  return rewrite(body, [&](const Expr& node) { return node->op == Op::Coordinate ? index.at(node->id) : node; });
}

std::vector<Expr> nodes_of(const Expr& expr) {
  std::unordered_set<Expr> seen;
  std::vector<Expr> nodes;
  if (expr) collect(expr, seen, nodes);
  return nodes;
}

std::vector<Expr> loads_of(const Expr& expr) {
  std::vector<Expr> loads = nodes_of(expr);
  std::erase_if(loads, [](const Expr& node) { return node->op != Op::Load; });
  return loads;
}

std::vector<Value> sources_of(const Expr& expr) {
  std::unordered_set<Value> seen;
  std::vector<Value> sources;
  for (const Expr& node : loads_of(expr)) {
    if (seen.insert(node->source).second) sources.push_back(node->source);
  }
  return sources;
}

std::optional<Affine> as_affine(const Expr& position, size_t rank) {
  if (const auto dim = as_dim(position)) return Affine{*dim, Shape(rank, 0)};
  if (position->op == Op::Coordinate) {
    Affine affine{0, Shape(rank, 0)};
    affine.steps.at(position->id) = 1;
    return affine;
  }
  const Op op = position->op;
  if (op != Op::Add && op != Op::Sub && op != Op::Mul && op != Op::Neg) return std::nullopt;
  auto left = as_affine(position->operands[0], rank);
  if (!left) return std::nullopt;
  if (op == Op::Neg) return scaled(*left, -1);
  auto right = as_affine(position->operands[1], rank);
  if (!right) return std::nullopt;
  if (op == Op::Mul) {
    if (right->steps == Shape(rank, 0)) return scaled(*left, right->offset);
    if (left->steps == Shape(rank, 0)) return scaled(*right, left->offset);
    return std::nullopt;
  }
  if (op == Op::Sub) right = scaled(*right, -1);
  left->offset += right->offset;
  for (size_t axis = 0; axis < rank; ++axis) left->steps[axis] += right->steps[axis];
  return left;
}

Expr flat_position(const Index& index, const Shape& shape) {
  const Shape strides = strides_of(shape);
  Expr position = typed(0, DType::Int32);
  for (size_t axis = 0; axis < index.size(); ++axis) position = position + index[axis] * strides[axis];
  return position;
}

Index split_position(const Expr& position, const Shape& shape) {
  const Shape strides = strides_of(shape);
  Index index;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr quotient = position / strides[axis];
    index.push_back(product(shape, 0, axis) == 1 ? quotient : quotient % shape[axis]);
  }
  return index;
}

std::string to_string(const Expr& expr) { return spell(expr, 12); }

}  // namespace netkiln
