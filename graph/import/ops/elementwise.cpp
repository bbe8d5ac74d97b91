// Arithmetic, comparisons, logic and casts.

#include <algorithm>
#include <cmath>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

using Binary = std::function<Expr(const Expr&, const Expr&)>;

Value combine(Context& c, const Binary& formula) {
  const Value x = c.input(0);
  Value y = c.input(1);
  // Before opset 7, an attribute could say where the second operand's axes start.
  if (c.flag("broadcast") && c.has("axis") && y->size() != 1) y = aligned_at(c.b, y, c.axis(x->rank()), x->rank());
  return elementwise(c.b, {x, y}, [&](const Exprs& e) { return formula(e[0], e[1]); });
}

Value combine_all(Context& c, Op op) {
  Value total = c.input(0);
  for (const Value next : sublist(c.inputs(), 1)) total = binary(c.b, op, total, next);
  return total;
}

/// The remainder with the sign of the divisor.
Expr floored_remainder(const Expr& x, const Expr& y) {
  const auto size = as_dim(x);
  const auto divisor = as_dim(y);
  if (size && divisor && divisor->lowest() >= 0 && !(size->is_constant() && divisor->is_constant())) {
    return typed(floor_mod(*size, *divisor), x->type);
  }
  const Expr rest = x % y;
  const Expr floored = select(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), rest + y, rest);
  if (!is_float(x->type)) return floored;
  const Expr magnitude = unary(Op::Abs, floored);  // A zero has the divisor's sign too.
  return select(y < 0, -magnitude, magnitude);
}

/// By squaring, so that it is exact.
Expr integer_power(Expr base, const Expr& exponent) {
  const Expr unit = equal(unary(Op::Abs, base), 1);
  // Outside 0 to 63 only the bases 0, 1 and -1 have a result, and for those the exponent's parity decides.
  const Expr bits = cast(select((exponent < 0) | (exponent > 63), (exponent & 1) + 62, exponent), DType::Int32);
  Expr result = typed(1, base->type);
  for (int bit = 1; bit < 64; bit *= 2) {
    result = result * select(equal(bits & bit, 0), 1, base);
    base = base * base;
  }
  return select((exponent < 0) & ~unit, 0, result);
}

bool is_known_and_whole(Value x) {
  for (int64_t k = 0; x->constant && k < x->constant->size(); ++k) {
    if (x->constant->real(k) != static_cast<int32_t>(x->constant->integer(k))) return false;
  }
  return x->constant.has_value();
}

Value power(Context& c) {
  return combine(c, [&](const Expr& base, const Expr& exponent) {
    if (is_float(base->type)) return binary(Op::Pow, base, cast(exponent, base->type));
    if (!is_float(exponent->type)) return integer_power(base, exponent);
    if (is_known_and_whole(c.input(1))) return integer_power(base, cast(exponent, DType::Int32));
    // The result is truncated, so float32's rounding would make it one too small.
    return cast(binary(Op::Pow, cast(base, DType::Float64), cast(exponent, DType::Float64)), base->type);
  });
}

Value clip(Context& c) {
  const Value x = c.input(0);
  Expr y = element_of(x);
  if (c.has("min")) y = max(y, c.real("min"));
  if (c.has("max")) y = min(y, c.real("max"));
  if (c.has_input(1)) y = max(y, c.scalar(1));
  if (c.has_input(2)) y = min(y, c.scalar(2));
  return c.b.map(x->shape, y);
}

Value is_inf(Context& c) {
  const Expr x = element_of(c.input(0));
  Expr found = typed(0, DType::Bool);
  if (c.flag("detect_positive")) found = found | equal(x, HUGE_VAL);
  if (c.flag("detect_negative")) found = found | equal(x, -HUGE_VAL);
  return c.b.map(c.input(0)->shape, found);
}

Items cast_to(Context& c, DType type) {
  const Value x = c.input(0);
  if (c.items()[0].declared_type() == type) return {{x, c.items()[0].half}};
  return {map_as(c.b, x->shape, element_of(x), type)};
}

Items cast_operator(Context& c) {
  if (c.items()[0].texts != nullptr) {
    constexpr int64_t kString = 8;
    require(c.version() > 1 && c.integer("to") == kString, "strings cannot be cast to numbers");
    return c.items();
  }
  if (c.version() > 1) return cast_to(c, onnx_type(c.integer("to")));
  // Version 1 names the type. These are the names of ONNX's numbers from 1 on.
  const Names names{"FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32", "INT64",
                    "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  return cast_to(c, onnx_type(std::ranges::find(names, c.choice("to", names)) - names.begin() + 1));
}

/// The bits of a float32 that float16 can hold, as float16's.
Expr half_bits(const Expr& x) {
  const Expr bits = bit_cast(x, DType::Int32);
  const Expr magnitude = unary(Op::Abs, x);
  const Expr top = binary(Op::ShiftRight, bits & 0x7fffffff, 13);
  const Expr finite = select(magnitude < 0x1p-14, cast(magnitude * 0x1p24, DType::Int32), top - ((127 - 15) << 10));
  const Expr unsigned_bits = select(magnitude < HUGE_VAL, finite, (top & 0x3ff) | 0x7c00);
  return cast(unsigned_bits | select(bits < 0, 0x8000, 0), DType::Uint16);
}

Items bit_cast_operator(Context& c) {
  const Value x = c.input(0);
  const DType from = c.items()[0].declared_type();
  const DType to = onnx_type(c.integer("to"));
  require(bytes_of(from) == bytes_of(to), "{} and {} differ in width", from, to);
  const Expr bits = from == DType::Float16 ? half_bits(unary(Op::RoundToHalf, element_of(x))) : element_of(x);
  if (to == DType::Float16) return {{c.b.map(x->shape, unary(Op::FromHalfBits, bit_cast(bits, DType::Uint16))), true}};
  return {{c.b.map(x->shape, from == DType::Bool || to == DType::Bool ? cast(bits, to) : bit_cast(bits, to))}};
}

Values dropout(Context& c) {
  const Value x = c.input(0);
  if (c.has_input(2)) {
    const Expr drops = c.has_input(1) ? ~equal(c.scalar(1), 0) : typed(1, DType::Bool);
    c.b.check(c.b.map({}, c.scalar(2) & drops), "training mode is not supported");
  }
  if (!c.wants_output(1)) return {x};
  return {x, c.b.map(x->shape, typed(1, c.version() < 10 ? x->type : DType::Bool))};
}

}  // namespace

void add_elementwise(OperatorTable& table) {
  const auto add_unary = [&](const std::string& name, const std::function<Expr(const Expr&)>& formula) {
    table.add(name, [=](Context& c) { return c.b.map(c.input(0)->shape, formula(element_of(c.input(0)))); });
  };
  const auto add_binary = [&](const std::string& name, const Binary& formula) {
    table.add(name, [=](Context& c) { return combine(c, formula); });
  };
  using Rows = std::initializer_list<std::pair<const char*, Op>>;

  for (const auto& [name, op] : Rows{
           {"Abs", Op::Abs},   {"Neg", Op::Neg},       {"Floor", Op::Floor}, {"Ceil", Op::Ceil},   {"Round", Op::Round},
           {"Sqrt", Op::Sqrt}, {"Exp", Op::Exp},       {"Log", Op::Log},     {"Sin", Op::Sin},     {"Cos", Op::Cos},
           {"Tan", Op::Tan},   {"Asin", Op::Asin},     {"Acos", Op::Acos},   {"Atan", Op::Atan},   {"Sinh", Op::Sinh},
           {"Cosh", Op::Cosh}, {"Asinh", Op::Asinh},   {"Acosh", Op::Acosh}, {"Atanh", Op::Atanh}, {"IsNaN", Op::IsNan},
           {"Not", Op::Not},   {"BitwiseNot", Op::Not}}) {
    add_unary(name, [op](const Expr& x) { return unary(op, x); });
  }
  add_unary("Erf", [](const Expr& x) { return cast(unary(Op::Erf, as_float(x)), x->type); });
  add_unary("Reciprocal", [](const Expr& x) { return 1 / x; });
  add_unary("Sign", [](const Expr& x) { return select(x > 0, 1, select(x < 0, -1, x)); });
  table.add("IsInf", is_inf);
  table.add("Clip", clip);

  for (const auto& [name, op] : Rows{{"Add", Op::Add},
                                     {"Sub", Op::Sub},
                                     {"Mul", Op::Mul},
                                     {"Div", Op::Div},
                                     {"And", Op::And},
                                     {"Or", Op::Or},
                                     {"Xor", Op::Xor},
                                     {"BitwiseAnd", Op::And},
                                     {"BitwiseOr", Op::Or},
                                     {"BitwiseXor", Op::Xor},
                                     {"Equal", Op::Equal},
                                     {"Less", Op::Less},
                                     {"LessOrEqual", Op::LessEqual}}) {
    add_binary(name, [op](const Expr& x, const Expr& y) { return binary(op, x, y); });
  }
  add_binary("Greater", [](const Expr& x, const Expr& y) { return x > y; });
  add_binary("GreaterOrEqual", [](const Expr& x, const Expr& y) { return x >= y; });
  table.add("Pow", power);
  table.add("Mod", [](Context& c) {
    return c.flag("fmod") ? binary(c.b, Op::Rem, c.input(0), c.input(1)) : combine(c, floored_remainder);
  });
  table.add("BitShift", [](Context& c) {
    const bool left = c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
    return binary(c.b, left ? Op::ShiftLeft : Op::ShiftRight, c.input(0), c.input(1));
  });

  for (const auto& [name, op] : Rows{{"Sum", Op::Add}, {"Min", Op::Min}, {"Max", Op::Max}}) {
    table.add(name, [op](Context& c) { return combine_all(c, op); });
  }
  table.add("Mean", [](Context& c) {
    const Value sum = combine_all(c, Op::Add);
    return c.b.map(sum->shape, element_of(sum) / c.items().size());
  });
  table.add("Where", [](Context& c) {
    return elementwise(c.b, c.inputs(), [](const Exprs& e) { return select(e[0], e[1], e[2]); });
  });

  table.add("Cast", cast_operator);
  table.add("CastLike", [](Context& c) { return cast_to(c, c.items()[1].declared_type()); });
  table.add("BitCast", bit_cast_operator);
  table.add("Identity", [](Context& c) { return c.items(); });
  table.add("Dropout", dropout);
}

}  // namespace netkiln::importer
