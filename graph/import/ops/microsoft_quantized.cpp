// The operators that ONNX Runtime's quantiser writes. Those that aren't products dequantise, compute in float32 and
// quantise again, which passes fuse into one kernel.

#include "graph/import/operators.hpp"
#include "graph/import/ops/activations.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/quantized.hpp"
#include "graph/import/ops/recurrent.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

Expr real_scalar(const Context& c, size_t k) { return typed(c.scalar(k), DType::Float32); }

/// Input k as floats. Its scale and zero point are the next two inputs.
Value real_input(const Context& c, size_t k) {
  const Value x = c.input(k);
  return c.b.map(x->shape, dequantize(element_of(x), real_scalar(c, k + 1), c.has_input(k + 2) ? c.scalar(k + 2) : 0));
}

/// `y` with the scale in input k and the zero point after it. Without one, it gets the type of input 0.
Value quantized_output(const Context& c, Value y, size_t k) {
  const Expr zero_point = c.has_input(k + 1) ? c.scalar(k + 1) : typed(0, c.input(0)->type);
  return c.b.map(y->shape, quantize(element_of(y), real_scalar(c, k), zero_point));
}

Value qlinear_unary(const Context& c, const std::function<Expr(const Expr&)>& formula) {
  const Value x = real_input(c, 0);
  return quantized_output(c, c.b.map(x->shape, formula(element_of(x))), 3);
}

Value qlinear_pool(const Context& c, const std::function<Value(Value)>& pool) {
  c.input_of_rank_at_least(0, 3);
  const Value x = real_input(c, 0);
  return quantized_output(c, c.flag("channels_last") ? pool(x) : to_channels_first(c.b, pool(to_channels_last(c.b, x))),
                          3);
}

Value qlinear_softmax(Context& c) {
  const Value x = real_input(c, 0);
  const size_t axis = c.axis(x->rank());
  const Value rows = as_three_axes(c.b, x, axis, c.integer("opset") < 13 ? x->rank() : axis + 1);
  return quantized_output(c, c.b.reshape(c.b.softmax(rows, {1}), x->shape), 3);
}

Value qlinear_concat(Context& c) {
  Values parts;
  for (size_t k = 2; k < c.items().size(); k += 3) parts.push_back(quantized_output(c, real_input(c, k), 0));
  return c.b.concat(parts, c.axis(parts[0]->rank()));
}

Value qlinear_where(Context& c) {
  const auto choose = [](const Exprs& e) { return select(e[0], e[1], e[2]); };
  return quantized_output(c, elementwise(c.b, {c.input(0), real_input(c, 1), real_input(c, 4)}, choose), 7);
}

Value qgemm(Context& c) {
  Builder& b = c.b;
  const auto operand = [&](size_t k, std::string_view transposed) {
    return move_axis(b, c.input_of_rank(k, 2), c.flag(transposed) ? 1 : 0, 0);
  };
  Value sums = integer_product(b, operand(0, "transA"), c.input(2), operand(3, "transB"), c.input(5));
  if (c.has_input(6)) sums = b.map(sums->shape, element_of(sums) + stretched_element(b, c.input(6), sums->shape));
  const Value y = scaled_sums(b, sums, b.map({}, real_scalar(c, 1) * c.real("alpha")), c.input(4), nullptr);
  return c.has_input(7) ? quantized_output(c, y, 7) : y;
}

Value dynamic_quantize_matmul(Context& c) {
  const auto [left, scale, zero_point] = quantize_dynamically(c.b, c.input(0));
  const Value sums = integer_product(c.b, left, zero_point, c.input(1), c.optional_input(3));
  return scaled_sums(c.b, sums, scale, c.input(2), c.optional_input(4));
}

Value matmul_integer_to_float(Context& c) {
  const Value sums = integer_product(c.b, c.input(0), c.optional_input(4), c.input(1), c.optional_input(5));
  return scaled_sums(c.b, sums, c.input(2), c.input(3), c.optional_input(6));
}

/// The weights are dequantised at load, and the activations stay float32.
Values dynamic_quantize_lstm(Context& c) {
  const auto weights = [&](size_t k, size_t scale) {
    const Value stored = c.input_of_rank(k, 3);  // [directions, inputs, 4 * H]
    const auto parameter = [&](size_t input) {
      const Value values = c.input_of_rank_at_least(input, 1);
      return stretched_element(c.b, c.b.reshape(values, {values->shape[0], 1, product(values->shape, 1)}),
                               stored->shape);
    };
    return transpose(
        c.b, c.b.map(stored->shape, dequantize(element_of(stored), parameter(scale), parameter(scale + 1))), {0, 2, 1});
  };
  return lstm_with(c, weights(1, 8), weights(2, 10));
}

}  // namespace

void add_microsoft_quantized(OperatorTable& table) {
  const auto add = [&](const std::string& name, const Schema& schema, const auto& lower) {
    table.add("com.microsoft." + name, lower).schema = schema;
  };
  const auto unary_schema = [](const Schema::AttributeRules& attributes) {
    return make_schema("X X_scale X_zero_point? Y_scale Y_zero_point?", 1, attributes);
  };
  add("QuantizeLinear", make_schema("x y_scale y_zero_point?", 1, {{"axis", optional(Kind::Integer)}}),
      quantize_linear);
  add("DequantizeLinear", make_schema("x x_scale x_zero_point?", 1, {{"axis", optional(Kind::Integer)}}),
      dequantize_linear);

  for (const Op op : {Op::Add, Op::Mul}) {
    add(op == Op::Add ? "QLinearAdd" : "QLinearMul",
        make_schema("A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?", 1),
        [op](Context& c) { return quantized_output(c, binary(c.b, op, real_input(c, 0), real_input(c, 3)), 6); });
  }
  add("QLinearSigmoid", unary_schema({}),
      [](Context& c) { return qlinear_unary(c, [](const Expr& x) { return unary(Op::Sigmoid, x); }); });
  add("QLinearLeakyRelu", unary_schema({{"alpha", by_default(0.01)}}),
      [](Context& c) { return qlinear_unary(c, [&](const Expr& x) { return leaky_relu(x, c.real("alpha")); }); });
  add("QLinearSoftmax", unary_schema({{"axis", by_default(-1)}, {"opset", required(Kind::Integer)}}), qlinear_softmax);
  add("QLinearGlobalAveragePool", unary_schema({{"channels_last", by_default(0)}}),
      [](Context& c) { return qlinear_pool(c, [&](Value x) { return global_average_pool(c.b, x); }); });
  Schema pool = unary_schema(window_attributes());
  for (const char* flag : {"channels_last", "ceil_mode", "count_include_pad"}) pool.attributes[flag] = by_default(0);
  add("QLinearAveragePool", pool,
      [](Context& c) { return qlinear_pool(c, [&](Value x) { return average_pool(c, x); }); });
  add("QLinearConcat", make_schema("Y_scale Y_zero_point inputs...", 1, {{"axis", required(Kind::Integer)}}),
      qlinear_concat);
  add("QLinearWhere", make_schema("condition X x_scale x_zero_point Y y_scale y_zero_point z_scale z_zero_point", 1),
      qlinear_where);

  add("QGemm",
      make_schema("A a_scale a_zero_point B b_scale b_zero_point C? y_scale? y_zero_point?", 1,
                  {{"alpha", by_default(1.0)}, {"transA", by_default(0)}, {"transB", by_default(0)}}),
      qgemm);
  add("DynamicQuantizeMatMul", make_schema("A B b_scale b_zero_point? bias?", 1), dynamic_quantize_matmul);
  add("MatMulIntegerToFloat", make_schema("A B a_scale b_scale a_zero_point? b_zero_point? bias?", 1),
      matmul_integer_to_float);
  add("DynamicQuantizeLSTM",
      make_schema("X W R B? sequence_lens? initial_h? initial_c? P? W_scale W_zero_point R_scale R_zero_point", 3,
                  {{"activations", optional(Kind::Texts)},
                   {"activation_alpha", optional(Kind::Reals)},
                   {"activation_beta", optional(Kind::Reals)},
                   {"clip", optional(Kind::Real)},
                   {"direction", optional(Kind::Text)},
                   {"hidden_size", optional(Kind::Integer)},
                   {"input_forget", by_default(0)}}),
      dynamic_quantize_lstm);
}

}  // namespace netkiln::importer
