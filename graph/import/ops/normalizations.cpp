#include "graph/import/ops/normalizations.hpp"

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

using How = Normalize::Kind;

Value mean_over(Builder& b, Value x, const Axes& axes) {
  const Value sum = reduce(b, x, Op::Add, axes, true);
  Dim count = 1;
  for (const size_t axis : axes) count *= x->shape[axis];
  return b.map(sum->shape, element_of(sum) / count);
}

/// The mean over some axes, and the variance around it.
std::pair<Value, Value> moments(Builder& b, Value x, const Axes& axes) {
  const Value mean = mean_over(b, x, axes);
  const Expr centred = element_of(x) - broadcast_element(mean, x->shape);
  return {mean, mean_over(b, b.map(x->shape, centred * centred), axes)};
}

Value normalize_trailing(Builder& b, Value x, const Normalize& how) {
  const Shape rows = joined<Dim>({sublist(x->shape, 0, how.axis), {product(x->shape, how.axis)}});
  return b.reshape(b.normalize(b.reshape(x, rows), how), x->shape);
}

Value scale_channels(Builder& b, Value x, Value scale, Value bias) {
  return b.map(x->shape, element_of(x) * along_axis(b, scale, 1, x->shape[1], "the scale") +
                             along_axis(b, bias, 1, x->shape[1], "the bias"));
}

/// In training mode the statistics are the batch's own, and the running ones are outputs 1 and 2.
Values batch_normalization(Context& c) {
  Builder& b = c.b;
  const Value x = c.input_of_rank_at_least(0, 1);
  // With spatial = 0, each position has its own statistics.
  const bool per_position = c.integer("spatial", 1) == 0 && c.input(1)->rank() > 1;
  const Shape shape = x->rank() == 1 ? Shape{1} : sublist(x->shape, 1, per_position ? SIZE_MAX : 2);
  const auto given = [&](size_t k, std::string_view what) {
    return cast(element_of(with_shape(b, c.input(k), shape, what)), x->type);
  };
  Expr mean = given(3, "the mean");
  Expr variance = given(4, "the variance");
  Values results(1);
  if (c.version() < 14 ? c.wants_output(1) && !c.flag("is_test") : c.flag("training_mode")) {
    const auto [own_mean, own_variance] = moments(b, x, joined({Axes{0}, axis_range(1 + shape.size(), x->rank())}));
    const double kept = c.real("momentum");
    for (const auto& [statistic, own] : {std::pair(&mean, own_mean), {&variance, own_variance}}) {
      const Expr running = std::exchange(*statistic, element_of(b.reshape(own, shape)));
      results.push_back(b.map(shape, cast(running * kept + *statistic * (1 - kept), c.input(3)->type)));
    }
  }
  const Value scale = b.map(shape, given(1, "the scale") / unary(Op::Sqrt, variance + c.real("epsilon")));
  const Value shift = b.map(shape, given(2, "the bias") - mean * element_of(scale));
  const Index at = x->rank() == 1 ? Index{0} : sublist(coordinates(x->shape), 1, 1 + shape.size());
  results[0] = b.map(x->shape, element_of(x) * load(scale, at) + load(shift, at));
  return results;
}

Value instance_normalization(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  return scale_channels(c.b, normalize_trailing(c.b, x, {How::Standard, 2, c.real("epsilon")}), c.input(1), c.input(2));
}

Value group_normalization(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  const int64_t groups = c.positive("num_groups");
  const Dim group_size = divide_evenly(c.b, x->shape[1], groups, "the number of channels");
  const Value grouped = c.b.reshape(x, {x->shape[0], groups, group_size * product(x->shape, 2)});
  const Value normal = c.b.normalize(grouped, {How::Standard, 2, c.real("epsilon")});
  // Version 18 has one scale for each group, and later ones have one for each channel.
  const Value scaled =
      scale_channels(c.b, c.version() < 21 ? normal : c.b.reshape(normal, x->shape), c.input(1), c.input(2));
  return c.b.reshape(scaled, x->shape);
}

Values layer_normalization(Context& c) {
  const Value x = c.input(0);
  const Normalize how{How::Standard, c.axis(x->rank()), c.real("epsilon")};
  const Value y = normalize_layer(c.b, x, how, c.input(1), c.optional_input(2));
  if (c.output_count() == 1) return {y};
  const DType stash = computed_as(onnx_type(c.integer("stash_type")));
  const auto [mean, variance] = moments(c.b, x, axis_range(how.axis, x->rank()));
  return {y, cast(c.b, mean, stash),
          c.b.map(mean->shape, cast(1 / unary(Op::Sqrt, element_of(variance) + how.epsilon), stash))};
}

Value rms_normalization(Context& c) {
  const Value x = c.input(0);
  return normalize_layer(c.b, x, {How::RootMeanSquare, c.axis(x->rank()), c.real("epsilon")}, c.input(1), nullptr);
}

Value mean_variance_normalization(Context& c) {
  const Value x = c.input(0);
  const Axes axes = to_axes(c.get<Ints>("axes"), x->rank());
  const auto [mean, variance] = moments(c.b, x, axes.empty() ? axis_range(0, x->rank()) : axes);
  return elementwise(c.b, {x, mean, variance},
                     [&](const Exprs& e) { return (e[0] - e[1]) / (unary(Op::Sqrt, e[2]) + c.real("epsilon", 1e-9)); });
}

Value lp_normalization(Context& c) {
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  const int64_t p = c.integer("p");
  require(p == 1 || p == 2, "the attribute 'p' must be 1 or 2, not {}", p);
  // The smallest normal float32 changes no other length, and makes 0 of a vector of zeros.
  if (p == 2) return c.b.normalize(x, {How::Length, axis, x->type == DType::Float32 ? 0x1p-126 : 0x1p-1022});
  const Value norm = c.b.reduce(c.b.map(x->shape, unary(Op::Abs, element_of(x))), {Op::Add, axis, axis + 1});
  return elementwise(c.b, {x, norm}, [](const Exprs& e) { return select(equal(e[1], 0), 0, e[0] / e[1]); });
}

Value local_response_normalization(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  const int64_t size = c.positive("size");
  const Index at = coordinates(x->shape);
  const Expr channel = at[1] + counter(0) - (size - 1) / 2;
  const Expr neighbour = load(x, with_element(at, 1, clamp_index(channel, x->shape[1])));
  const Expr squares =
      fold(Op::Add, 0, size, select((channel >= 0) & (channel < x->shape[1]), neighbour * neighbour, 0));
  const Expr base = squares * (c.real("alpha") / static_cast<double>(size)) + c.real("bias");
  return c.b.map(x->shape, element_of(x) * binary(Op::Pow, base, -c.real("beta")));
}

/// An experimental operator that ONNX has dropped, but that old image models start with.
Value image_scaler(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  require(is_float(x->type), "expected float values, not {}", x->type);
  const auto biases = c.get<Reals>("bias", {0});
  const Value bias = c.b.constant(Tensor::of_reals(x->type, {std::ssize(biases)}, biases));
  return scale_channels(c.b, x, c.b.map({}, typed(c.real("scale"), x->type)), bias);
}

Value normalize(Context& c) {
  return c.b.normalize(c.input(0), {How::Length, c.axis(c.input(0)->rank()), c.real("epsilon")});
}

}  // namespace

Value normalize_layer(Builder& b, Value x, Normalize how, Value scale, Value bias) {
  const Value normal = cast(b, normalize_trailing(b, x, how), scale->type);
  const Expr scaled = element_of(normal) * stretched_element(b, scale, x->shape);
  return b.map(x->shape, bias == nullptr ? scaled : scaled + stretched_element(b, bias, x->shape));
}

void add_normalizations(OperatorTable& table) {
  table.add("BatchNormalization", batch_normalization);
  table.add("InstanceNormalization", instance_normalization);
  table.add("GroupNormalization", group_normalization);
  table.add("LayerNormalization", layer_normalization);
  table.add("RMSNormalization", rms_normalization);
  table.add("MeanVarianceNormalization", mean_variance_normalization);
  table.add("LpNormalization", lp_normalization);
  table.add("LRN", local_response_normalization);
  table.add("ImageScaler", image_scaler).schema =
      make_schema("input", 1, {{"scale", by_default(1.0)}, {"bias", optional(Kind::Reals)}});
  table.add("Normalize", normalize).schema =
      make_schema("x", 1, {{"axis", by_default(-1)}, {"epsilon", by_default(1e-12)}});
}

}  // namespace netkiln::importer
