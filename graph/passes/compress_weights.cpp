#include <algorithm>
#include <cmath>

#include "graph/build/rewriter.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// Smaller tensors, which are mostly biases and scales, save little and matter much.
constexpr int64_t kFewestElements = 1024;
/// A channel with fewer weights, as in a depthwise convolution, averages out too little rounding.
constexpr int64_t kFewestPerChannel = 32;

bool is_candidate(Value x) {
  return x->constant && x->type == DType::Float32 && x->constant->size() >= kFewestElements;
}

bool is_exact_in_half(Value x) {
  const auto survives = [](float value) { return from_half_bits(to_half_bits(value)) == value; };
  return std::ranges::all_of(x->constant->data<float>(), survives);
}

bool suits_half(Value x) {
  const auto values = x->constant->data<float>();
  float largest = 0;
  for (const float value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  // float16 has its full precision between 2^-14 and 65504.
  return largest <= 65504 && (largest == 0 || largest >= 0x1p-10F);
}

Value as_half(Builder& b, Value x) {
  const Tensor bits(DType::Uint16, x->constant->dims());
  std::ranges::transform(x->constant->data<float>(), bits.data<uint16_t>().begin(), to_half_bits);
  return b.map(x->shape, unary(Op::FromHalfBits, element_of(b.constant(bits))));
}

/// Symmetric, with one scale for each position along `axis`.
Value as_int8(Builder& b, Value x, size_t axis) {
  const auto values = x->constant->data<float>();
  const int64_t channels = x->shape[axis].value();
  const int64_t stride = product(x->shape, axis + 1).value();
  if (std::ssize(values) / channels < kFewestPerChannel) return x;
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return x;

  const Tensor scales(DType::Float32, {channels});
  const auto scale_of = [&](int64_t k) -> float& { return scales.data<float>()[k / stride % channels]; };
  for (int64_t k = 0; k < std::ssize(values); ++k) scale_of(k) = std::max(scale_of(k), std::abs(values[k]) / 127);
  const Tensor steps(DType::Int8, x->constant->dims());
  for (int64_t k = 0; k < steps.size(); ++k) {
    const float step = scale_of(k) == 0 ? 0 : std::round(values[k] / scale_of(k));
    steps.data<int8_t>()[k] = static_cast<int8_t>(std::clamp(step, -127.0F, 127.0F));
  }
  return b.map(x->shape,
               cast(element_of(b.constant(steps)), DType::Float32) * load(b.constant(scales), {coordinate(axis)}));
}

/// The axis of a weight tensor's channels. Anything that isn't clearly weights is left alone.
std::optional<size_t> channel_axis(const Node& node, Value x) {
  const bool is_weights = node.operands.size() > 1 && node.operands[1] == x;
  // A first layer sees raw pixels, and everything depends on it.
  if (node.as<Conv>() != nullptr && is_weights && x->shape[x->rank() - 2].value() > 4) return x->rank() - 1;
  if ((node.as<MatMul>() != nullptr || node.as<Recurrent>() != nullptr) && is_weights) return x->rank() - 1;
  if (node.as<MatMul>() != nullptr && node.operands[0] == x) return x->rank() - 2;
  for (const Expr& element : loads_of(node.formula)) {
    const bool is_lookup = element->source == x && x->rank() == 2 && depends_on(element->operands[0], kLoadBit);
    if (is_lookup) return 0;
  }
  return std::nullopt;
}

Values compress(Rewriter& b, const Node& node, WeightFormat format) {
  if (std::ranges::none_of(node.inputs, is_candidate) || node.outputs.empty()) return {};
  const auto compressed = [&](Value x) {
    if (!is_candidate(x)) return x;
    if (format == WeightFormat::Float16WhereExact) return is_exact_in_half(x) ? as_half(b, x) : x;
    if (format == WeightFormat::Float16) {
      // What a Map reads beside an activation may be coordinates or sampling weights, which need their precision.
      return (channel_axis(node, x) || node.as<Conv>() != nullptr) && suits_half(x) ? as_half(b, x) : x;
    }
    const auto axis = channel_axis(node, x);
    return axis ? as_int8(b, x, *axis) : x;
  };
  Node changed = node;
  std::ranges::transform(node.operands, changed.operands.begin(), compressed);
  if (node.formula) {
    changed.formula = rewrite(node.formula, [&](const Expr& part) {
      return part->op == Op::Load ? load(compressed(part->source), part->operands) : part;
    });
  }
  return b.copy(changed);
}

}  // namespace

Graph compress_weights(const Graph& graph, WeightFormat format) {
  return Rewriter::run(graph, [&](Rewriter& b, const Node& node) {
    return format == WeightFormat::Float32 ? Values{} : compress(b, node, format);
  });
}

}  // namespace netkiln
