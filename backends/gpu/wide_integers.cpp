#include "backends/gpu/wide_integers.hpp"

#include <algorithm>

#include "backends/gpu/layout.hpp"
#include "graph/build/rewriter.hpp"

namespace netkiln::gpu {
namespace {

constexpr const char* kOverflow = "a 64-bit integer doesn't fit the 32 bits in which a GPU holds it. Use wasm";

DType narrow_type(DType wide) { return wide == DType::Int64 ? DType::Int32 : DType::Uint32; }
bool fits(DType wide, Scalar value) { return narrow(value, narrow_type(wide)).integer == value.integer; }
Expr real(const Expr& x) { return cast(x, DType::Float32); }

/// The result in floats, for operations that can overflow.
Expr estimate(const Expr& x) {
  const auto operand = [&](size_t k) { return real(x->operands[k]); };
  switch (x->op) {
    case Op::Neg:
    case Op::Abs: return unary(x->op, operand(0));
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return binary(x->op, operand(0), operand(1));
    case Op::Div: return select(equal(operand(1), 0), 0, operand(0) / operand(1));
    case Op::ShiftLeft: return operand(0) * binary(Op::Pow, 2.0, min(operand(1), 63));
    case Op::Fold:
      if (x->combine == Op::Min || x->combine == Op::Max) return {};
      return fold(x->combine, x->id, x->operands[0], operand(1));
    default: return {};
  }
}

/// Whether this operation overflows, given operands that fit.
Expr overflows(const Expr& x) {
  const Expr never = typed(0, DType::Bool);
  if (!is_wide_integer(x->type)) return never;
  const bool is_signed = x->type == DType::Int64;
  if (x->op == Op::Not) return typed(is_signed ? 0 : 1, DType::Bool);
  if (x->op == Op::Cast || x->op == Op::BitCast) {
    const Expr& from = x->operands[0];
    if (is_float(from->type)) return is_signed ? (from >= 0x1p31) | (from < -0x1p31) : from >= 0x1p32;
    const bool keeps_sign = is_signed == is_signed_integer(from->type) || (is_signed && bytes_of(from->type) < 4);
    return keeps_sign || (!is_signed && !is_signed_integer(from->type)) ? never : cast(from, DType::Int32) < 0;
  }
  const Expr expected = estimate(x);
  if (!expected) return never;
  // A result that has wrapped is off by 2^32 or more, and rounding by far less.
  const Expr error = unary(Op::Abs, expected - real(cast(x, narrow_type(x->type))));
  return (error > 0x1p30) | unary(Op::IsNan, error);
}

/// `i < 0 ? i + size : i`, as every Gather has it.
bool counts_from_end(const Expr& choice) {
  const Expr& sum = choice->operands[1];
  if (sum->op != Op::Add || choice->operands[0] != (sum->operands[0] < 0)) return false;
  const auto size = as_dim(sum->operands[1]);
  return size && size->lowest() >= 0;
}

/// Whether an overflow reaches the formula's value.
Expr any_overflow(const Expr& formula) {
  std::unordered_map<Expr, Expr> flags;
  for (const Expr& x : nodes_of(formula)) {
    const auto of = [&](size_t k) { return flags.at(x->operands[k]); };
    Expr flag = overflows(x);
    if (x->op == Op::Select) {
      flag = of(0) | (counts_from_end(x) ? of(2) : select(x->operands[0], of(1), of(2)));
    } else if (x->op == Op::Fold) {
      flag = flag | of(0) | (is_number(of(1), 0) ? of(1) : fold(Op::Max, x->id, x->operands[0], of(1)));
    } else {
      for (size_t k = 0; k < x->operands.size(); ++k) flag = flag == of(k) ? flag : flag | of(k);
    }
    flags[x] = flag;
  }
  return flags.at(formula);
}

/// A sum of products in three forms that 32 bits can hold.
struct Dividend {
  Expr low;       ///< Its lowest 32 bits.
  Expr estimate;  ///< Its value as a float.
  Expr bound;     ///< The same of the magnitudes, to which that float's error is proportional.
};

Dividend dividend_of(const Expr& x, int depth = 3) {
  if (depth == 0 || (x->op != Op::Add && x->op != Op::Sub && x->op != Op::Mul)) {
    return {bit_cast(cast(x, DType::Int32), DType::Uint32), real(x), unary(Op::Abs, real(x))};
  }
  const Dividend a = dividend_of(x->operands[0], depth - 1);
  const Dividend b = dividend_of(x->operands[1], depth - 1);
  return {binary(x->op, a.low, b.low), binary(x->op, a.estimate, b.estimate),
          binary(x->op == Op::Mul ? Op::Mul : Op::Add, a.bound, b.bound)};
}

/// In `position * from / to`, as in a long Resize, the product may pass 32 bits though the result doesn't. Floats give
/// the quotient nearly, and the lowest bits of what is then left over mend it.
Expr long_division(const Expr& x) {
  if ((x->op != Op::Div && x->op != Op::Rem) || x->type != DType::Int64) return x;
  const Dividend dividend = dividend_of(x->operands[0]);
  const Expr& top = x->operands[0];
  const auto is_product = [](const Expr& part) { return part->op == Op::Mul; };
  if (dividend.estimate == real(top) || (!is_product(top) && std::ranges::none_of(top->operands, is_product))) return x;

  const Expr divisor = cast(x->operands[1], DType::Int32);
  const Expr nearly = unary(Op::Round, dividend.estimate / real(divisor) * (1 - 0x1p-22));
  // Where floats are too coarse, this conversion overflows, and that rejects the run.
  const Expr guess = cast(select(equal(divisor, 0), 0, select(dividend.bound < 0x1p48, nearly, 0x1p40)), DType::Int64);
  const Expr left = bit_cast(dividend.low - dividend_of(guess).low * dividend_of(x->operands[1], 0).low, DType::Int32);
  const Expr quotient = guess + cast(left / divisor, DType::Int64);
  const Expr rest = left % divisor;
  // The remainder has to have the dividend's sign.
  const Expr is_too_far =
      ~equal(quotient, 0) & ~equal(rest, 0) & binary(Op::Xor, rest < 0, binary(Op::Xor, quotient < 0, divisor < 0));
  const Expr step = select(is_too_far, select(quotient < 0, -1, 1), 0);
  return x->op == Op::Div ? quotient - cast(step, DType::Int64) : cast(rest + step * divisor, DType::Int64);
}

/// Whether an operation on 64-bit integers has to be watched.
bool may_overflow(const Expr& x) {
  return (x->op == Op::Size && x->type == DType::Int64) || !is_number(overflows(x), 0);
}

Values add_checks(Rewriter& b, const Node& node) {
  if (node.as<Map>() == nullptr || !uses_wide_integers(node.formula)) return {};
  const Expr formula = rewrite(node.formula, long_division);
  for (const Expr& x : nodes_of(node.formula)) {
    if (x->op != Op::Size || x->type != DType::Int64) continue;
    b.guard(min(is_at_most(INT32_MIN, x->size), is_at_most(x->size, INT32_MAX)), kOverflow);
  }
  const Expr flag = any_overflow(formula);
  if (!is_number(flag, 0)) b.check(b.map(node.output()->shape, flag), kOverflow);
  return {b.map(node.output()->shape, formula)};
}

}  // namespace

bool uses_wide_integers(const Expr& formula) {
  return std::ranges::any_of(nodes_of(formula), [](const Expr& x) { return is_wide_integer(x->type); });
}

bool needs_checks(const Expr& formula) { return std::ranges::any_of(nodes_of(formula), may_overflow); }

bool fits_32_bits(const Tensor& tensor) {
  for (int64_t k = 0; is_wide_integer(tensor.type()) && k < tensor.size(); ++k) {
    if (!fits(tensor.type(), tensor.get(k))) return false;
  }
  return true;
}

bool constants_fit_32_bits(const Expr& formula) {
  const auto is_too_wide = [](const Expr& x) {
    return x->op == Op::Constant && is_wide_integer(x->type) && !fits(x->type, x->constant);
  };
  // A bound that no 32-bit number passes.
  const auto is_idle_bound = [&](const Expr& x) {
    const Expr& bound = x->operands.back();
    const bool is_below = x->type == DType::Int64 && bound->constant.integer < 0;
    return x->op == (is_below ? Op::Max : Op::Min);
  };
  return !(formula && is_too_wide(formula)) && std::ranges::all_of(nodes_of(formula), [&](const Expr& x) {
    return std::ranges::none_of(x->operands, is_too_wide) || is_idle_bound(x);
  });
}

Graph check_overflows(const Graph& graph) { return Rewriter::run(graph, add_checks); }

}  // namespace netkiln::gpu
