// TFLite's elementwise operators and reductions.

#include <numbers>

#include "graph/import/ops/activations.hpp"
#include "graph/import/ops/tflite.hpp"

namespace netkiln::importer {
namespace {

/// An operator's name in TFLite, and in ONNX.
using Rows = std::initializer_list<std::pair<const char*, const char*>>;

Expr floored_quotient(const Expr& x, const Expr& y) {
  if (is_float(x->type)) return unary(Op::Floor, x / y);
  const auto size = as_dim(x);
  const auto divisor = as_dim(y);
  if (size && divisor && divisor->lowest() > 0) return typed(floor_div(*size, *divisor), x->type);
  const Expr rest = x % y;
  return x / y - cast(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), x->type);
}

Expr has_sign_bit(const Expr& x) { return bit_cast(x, x->type == DType::Float32 ? DType::Int32 : DType::Int64) < 0; }

Expr angle(const Expr& y, const Expr& x) {
  const Expr rise = unary(Op::Abs, y);
  const Expr run = unary(Op::Abs, x);
  const Expr acute = unary(Op::Atan, select(equal(rise, run), cast(rise > 0, x->type), rise / run));
  const Expr magnitude = select(has_sign_bit(x), std::numbers::pi - acute, acute);
  return select(has_sign_bit(y), -magnitude, magnitude);
}

/// A condition that is a list chooses along the first axis.
Value select_operator(Context& c) {
  const bool is_list = c.input(0)->rank() == 1 && c.input(1)->rank() > 1;
  return c.apply("Where",
                 {is_list ? aligned_at(c.b, c.input(0), 0, c.input(1)->rank()) : c.input(0), c.input(1), c.input(2)});
}

/// The lowest bits come first, along a last axis that the narrower type has.
Value bitcast(Context& c) {
  const Value x = c.input(0);
  const DType to = output_type(c);
  require(!c.items()[0].half && to != DType::Float16 && to != DType::Bool && x->type != DType::Bool,
          "it is not supported for float16 or bool");
  const auto unsigned_like = [](DType type) { return dtype_named(fmt::format("uint{}", 8 * bytes_of(type))).value(); };
  const int from_bits = 8 * bytes_of(x->type);
  const int to_bits = 8 * bytes_of(to);
  if (from_bits == to_bits) return c.b.map(x->shape, bit_cast(element_of(x), to));
  if (from_bits > to_bits) {
    const Expr whole = bit_cast(element_of(x), unsigned_like(x->type));
    const Expr part = binary(Op::ShiftRight, whole, cast(coordinate(x->rank()) * to_bits, whole->type));
    return c.b.map(joined<Dim>({x->shape, {from_bits / to_bits}}), bit_cast(cast(part, unsigned_like(to)), to));
  }
  const Shape shape = sublist(c.input_of_rank_at_least(0, 1)->shape, 0, x->rank() - 1);
  c.b.unify(x->shape.back(), to_bits / from_bits, "the last axis and the ratio of the types' widths");
  Expr whole = typed(0, unsigned_like(to));
  for (int k = 0; k < to_bits / from_bits; ++k) {
    const Expr part = bit_cast(load(x, joined<Expr>({coordinates(shape), {k}})), unsigned_like(x->type));
    whole = whole | binary(Op::ShiftLeft, cast(part, whole->type), k * from_bits);
  }
  return c.b.map(shape, bit_cast(whole, to));
}

/// The range is first moved so that 0 is one of its levels.
Expr fake_quantised(const Context& c, const Expr& x) {
  require(!c.flag("narrow_range"), "narrow_range is not supported");
  const int64_t bits = c.integer("num_bits");
  require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, not {}", bits);
  const auto highest = static_cast<float>((1 << bits) - 1);
  const auto low = static_cast<float>(c.real("min"));
  const float step = (static_cast<float>(c.real("max")) - low) / highest;
  require(step > 0, "min must be below max");
  const float first = -std::round(std::clamp(-low / step, 0.0F, highest)) * step;
  return unary(Op::Floor, (clamp(x, first, first + highest * step) - first) * (1 / step) + 0.5) * step + first;
}

Value bucketize(Context& c) {
  const Reals given = c.get<Reals>("boundaries", {});
  const Value boundaries = c.b.constant(Tensor::of_reals(DType::Float32, {std::ssize(given)}, given));
  const Expr x = element_of(c.input(0));
  const DType type = is_float(x->type) ? x->type : DType::Float32;
  const Expr is_passed = ~(cast(x, type) < cast(load(boundaries, {counter(0)}), type));
  return c.b.map(c.input(0)->shape, fold(Op::Add, 0, given.size(), cast(is_passed, DType::Int32)));
}

/// The transform of the last two axes, which are cropped or padded to the given lengths.
Values rfft2d(Context& c) {
  Builder& b = c.b;
  const Value x = c.input_of_rank_at_least(0, 2);
  const Shape lengths = c.sizes(1);
  require(lengths.size() == 2, "it needs 2 lengths, not {}", lengths.size());
  const auto along = [&](Value signal, int k) {
    return c.apply(
        "DFT", {signal, b.from_elements({}, DType::Int64, {lengths[k]}), b.from_elements({}, DType::Int64, {k - 3})},
        {{"onesided", int64_t{k}}});
  };
  Value y = along(unsqueeze(b, x, x->rank()), 1);
  if (lengths[0] != 1 || x->shape[x->rank() - 2] != 1) y = along(y, 0);
  return {pick(b, y, x->rank(), 0), pick(b, y, x->rank(), 1)};
}

Value reduction(Context& c, const std::string& onnx_name) {
  if (c.input(0)->rank() == 0) return c.input(0);
  const Value axes = size_list(c.b, to_shape(c.known_integers(1)));
  return c.apply(onnx_name, {c.input(0), axes},
                 {{"keepdims", c.integer("keep_dims")}, {"noop_with_empty_axes", int64_t{1}}});
}

Value arg_best(Context& c, const std::string& onnx_name) {
  return cast(c.b, c.apply(onnx_name, {c.input(0)}, {{"axis", c.known_integer(1)}, {"keepdims", int64_t{0}}}),
              output_type(c));
}

Value softmax(Context& c, double factor, bool log) {
  const Value x = c.input_of_rank_at_least(0, 1);
  return c.b.softmax(factor == 1 ? x : c.b.map(x->shape, element_of(x) * factor), {x->rank() - 1, log});
}

Value l2_normalization(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 1);
  const Value squares =
      c.b.reduce(c.b.map(x->shape, element_of(x) * element_of(x)), {Op::Add, x->rank() - 1, x->rank()});
  return c.b.map(x->shape, element_of(x) / max(unary(Op::Sqrt, broadcast_element(squares, x->shape)), 1e-6));
}

Value local_response_normalization(Context& c) {
  const int64_t size = 2 * c.integer("radius") + 1;
  const Attributes same{{"size", size},
                        {"alpha", c.real("alpha") * static_cast<double>(size)},
                        {"beta", c.real("beta")},
                        {"bias", c.real("bias")}};
  return to_channels_last(c.b, c.apply("LRN", {to_channels_first(c.b, c.input_of_rank(0, 4))}, same));
}

void add_elementwise_operators(const TfliteTable& table) {
  for (const auto& [name, same] : Rows{{"ABS", "Abs"},
                                       {"CEIL", "Ceil"},
                                       {"COS", "Cos"},
                                       {"ELU", "Elu"},
                                       {"EXP", "Exp"},
                                       {"FLOOR", "Floor"},
                                       {"HARD_SWISH", "HardSwish"},
                                       {"LOG", "Log"},
                                       {"LOGICAL_NOT", "Not"},
                                       {"LOGISTIC", "Sigmoid"},
                                       {"NEG", "Neg"},
                                       {"RELU", "Relu"},
                                       {"ROUND", "Round"},
                                       {"SIGN", "Sign"},
                                       {"SIN", "Sin"},
                                       {"SQRT", "Sqrt"},
                                       {"TANH", "Tanh"},
                                       {"DENSIFY", "Identity"},
                                       {"QUANTIZE", "Identity"}}) {
    table.add_alias(name, "x", same);
  }
  for (const auto& [name, same] : Rows{{"BITWISE_XOR", "BitwiseXor"},
                                       {"EQUAL", "Equal"},
                                       {"FLOOR_MOD", "Mod"},
                                       {"GREATER", "Greater"},
                                       {"GREATER_EQUAL", "GreaterOrEqual"},
                                       {"LESS", "Less"},
                                       {"LESS_EQUAL", "LessOrEqual"},
                                       {"LOGICAL_AND", "And"},
                                       {"LOGICAL_OR", "Or"},
                                       {"MAXIMUM", "Max"},
                                       {"MINIMUM", "Min"},
                                       {"POW", "Pow"},
                                       {"PRELU", "PRelu"},
                                       {"STABLEHLO_ADD", "Add"},
                                       {"STABLEHLO_MAXIMUM", "Max"},
                                       {"STABLEHLO_MINIMUM", "Min"},
                                       {"STABLEHLO_MULTIPLY", "Mul"}}) {
    table.add_alias(name, "a b", same);
  }
  table.add_alias("ADD_N", "terms...", "Sum");
  table.add_alias("SELECT_V2", "condition a b", "Where");
  table.add("SELECT", "condition a b", {}, select_operator);

  using C = const Context&;
  using X = const Expr&;
  const auto add_unary = [&](const char* name, Expr (*formula)(C, X), Schema::AttributeRules options = {}) {
    table.add(name, "x", std::move(options),
              [=](Context& c) { return c.b.map(c.input(0)->shape, formula(c, element_of(c.input(0)))); });
  };
  add_unary("RSQRT", [](C, X x) { return 1 / unary(Op::Sqrt, x); });
  add_unary("SQUARE", [](C, X x) { return x * x; });
  add_unary("RELU6", [](C, X x) { return clamp(x, 0, 6); });
  add_unary("RELU_0_TO_1", [](C, X x) { return clamp(x, 0, 1); });
  add_unary("RELU_N1_TO_1", [](C, X x) { return clamp(x, -1, 1); });
  add_unary("ZEROS_LIKE", [](C, X x) { return typed(0, x->type); });
  add_unary("LEAKY_RELU", [](C c, X x) { return leaky_relu(x, c.real("alpha")); }, {{"alpha", by_default(0.0)}});
  add_unary(
      "GELU", [](C c, X x) { return c.flag("approximate") ? tanh_gelu(x) : gelu(x); },
      integer_options({"approximate"}));
  add_unary("FAKE_QUANT", fake_quantised,
            integer_options({"num_bits", "narrow_range"}, {{"min", by_default(0.0)}, {"max", by_default(0.0)}}));

  const auto add_binary = [&](const char* name, Expr (*formula)(X, X), std::string_view inputs = "a b") {
    table.add(name, inputs, with_activation(), [=](Context& c) {
      return elementwise(c.b, c.inputs(), [&](const Exprs& e) { return activated(c, formula(e[0], e[1])); });
    });
  };
  add_binary("ADD", [](X x, X y) { return x->type == DType::Bool ? x | y : x + y; });
  add_binary("SUB", [](X x, X y) { return x - y; });
  add_binary("MUL", [](X x, X y) { return x->type == DType::Bool ? x & y : x * y; });
  add_binary("DIV", [](X x, X y) { return x / y; });
  add_binary("FLOOR_DIV", floored_quotient);
  add_binary("NOT_EQUAL", [](X x, X y) { return ~equal(x, y); });
  add_binary("SQUARED_DIFFERENCE", [](X x, X y) { return (x - y) * (x - y); });
  add_binary("ATAN2", angle);
  add_binary("RIGHT_SHIFT", [](X x, X y) { return binary(Op::ShiftRight, x, clamp(y, 0, 8 * bytes_of(y->type) - 1)); });
  add_binary("REAL", [](X x, X) { return x; }, "real imaginary");
  add_binary("IMAG", [](X, X y) { return y; }, "real imaginary");
  add_binary("COMPLEX_ABS", [](X x, X y) { return unary(Op::Sqrt, x * x + y * y); }, "real imaginary");

  table.add("DEQUANTIZE", "x", {}, [](Context& c) { return Items{{cast(c.b, c.input(0), DType::Float32)}}; });
  table.add("CAST", "x", with_type(),
            [](Context& c) { return Items{map_as(c.b, c.input(0)->shape, element_of(c.input(0)), output_type(c))}; });
  table.add("BITCAST", "x", with_type(), bitcast);
  table.add("BUCKETIZE", "x", {{"boundaries", optional(Kind::Reals)}}, bucketize);
}

}  // namespace

Expr activated(const Context& c, const Expr& x) {
  const std::string name = c.choice("fused_activation_function", {"NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH"});
  if (name == "RELU") return max(x, 0);
  if (name == "RELU6") return clamp(x, 0, 6);
  if (name == "RELU_N1_TO_1") return clamp(x, -1, 1);
  return name == "TANH" ? unary(Op::Tanh, x) : x;
}

DType output_type(const Context& c) {
  const auto& name = c.get<std::string>("type");
  const auto type = dtype_named(name);
  if (!type) refuse("'{}' is not a type", name);
  return *type;
}

void add_tflite_arithmetic(OperatorTable& operators) {
  const TfliteTable table{operators};
  add_elementwise_operators(table);
  table.add("RFFT2D", "x lengths", {}, rfft2d);

  for (const auto& [name, same] : Rows{{"MEAN", "ReduceMean"},
                                       {"REDUCE_ALL", "ReduceMin"},
                                       {"REDUCE_ANY", "ReduceMax"},
                                       {"REDUCE_MAX", "ReduceMax"},
                                       {"REDUCE_MIN", "ReduceMin"},
                                       {"REDUCE_PROD", "ReduceProd"},
                                       {"SUM", "ReduceSum"}}) {
    table.add(name, "x axes", integer_options({"keep_dims"}), [same](Context& c) { return reduction(c, same); });
  }
  table.add("ARG_MAX", "x axis", with_type(), [](Context& c) { return arg_best(c, "ArgMax"); });
  table.add("ARG_MIN", "x axis", with_type(), [](Context& c) { return arg_best(c, "ArgMin"); });
  table.add("CUMSUM", "x axis", integer_options({"exclusive", "reverse"}),
            [](Context& c) { return c.apply("CumSum", c.inputs(), c.node().attributes); });
  const auto zero = by_default(0.0);
  table.add("SOFTMAX", "x", {{"beta", zero}}, [](Context& c) { return softmax(c, c.real("beta"), false); });
  table.add("LOG_SOFTMAX", "x", {}, [](Context& c) { return softmax(c, 1, true); });
  table.add("L2_NORMALIZATION", "x", {}, l2_normalization);
  table.add("LOCAL_RESPONSE_NORMALIZATION", "x",
            integer_options({"radius"}, {{"bias", zero}, {"alpha", zero}, {"beta", zero}}),
            local_response_normalization);

  for (const auto& [name, same] :
       Rows{{"RANDOM_UNIFORM", "RandomUniformLike"}, {"RANDOM_STANDARD_NORMAL", "RandomNormalLike"}}) {
    table.add(name, "shape", {}, [same](Context& c) { return c.apply(same, {c.b.map(c.sizes(0), 0.0)}); }).is_random =
        true;
  }
}

}  // namespace netkiln::importer
