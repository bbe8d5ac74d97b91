// The fused float operators that ONNX Runtime's optimiser writes.

#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/ops/activations.hpp"
#include "graph/import/ops/common.hpp"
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

/// Applies the operator that the attribute "activation" names.
Value with_activation(Context& c, Value y, Attributes parameters) {
  const std::string name =
      c.choice("activation",
               {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid", "HardSwish", "Elu", "Selu", "Celu",
                "Softplus", "Softsign", "ThresholdedRelu", "ScaledTanh", "ParametricSoftplus", "Mish", "Gelu"});
  if (name.empty()) return y;
  // ONNX Runtime passes over parameters that the activation lacks.
  const auto is_unused = [&](const auto& entry) {
    return !schema_of(name, limits::kNewestOpset)->attributes.contains(entry.first);
  };
  if (name != "Clip") {
    std::erase_if(parameters, is_unused);
    return c.apply(name, {y}, parameters);
  }
  require(parameters.contains("alpha") && parameters.contains("beta"), "the activation Clip lacks a parameter");
  return c.b.map(y->shape, clamp(element_of(y), std::get<double>(parameters.at("alpha")),
                                 std::get<double>(parameters.at("beta"))));
}

Value fused_conv(Context& c) {
  const Value sum = add_bias(c.b, convolve(c, c.input(0), c.input(1)), c.optional_input(2));
  const Value y = biased(c.b, to_channels_first(c.b, sum), c.optional_input(3));
  Attributes parameters;
  const auto listed = c.get<Reals>("activation_params", {});
  const bool is_selu = c.get<std::string>("activation", "") == "Selu";
  if (!listed.empty()) parameters["alpha"] = listed[0];
  if (listed.size() > 1) parameters[is_selu ? "gamma" : "beta"] = listed[1];
  return with_activation(c, y, parameters);
}

Value fused_gemm(Context& c) {
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (c.has("activation_" + name)) parameters[name] = c.real("activation_" + name);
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
                   {"activation_beta", optional(Kind::Real)},
                   {"activation_gamma", optional(Kind::Real)}}),
      fused_gemm);

  // ONNX Runtime puts this one in ONNX's own domain.
  table.add("SimplifiedLayerNormalization", simplified_layer_normalization).schema = make_schema(
      "X scale", 2, {{"axis", by_default(-1)}, {"epsilon", by_default(1e-5)}, {"stash_type", by_default(1)}});
}

}  // namespace netkiln::importer
