#include "graph/import/ops/activations.hpp"

#include <cmath>
#include <numbers>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

/// Adding or subtracting 1 would lose a small number's digits, so below this four terms of a series stand in.
Expr is_small(const Expr& x) { return unary(Op::Abs, x) < (x->type == DType::Float32 ? 0.03 : 0.0005); }

Expr exp_minus_one(const Expr& x) {
  return select(is_small(x), x * (x * (x * (x * (1.0 / 24) + 1.0 / 6) + 0.5) + 1), unary(Op::Exp, x) - 1);
}

Expr log_one_plus(const Expr& x) {
  return select(is_small(x), x * (x * (x * (x * -0.25 + 1.0 / 3) - 0.5) + 1), unary(Op::Log, x + 1));
}

Value prelu(Context& c) {
  const Value x = c.input(0);
  Value slope = c.input(1);
  // Before opset 7, a list of slopes has one for each channel.
  if (c.version() < 7 && slope->rank() == 1 && x->rank() > 2) slope = aligned_at(c.b, slope, 1, x->rank());
  return elementwise(c.b, {x, slope}, [](const Exprs& e) { return leaky_relu(e[0], e[1]); });
}

Expr chosen_gelu(const Context& c, const Expr& x) {
  return c.choice("approximate", {"none", "tanh"}) == "tanh" ? tanh_gelu(x) : gelu(x);
}
Expr swish(const Context& c, const Expr& x) { return x * unary(Op::Sigmoid, x * c.real("alpha")); }

Expr shrink(const Context& c, const Expr& x) {
  const Expr real = as_float(x);
  const double bias = c.real("bias");
  const double lambda = c.real("lambd");
  return cast(select(real < -lambda, real + bias, select(real > lambda, real - bias, 0)), x->type);
}

}  // namespace

Expr elu(const Expr& x, double alpha) { return select(x < 0, exp_minus_one(x) * alpha, x); }

/// log(1 + exp(x)), in a form that doesn't overflow.
Expr softplus(const Expr& x) { return max(x, 0) + log_one_plus(unary(Op::Exp, -unary(Op::Abs, x))); }

Expr gelu(const Expr& x) { return x * 0.5 * (unary(Op::Erf, x * (1 / std::numbers::sqrt2)) + 1); }

Expr tanh_gelu(const Expr& x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const double factor = 2 * std::sqrt(2 / std::numbers::pi);
  return x * unary(Op::Sigmoid, x * (x * x * (0.044715 * factor) + factor));
}

void add_activations(OperatorTable& table) {
  using X = const Expr&;
  using C = const Context&;
  const auto add = [&](const std::string& name, Expr (*formula)(C, X)) -> Operator& {
    return table.add(name, [=](Context& c) { return c.b.map(c.input(0)->shape, formula(c, element_of(c.input(0)))); });
  };
  add("Relu", [](C, X x) { return max(x, 0); });
  add("Sigmoid", [](C, X x) { return unary(Op::Sigmoid, x); });
  add("Tanh", [](C, X x) { return unary(Op::Tanh, x); });
  add("LeakyRelu", [](C c, X x) { return leaky_relu(x, c.real("alpha")); });
  add("ThresholdedRelu", [](C c, X x) { return thresholded_relu(x, c.real("alpha")); });
  add("Elu", [](C c, X x) { return elu(x, c.real("alpha")); });
  add("Selu", [](C c, X x) { return elu(x, c.real("alpha")) * c.real("gamma"); });
  add("Celu", [](C c, X x) { return select(x < 0, exp_minus_one(x / c.real("alpha")) * c.real("alpha"), x); });
  add("HardSigmoid", [](C c, X x) { return hard_sigmoid(x, c.real("alpha"), c.real("beta")); });
  add("HardSwish", [](C, X x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); });
  add("Swish", swish);
  add("Softsign", [](C, X x) { return softsign(x); });
  add("Softplus", [](C, X x) { return softplus(x); });
  add("Mish", [](C, X x) { return x * unary(Op::Tanh, softplus(x)); });
  add("Gelu", chosen_gelu);
  add("Expm1", [](C, X x) { return exp_minus_one(x); });
  add("Log1p", [](C, X x) { return log_one_plus(x); });
  add("Shrink", shrink);
  table.add("PRelu", prelu);
  for (const auto& [name, gate] : {std::pair("GeGLU", &chosen_gelu), {"SwiGLU", &swish}}) {
    table.add(name, [gate](Context& c) {
      const Shape& shape = c.input(0)->shape;
      return c.b.map(shape, gate(c, element_of(c.input(0))) * element_of(with_shape(c.b, c.input(1), shape, "B")));
    });
  }
  // ONNX has dropped these, but old models and ONNX Runtime's fused operators have them.
  const Schema two_numbers = make_schema("x", 1, {{"alpha", by_default(1.0)}, {"beta", by_default(1.0)}});
  add("ScaledTanh", [](C c, X x) { return unary(Op::Tanh, x * c.real("beta")) * c.real("alpha"); }).schema =
      two_numbers;
  add("ParametricSoftplus", [](C c, X x) { return softplus(x * c.real("beta")) * c.real("alpha"); }).schema =
      two_numbers;
}

}  // namespace netkiln::importer
