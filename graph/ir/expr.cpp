// Makes expressions: checks types, and simplifies on the way.

#include "graph/ir/expr.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ir/error.hpp"
#include "graph/ir/graph.hpp"
#include "graph/ir/interned.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {
namespace {

bool is_constant(const Expr& expr) { return expr->op == Op::Constant; }
bool holds_sizes(DType type) { return type == DType::Int32 || type == DType::Int64 || type == DType::Bool; }

Expr of_dim(const Dim& dim, DType type) {
  if (dim.is_constant()) return constant(type, convert({dim.value()}, DType::Int64, type));
  if (type == DType::Bool) return Expr({.op = Op::Size, .type = type, .size = min(max(dim, -dim), 1)});
  if (holds_sizes(type)) return Expr({.op = Op::Size, .type = type, .size = dim});
  return cast(of_dim(dim, DType::Int32), type);
}

/// Sizes reach kernels as int32, so larger constants stay out of Dim arithmetic.
std::optional<Dim> as_small_dim(const Expr& expr) {
  auto dim = holds_sizes(expr->type) ? as_dim(expr) : std::nullopt;
  if (dim && dim->is_constant() && (dim->value() > limits::kSize || dim->value() < -limits::kSize)) dim.reset();
  return dim;
}

std::optional<Dim> combine_dims(Op op, DType type, const Dim& a, const Dim& b) {
  const bool natural = a.lowest() >= 0 && b.lowest() >= 0;
  const bool logical = type == DType::Bool;
  // A large factor is arithmetic on data, such as a hash, which int32 might not hold.
  const auto large = [](const Dim& dim) { return dim.is_constant() && std::abs(dim.value()) > 65536; };
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return large(a) || large(b) ? std::nullopt : std::optional(a * b);
    case Op::Div:
      if (natural) return floor_div(a, b);
      if (b.lowest() >= 0) return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
      return std::nullopt;
    case Op::Rem: return natural && b.lowest() > 0 ? std::optional(floor_mod(a, b)) : std::nullopt;
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::And: return logical ? std::optional(min(a, b)) : std::nullopt;
    case Op::Or: return logical ? std::optional(max(a, b)) : std::nullopt;
    case Op::Equal: return is_equal(a, b);
    case Op::Less: return is_less(a, b);
    case Op::LessEqual: return is_at_most(a, b);
    default: return std::nullopt;
  }
}

/// Exporters compute sizes in floats too, as in int(floor(float(height) * 0.5)). Gives `x` truncated to a Dim.
std::optional<Dim> float_size(const Expr& x) {
  const auto exact = [](const Expr& value) -> std::optional<Dim> {
    if (value->op == Op::Cast) return as_small_dim(value->operands[0]);
    const bool whole = is_constant(value) && value->constant.real == std::floor(value->constant.real) &&
                       std::abs(value->constant.real) <= 65536;
    return whole ? std::optional(Dim(static_cast<int64_t>(value->constant.real))) : std::nullopt;
  };
  if (auto dim = exact(x)) return dim;
  const bool upward = x->op == Op::Ceil;
  const Expr& inner = upward || x->op == Op::Floor ? x->operands[0] : x;
  if (inner->op != Op::Mul && inner->op != Op::Div) return std::nullopt;
  const Expr& factor = inner->operands[1];
  const auto size = exact(inner->operands[0]);
  if (!size || (inner == x && size->lowest() < 0) || !is_constant(factor) || !(factor->constant.real > 0)) return {};
  if (inner->op == Op::Div) {
    const auto divisor = exact(factor);
    if (!divisor) return std::nullopt;
    return upward ? ceil_div(*size, *divisor) : floor_div(*size, *divisor);
  }
  if (x->type != DType::Float32 || !std::isfinite(factor->constant.real)) return std::nullopt;
  const auto single = static_cast<float>(factor->constant.real);
  return upward ? -scale(-*size, single) : scale(*size, single);
}

/// Makes the node, or its value if all operands are constants.
Expr operation(Op op, DType type, std::vector<Expr> operands) {
  if (!std::ranges::all_of(operands, is_constant))
    return Expr({.op = op, .type = type, .operands = std::move(operands)});
  std::vector<Scalar> values;
  for (const Expr& operand : operands) values.push_back(operand->constant);
  return constant(type, apply(op, operands.back()->type, type, values));
}

void check_operand(Op op, DType type) {
  require(traits_of(op).accepts(type), "{} is not defined for {}", name_of(op), type);
}

/// Identities whose right operand is a constant. They hold for NaN and infinity too, except that the root of minus
/// infinity is NaN, as in PyTorch and NumPy.
Expr without_constant(Op op, const Expr& x, const Expr& c) {
  const DType type = x->type;
  const bool zero = is_number(c, 0);
  const bool one = is_number(c, 1);
  if ((op == Op::Add || op == Op::Sub || op == Op::Or) && zero) return x;
  if ((op == Op::Mul || op == Op::Div || op == Op::Pow) && one) return x;
  if ((op == Op::Mul || op == Op::And) && zero && !is_float(type)) return c;
  if (op == Op::Rem && one && !is_float(type)) return typed(0, type);
  if (op == Op::And && one && type == DType::Bool) return x;
  if (op == Op::Or && one && type == DType::Bool) return c;
  if ((op == Op::Min || op == Op::Max) && c == constant(type, identity_of(op, type))) return x;
  if (op == Op::Pow && is_number(c, 2)) return x * x;
  if (op == Op::Pow && is_number(c, 3)) return x * x * x;
  if (op == Op::Pow && is_number(c, 0.5)) return unary(Op::Sqrt, x);
  return {};
}

}  // namespace

bool ExprNode::operator==(const ExprNode& other) const {
  return op == other.op && type == other.type && operands == other.operands &&
         constant.integer == other.constant.integer && size == other.size && id == other.id &&
         combine == other.combine && source == other.source;
}

size_t ExprNode::hash() const {
  size_t seed = hash_combine(static_cast<size_t>(op) * 16 + static_cast<size_t>(type), constant.integer);
  seed = hash_combine(hash_combine(seed, size.hash() + id), std::hash<Value>{}(source));
  for (const Expr& operand : operands) seed = hash_combine(seed, operand.hash());
  return seed;
}

Expr::Expr(ExprNode node) {
  node.variables = 0;
  for (const Expr& operand : node.operands) node.variables |= operand->variables;
  if (node.op == Op::Coordinate) node.variables = coordinate_bit(node.id);
  if (node.op == Op::Counter) node.variables = counter_bit(node.id);
  if (node.op == Op::Argument) node.variables = kArgumentBit;
  if (node.op == Op::Load) node.variables |= kLoadBit;
  if (node.op == Op::Fold) node.variables = (node.variables & ~counter_bit(node.id)) | kFoldBit;
  for (Expr& operand : node.operands) operand.bare_.reset();
  node_ = intern(std::move(node));
}

Expr::Expr(const Dim& size) {
  const bool wide = size.is_constant() && size.value() != static_cast<int32_t>(size.value());
  node_ = of_dim(size, wide ? DType::Int64 : DType::Int32).node_;
  bare_ = 0;
}

Expr Expr::bare_real(double number) {
  Expr expr = constant(DType::Float32, {.real = number});
  expr.bare_ = number;
  return expr;
}

Expr constant(DType type, Scalar value) { return Expr({.type = type, .constant = narrow(value, type)}); }

Expr typed(const Expr& expr, DType type) {
  if (!expr.bare_) {
    require(expr->type == type, "expected {} values, not {}", type, expr->type);
    return expr;
  }
  if (const auto dim = as_dim(expr)) return of_dim(*dim, type);
  return constant(type, convert({.real = *expr.bare_}, DType::Float64, type));
}

DType common_type(const Expr& a, const Expr& b) {
  if (a.bare_ && b.bare_) return is_float(a->type) || (!is_float(b->type) && a->type > b->type) ? a->type : b->type;
  if (a.bare_ || b.bare_) return a.bare_ ? b->type : a->type;
  require(a->type == b->type, "the operands have different types, {} and {}", a->type, b->type);
  return a->type;
}

Expr coordinate(size_t axis) {
  require(axis < limits::kInternalRank, "an intermediate tensor has more than {} axes", limits::kInternalRank);
  return Expr({.op = Op::Coordinate, .id = static_cast<int>(axis)});
}

Index coordinates(const Shape& shape) {
  Index index;
  for (const Dim& size : shape) index.push_back(size == 1 ? typed(0, DType::Int32) : coordinate(index.size()));
  return index;
}

Expr counter(int loop) {
  invariant(loop >= 0 && loop < 16, "folds nest too deeply");
  return Expr({.op = Op::Counter, .id = loop});
}

Expr argument(int position, DType type) { return Expr({.op = Op::Argument, .type = type, .id = position}); }

Expr load(Value source, Index index) {
  invariant(index.size() == source->rank(), "an index doesn't match its tensor's rank");
  for (size_t axis = 0; axis < index.size(); ++axis) {
    index[axis] = typed(source->shape[axis] == 1 ? 0 : index[axis], DType::Int32);
  }
  if (source->size() == 0) return typed(0, source->type);
  if (source->is_known() && std::ranges::all_of(index, is_constant)) {
    const int64_t position = flat_position(index, source->shape)->constant.integer;
    // Out of range, it belongs to a Map without elements.
    return position >= 0 && position < source->size().value() ? source->element(position) : typed(0, source->type);
  }
  return Expr({.op = Op::Load, .type = source->type, .operands = std::move(index), .source = source});
}

Expr fold(Op combine, int loop, const Expr& extent, const Expr& body) {
  const Expr count = typed(extent, DType::Int32);
  check_operand(combine, body->type);
  if (is_constant(count) && count->constant.integer <= 0) return constant(body->type, identity_of(combine, body->type));
  if (is_number(count, 1) && !depends_on(body, kFoldBit)) {
    return rewrite(body, [&](const Expr& node) { return node == counter(loop) ? typed(0, DType::Int32) : node; });
  }
  return Expr({.op = Op::Fold, .type = body->type, .operands = {count, body}, .id = loop, .combine = combine});
}

Expr unary(Op op, const Expr& x) {
  check_operand(op, x->type);
  if ((op == Op::Neg || op == Op::Not) && x->op == op) return x->operands[0];
  if (op == Op::RoundToHalf && x->op == op) return x;
  if (x->op == Op::Size) {
    if (op == Op::Neg) return of_dim(-x->size, x->type);
    if (op == Op::Abs) return of_dim(max(x->size, -x->size), x->type);
    if (op == Op::Not && x->type == DType::Bool) return of_dim(1 - x->size, x->type);
  }
  if (op == Op::FromHalfBits) return operation(op, DType::Float32, {x});
  return operation(op, op == Op::IsNan ? DType::Bool : x->type, {x});
}

Expr binary(Op op, const Expr& a, const Expr& b) {
  const DType type = common_type(a, b);
  const DType result = is_comparison(op) ? DType::Bool : type;
  check_operand(op, type);
  Expr left = typed(a, type);
  Expr right = typed(b, type);
  if (is_constant(left) && is_constant(right)) return operation(op, result, {left, right});

  // Constants go to the right, where passes and kernels look for them.
  if (traits_of(op).commutes && is_constant(left)) std::swap(left, right);
  if (is_constant(right)) {
    if (Expr simpler = without_constant(op, left, right)) return simpler;
  }
  const auto left_dim = as_small_dim(left);
  const auto right_dim = as_small_dim(right);
  if (left_dim && right_dim) {
    if (const auto dim = combine_dims(op, type, *left_dim, *right_dim)) return of_dim(*dim, result);
  }
  // Slices of slices: (i + 2) + 3 is i + 5.
  if (op == Op::Add && right_dim && left->op == Op::Add && as_small_dim(left->operands[1])) {
    return left->operands[0] + (left->operands[1] + right);
  }
  return operation(op, result, {left, right});
}

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  const DType type = common_type(then, otherwise);
  const Expr test = typed(condition, DType::Bool);
  Expr first = typed(then, type);
  Expr second = typed(otherwise, type);
  if (is_constant(test)) return test->constant.integer != 0 ? first : second;
  if (first == second) return first;
  const auto first_dim = as_small_dim(first);
  const auto second_dim = as_small_dim(second);
  if (test->op == Op::Size && first_dim && second_dim) return of_dim(select(test->size, *first_dim, *second_dim), type);
  return operation(Op::Select, type, {test, first, second});
}

Expr cast(const Expr& x, DType type) {
  invariant(type != DType::Float16, "graphs compute float16 as float32");
  if (x->type == type) return typed(x, type);
  if (holds_sizes(type) && !is_constant(x)) {
    const auto dim = is_float(x->type) && type != DType::Bool ? float_size(x) : as_small_dim(x);
    if (dim) return of_dim(*dim, type);
  }
  // A widening in between changes nothing.
  if (x->op == Op::Cast) {
    const DType from = x->operands[0]->type;
    const bool same_family = (is_float(from) && is_float(x->type)) || (!is_float(from) && is_signed_integer(x->type));
    if (same_family && bytes_of(x->type) > bytes_of(from)) return cast(x->operands[0], type);
  }
  return operation(Op::Cast, type, {x});
}

Expr bit_cast(const Expr& x, DType type) {
  require(bytes_of(x->type) == bytes_of(type), "{} and {} differ in width", x->type, type);
  return x->type == type ? x : operation(Op::BitCast, type, {x});
}

Expr clamp_index(const Expr& position, const Dim& size) { return max(min(position, size - 1), 0); }

std::optional<Dim> as_dim(const Expr& expr) {
  if (expr->op == Op::Size) return expr->size;
  if (is_constant(expr) && !is_float(expr->type)) return expr->constant.integer;
  return std::nullopt;
}

bool is_number(const Expr& expr, double value) {
  return is_constant(expr) && convert(expr->constant, expr->type, DType::Float64).real == value;
}

}  // namespace netkiln
