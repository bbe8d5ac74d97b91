#include <algorithm>
#include <array>
#include <cmath>

#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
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

bool is_finite(Value x) {
  return std::ranges::all_of(x->constant->data<float>(), [](float value) { return std::isfinite(value); });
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

  const Tensor scales(DType::Float32, {channels});
  const Tensor steps(DType::Int8, x->constant->dims());
  const auto each_weight = [&](const auto& visit) {
    for (int64_t k = 0; k < std::ssize(values);) {
      for (float& scale : scales.data<float>()) {
        for (const int64_t end = k + stride; k < end; ++k) visit(k, scale);
      }
    }
  };
  each_weight([&](int64_t k, float& scale) { scale = std::max(scale, std::abs(values[k]) / 127); });
  const auto levels = steps.data<int8_t>();
  each_weight([&](int64_t k, float scale) {
    levels[k] = static_cast<int8_t>(scale == 0 ? 0 : std::clamp(std::round(values[k] / scale), -127.0F, 127.0F));
  });
  return b.map(x->shape,
               cast(element_of(b.constant(steps)), DType::Float32) * load(b.constant(scales), {coordinate(axis)}));
}

constexpr int64_t kBlock = 32;
using Block = std::array<float, kBlock>;

/// Rounds the weights to levels from -8 to 7, and returns their scale. The largest gets -8, since that side has one
/// more. Scales that are fitted for the least squared error shrink it, and give a language model 4% more perplexity.
float round_block(Block& weights) {
  const float scale = std::ranges::max(weights, {}, [](float weight) { return std::abs(weight); }) / -8;
  for (float& weight : weights) weight = scale == 0 ? 0 : std::clamp(std::round(weight / scale), -8.0F, 7.0F);
  return scale;
}

/// A matrix with one scale for each block of a channel's weights. `axis` is that of the channels.
Value as_int4(Builder& b, Value x, size_t axis) {
  const auto values = x->constant->data<float>();
  const int64_t channels = x->shape[axis].value();
  const int64_t depth = x->shape[1 - axis].value();
  const int64_t blocks = (depth + kBlock - 1) / kBlock;
  const Tensor bytes(DType::Uint8, {channels, blocks * kBlock / 2});
  const Tensor scales(DType::Float32, {channels, blocks});
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      Block weights{};
      for (int64_t k = block * kBlock; k < std::min(depth, (block + 1) * kBlock); ++k) {
        weights[k % kBlock] = values[axis == 0 ? channel * depth + k : k * channels + channel];
      }
      scales.data<float>()[channel * blocks + block] = round_block(weights);
      const auto pairs = bytes.data<uint8_t>().subspan((channel * blocks + block) * kBlock / 2);
      for (int64_t k = 0; k < kBlock; k += 2)
        pairs[k / 2] = static_cast<uint8_t>(weights[k] + 8 + 16 * (weights[k + 1] + 8));
    }
  }
  const Expr level = unpacked(b.constant(bytes), coordinate(axis), coordinate(1 - axis), 4) - 8;
  return b.map(x->shape, cast(level, DType::Float32) *
                             load(b.constant(scales), {coordinate(axis), coordinate(1 - axis) / kBlock}));
}

/// The axis of a weight tensor's channels. Anything that isn't clearly weights is left alone.
std::optional<size_t> channel_axis(const Node& node, Value x) {
  const bool is_weights = node.operands.size() > 1 && node.operands[1] == x;
  // A first layer sees raw pixels, and everything depends on it.
  if (node.as<Conv>() != nullptr && is_weights && x->shape[x->rank() - 2].value() > 4) return x->rank() - 1;
  if ((node.as<MatMul>() != nullptr || node.as<Recurrent>() != nullptr) && is_weights) return x->rank() - 1;
  if (node.as<MatMul>() != nullptr && node.operands[0] == x) return x->rank() - 2;
  for (const Expr& element : loads_of(node.formula)) {
    if (element->source != x || x->rank() != 2) continue;
    for (const size_t axis : {0, 1}) {
      if (depends_on(element->operands[axis], kLoadBit)) return axis;  // A lookup.
    }
  }
  return std::nullopt;
}

/// Whether the rows that are looked up in `x` multiply an activation element by element, as the cosines and sines of a
/// rotary embedding do. Their errors would not average out in any sum.
bool is_table_of_factors(const Node& node, Value x, size_t row_axis) {
  return std::ranges::any_of(nodes_of(node.formula), [&](const Expr& part) {
    if (part->op != Op::Mul) return false;
    const bool is_left = part->operands[0]->source == x;
    const Expr& factor = part->operands[is_left ? 0 : 1];
    if (factor->source != x || x->rank() != 2) return false;
    const uint64_t along_row = factor->operands[1 - row_axis]->variables & ~kLoadBit;
    return std::ranges::any_of(loads_of(part->operands[is_left ? 1 : 0]), [&](const Expr& other) {
      return !other->source->fixed && is_float(other->type) && depends_on(other, along_row);
    });
  });
}

Value compressed(Builder& b, const Node& node, Value x, WeightFormat format) {
  if (!is_candidate(x)) return x;
  const auto axis = channel_axis(node, x);
  if (format == WeightFormat::Float16 || (axis && is_table_of_factors(node, x, *axis))) {
    // What a Map reads beside an activation may be coordinates or sampling weights, which need their precision.
    return (axis || node.as<Conv>() != nullptr) && suits_half(x) ? as_half(b, x) : x;
  }
  if (!axis || !is_finite(x)) return x;
  // Convolutions and recurrent layers lose too much in 4 bits.
  const bool in_blocks = format == WeightFormat::Int4 && x->rank() == 2 && x->shape[1 - *axis].value() >= kBlock;
  return in_blocks ? as_int4(b, x, *axis) : as_int8(b, x, *axis);
}

/// Whether a node of the old graph is the product by a recurrent layer's input weights.
bool feeds_recurrent(const Node& node, const Uses& uses) {
  if (node.as<MatMul>() == nullptr) return false;
  for (Value x = node.output(); const Node* reader = uses.only_reader(x); x = reader->output()) {
    if (reader->as<Recurrent>() != nullptr) return reader->operands[0] == x;
    if (reader->as<Map>() == nullptr && reader->as<Reshape>() == nullptr && reader->as<Concat>() == nullptr) break;
  }
  return false;
}

}  // namespace

Graph compress_weights(const Graph& graph, WeightFormat format) {
  return Rewriter::run(graph, [&](Rewriter& b, Node node) -> Values {
    if (format == WeightFormat::AsStored || format == WeightFormat::Float32 || node.outputs.empty()) return {};
    const bool keeps_bytes = format == WeightFormat::Int4 && feeds_recurrent(node, b.old_uses());
    const WeightFormat own = keeps_bytes ? WeightFormat::Int8 : format;
    const Node original = node;
    for (Value& operand : node.operands) operand = compressed(b, original, operand, own);
    if (node.formula) {
      node.formula = rewrite(node.formula, [&](const Expr& part) {
        return part->op == Op::Load ? load(compressed(b, original, part->source, own), part->operands) : part;
      });
    }
    return b.copy(node);
  });
}

}  // namespace netkiln
