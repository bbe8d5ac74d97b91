// The fused float operators that ONNX Runtime's optimiser writes.

#include "graph/import/operators.hpp"
#include "graph/import/ops/activations.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/microsoft_transformers.hpp"
#include "graph/import/ops/normalizations.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

using How = Normalize::Kind;

Value biased(Builder& b, Value x, Value bias) { return bias == nullptr ? x : binary(b, Op::Add, x, bias); }

Value activated(Context& c, Expr (*activation)(const Expr&)) {
  const Value x = biased(c.b, c.input(0), c.optional_input(1));
  require(is_float(x->type), "expected float values, not {}", x->type);
  return c.b.map(x->shape, activation(element_of(x)));
}

Value quick_gelu(Context& c) {
  const Expr x = element_of(c.input(0));
  return c.b.map(c.input(0)->shape, x * unary(Op::Sigmoid, x * c.real("alpha")));
}

/// The simplified form has no shift, so its bias is one input earlier. Outputs 1 and 2 are for training.
Values skip_layer_normalization(Context& c, How kind) {
  const bool shifts = kind == How::Standard;
  const Value sum =
      biased(c.b, binary(c.b, Op::Add, c.input_of_rank_at_least(0, 1), c.input(1)), c.optional_input(shifts ? 4 : 3));
  const Normalize how{kind, sum->rank() - 1, c.real("epsilon")};
  return {normalize_layer(c.b, sum, how, c.input(2), shifts ? c.optional_input(3) : nullptr), nullptr, nullptr, sum};
}

Value simplified_layer_normalization(Context& c) {
  return normalize_layer(c.b, c.input(0), {How::RootMeanSquare, c.axis(c.input(0)->rank()), c.real("epsilon")},
                         c.input(1), nullptr);
}

Value fused_matmul(Context& c) {
  const auto operand = [&](size_t k, std::string_view transposed, std::string_view batch_second) {
    Value x = c.input(k);
    if (x->rank() < 2) return x;
    if (c.flag(batch_second)) x = move_axis(c.b, x, 0, x->rank() - 2);
    return c.flag(transposed) ? move_axis(c.b, x, x->rank() - 1, x->rank() - 2) : x;
  };
  const Value y = broadcast_matmul(c.b, operand(0, "transA", "transBatchA"), operand(1, "transB", "transBatchB"));
  require(is_float(y->type), "expected float values, not {}", y->type);
  return c.b.map(y->shape, element_of(y) * c.real("alpha"));
}

/// Applies the function that the attribute "activation" names.
Value with_activation(Context& c, Value y, const Reals& parameters) {
  const std::string name = c.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"});
  const auto parameter = [&](size_t k) {
    require(k < parameters.size(), "the activation {} lacks a parameter", name);
    return parameters[k];
  };
  Expr x = element_of(y);
  if (name == "Relu") x = max(x, 0);
  if (name == "Tanh" || name == "Sigmoid") x = unary(name == "Tanh" ? Op::Tanh : Op::Sigmoid, x);
  if (name == "LeakyRelu") x = leaky_relu(x, parameter(0));
  if (name == "Clip") x = clamp(x, parameter(0), parameter(1));
  if (name == "HardSigmoid") x = hard_sigmoid(x, parameter(0), parameter(1));
  return c.b.map(y->shape, x);
}

Value fused_conv(Context& c) {
  const Value sum = add_bias(c.b, convolve(c, c.input(0), c.input(1)), c.optional_input(2));
  const Value y = biased(c.b, to_channels_first(c.b, sum), c.optional_input(3));
  return with_activation(c, y, c.get<Reals>("activation_params", {}));
}

Value fused_gemm(Context& c) {
  Reals parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (!c.has(name)) break;
    parameters.push_back(c.real(name));
  }
  return with_activation(c, operator_table().all().at("Gemm").lower(c)[0].value, parameters);
}

}  // namespace

void add_microsoft(OperatorTable& table) {
  const auto add = [&](const std::string& name, const Schema& schema, const auto& lower) {
    table.add("com.microsoft." + name, lower).schema = schema;
  };
  add("Gelu", make_schema("X", 1), [](Context& c) { return activated(c, gelu); });
  add("BiasGelu", make_schema("A B", 1), [](Context& c) { return activated(c, gelu); });
  add("FastGelu", make_schema("X bias?", 1), [](Context& c) { return activated(c, tanh_gelu); });
  add("GemmFastGelu", make_schema("X W bias?", 1), [](Context& c) {
    const Value x = biased(c.b, broadcast_matmul(c.b, c.input(0), c.input(1)), c.optional_input(2));
    return c.b.map(x->shape, tanh_gelu(element_of(x)));
  });
  add("QuickGelu", make_schema("X", 1, {{"alpha", by_default(1.702)}}), quick_gelu);
  add("SkipLayerNormalization", make_schema("input skip gamma beta? bias?", 4, {{"epsilon", by_default(1e-12)}}),
      [](Context& c) { return skip_layer_normalization(c, How::Standard); });
  add("SkipSimplifiedLayerNormalization", make_schema("input skip gamma bias?", 4, {{"epsilon", by_default(1e-12)}}),
      [](Context& c) { return skip_layer_normalization(c, How::RootMeanSquare); });
  add("FusedMatMul",
      make_schema("A B", 1,
                  {{"alpha", by_default(1.0)},
                   {"transA", by_default(0)},
                   {"transB", by_default(0)},
                   {"transBatchA", by_default(0)},
                   {"transBatchB", by_default(0)}}),
      fused_matmul);
  Schema conv = make_schema("X W B? Z?", 1, window_attributes());
  conv.attributes.insert(
      {{"group", by_default(1)}, {"activation", optional(Kind::Text)}, {"activation_params", optional(Kind::Reals)}});
  add("FusedConv", conv, fused_conv);
  add("FusedGemm",
      make_schema("A B C?", 1,
                  {{"alpha", by_default(1.0)},
                   {"beta", by_default(1.0)},
                   {"transA", by_default(0)},
                   {"transB", by_default(0)},
                   {"activation", optional(Kind::Text)},
                   {"activation_alpha", optional(Kind::Real)},
                   {"activation_beta", optional(Kind::Real)}}),
      fused_gemm);
  add_microsoft_transformers(table);

  // ONNX Runtime puts this one in ONNX's own domain.
  table.add("SimplifiedLayerNormalization", simplified_layer_normalization).schema = make_schema(
      "X scale", 2, {{"axis", by_default(-1)}, {"epsilon", by_default(1e-5)}, {"stash_type", by_default(1)}});
}

}  // namespace netkiln::importer
