// Integer operations and conversions. Bit patterns are uint32, since most int32 constants become uniforms.

#include "backends/gpu/portable_math.hpp"

#include <algorithm>
#include <cmath>

namespace netkiln::gpu {
namespace {

Expr as_unsigned(const Expr& x) { return cast(x, DType::Uint32); }

bool is_natural(const Expr& x, int depth = 8) {
  if (x->op == Op::Coordinate || x->op == Op::Counter || !is_signed_integer(x->type)) return true;
  if (const auto dim = as_dim(x)) return dim->lowest() >= 0;
  if (depth == 0) return false;
  const auto natural = [&](const Expr& operand) { return is_natural(operand, depth - 1); };
  switch (x->op) {
    case Op::Max: return std::ranges::any_of(x->operands, natural);
    case Op::Add:
    case Op::Mul:  // Positions don't wrap, but data may.
      return x->type == DType::Int32 && !depends_on(x, kLoadBit | kArgumentBit) &&
             std::ranges::all_of(x->operands, natural);
    case Op::Min:
    case Op::Div:
    case Op::Rem:
    case Op::Select: return std::ranges::all_of(x->operands, natural);
    default: return false;
  }
}

Expr divide_naturals(Op op, const Expr& a, const Expr& b) {
  // Where a position is divided by a size of 0, there are no elements to compute.
  if (depends_on(a, kCoordinateBits) && !depends_on(a, kLoadBit) && b->op == Op::Size) return binary(op, a, max(b, 1));
  return select(equal(b, 0), 0, binary(op, a, max(b, 1)));
}

Expr divide_integers(Op op, const Expr& a, const Expr& b) {
  if (is_natural(a) && is_natural(b)) return divide_naturals(op, a, b);
  const auto magnitude = [](const Expr& x) { return as_unsigned(unary(Op::Abs, cast(x, DType::Int32))); };
  const Expr result = divide_naturals(op, magnitude(a), magnitude(b));
  const Expr negative = op == Op::Div ? binary(Op::Xor, a < 0, b < 0) : a < 0;
  // By way of int32: as an int64, a uint32 is never negative, and a later cast would rely on that.
  return cast(bit_cast(select(negative, 0 - result, result), DType::Int32), a->type);
}

Expr shift(Op op, const Expr& x, const Expr& count) {
  const Expr in_range = as_unsigned(count) < 32;
  if (op == Op::ShiftRight && is_signed_integer(x->type)) return binary(op, x, select(in_range, count, 31));
  return select(in_range, binary(op, x, count & 31), 0);
}

Expr truncated(const Expr& x, DType type) {
  if (type == DType::Bool) return ~equal(x, 0) | is_nan(x);
  const bool is_unsigned = type == DType::Uint32 || type == DType::Uint64;
  const double end = is_unsigned ? 0x1p32 : 0x1p31;
  const Expr inside = clamp(x, is_unsigned ? 0 : -end, std::nextafter(static_cast<float>(end), 0.0F));
  const Expr bits = as_unsigned(cast(inside, is_unsigned ? DType::Uint32 : DType::Int32));
  const Expr saturated = select(is_nan(x), 0, select(x >= end, static_cast<int64_t>(end) - 1, bits));
  return cast(is_unsigned ? saturated : bit_cast(saturated, DType::Int32), type);
}

/// GPUs may give 1.9999999 for 6 / 3, which floor() would turn into a wrong pixel. This mends the quotients of whole
/// divisors that are multiples of a half, and leaves a correctly rounded one as it is.
Expr mended_quotient(const Expr& quotient) {
  const Expr& a = quotient->operands[0];
  const Expr& b = quotient->operands[1];
  const Expr nearest = unary(Op::Round, quotient * 2) * 0.5;
  const Expr is_exact = equal(unary(Op::Floor, b), b) & (unary(Op::Abs, a) < 0x1p22) & equal(nearest * b, a);
  return select(is_exact, nearest, quotient);
}

bool rounds_to_whole(const Expr& x) {
  if (x->op == Op::Cast) return is_integer(x->type) && is_float(x->operands[0]->type);
  return x->op == Op::Floor || x->op == Op::Ceil || x->op == Op::Round;
}

}  // namespace

Expr portable_operation(const Expr& operation) {
  const Op op = operation->op;
  if (op == Op::Fold && is_float(operation->type) && (operation->combine == Op::Min || operation->combine == Op::Max)) {
    return portable_extreme(operation);
  }
  if (!traits_of(op).is_computed() || op == Op::BitCast || op == Op::FromHalfBits || op == Op::Select ||
      is_comparison(op))
    return operation;
  const Expr& a = operation->operands.front();
  const Expr& b = operation->operands.back();
  if (op == Op::Cast) return is_float(a->type) ? truncated(a, operation->type) : operation;
  if (is_float(a->type)) return portable_float_operation(operation);
  switch (op) {
    case Op::Neg: return 0 - a;
    case Op::Abs: return is_signed_integer(a->type) ? operation : a;
    case Op::Div:
    case Op::Rem: return divide_integers(op, a, b);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(op, a, b);
    default: return operation;
  }
}

Expr portable(const Expr& formula) {
  const bool rounds = std::ranges::any_of(nodes_of(formula), rounds_to_whole);
  return rewrite(formula, [&](const Expr& part) {
    return rounds && part->op == Op::Div && is_float(part->type) ? mended_quotient(part) : portable_operation(part);
  });
}

}  // namespace netkiln::gpu
