// The layers of transformers and their kin.

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

/// Input k, the cosines or the sines, for pair `pair` of the token at [batch, step].
Expr rotation(const Context& c, size_t k, const Shape& tokens, const Index& token, const Dim& pairs, const Expr& pair) {
  const auto at_token = [&](Value x, const Index& rest) {
    const Shape shape = joined({tokens, sublist(x->shape, 2)});
    return at_index(stretched_element(c.b, x, shape), joined({token, rest}));
  };
  const Value cache = c.input_of_rank(k, c.has_input(3) ? 2 : 3);
  c.b.unify(cache->shape.back(), pairs, "the cache's last size and half of the rotated size");
  if (!c.has_input(3)) return at_token(cache, {pair});
  return load(cache, {at_token(checked_positions(c.b, c.input_of_rank(3, 2), cache->shape[0]), {}), pair});
}

Value rotary_embedding(Context& c) {
  Builder& b = c.b;
  Value x = c.input(0);
  const bool joined_heads = x->rank() == 3;  // [batch, step, heads * size], and otherwise [batch, heads, step, size].
  if (joined_heads) {
    const int64_t heads = c.positive("num_heads");
    x = b.reshape(x, {x->shape[0], x->shape[1], heads, divide_evenly(b, x->shape[2], heads, "the hidden size")});
  }
  require(x->rank() == 4, "the input must have rank 3 or 4, not {}", x->rank());
  const Dim rotated = c.flag("rotary_embedding_dim") ? Dim(c.positive("rotary_embedding_dim")) : x->shape[3];
  b.guard(is_at_most(rotated, x->shape[3]), "rotary_embedding_dim is larger than a head");
  const Dim pairs = divide_evenly(b, rotated, 2, "the rotated size");

  const Index at = coordinates(x->shape);
  const Expr k = rotated == x->shape[3] ? at[3] : clamp_index(at[3], rotated);
  const bool interleaved = c.flag("interleaved");
  const Expr is_first = interleaved ? equal(k % 2, 0) : k < pairs;
  const Dim distance = interleaved ? 1 : pairs;
  const Expr partner = load(x, with_element(at, 3, select(is_first, k + distance, k - distance)));
  const size_t time = joined_heads ? 1 : 2;
  const auto cached = [&](size_t input) {
    return rotation(c, input, {x->shape[0], x->shape[time]}, {at[0], at[time]}, pairs, interleaved ? k / 2 : k % pairs);
  };
  const Expr turned = element_of(x) * cached(1) + select(is_first, -partner, partner) * cached(2);
  return b.reshape(b.map(x->shape, k == at[3] ? turned : select(at[3] < rotated, turned, element_of(x))),
                   c.input(0)->shape);
}

Values causal_conv_with_state(Context& c) {
  Builder& b = c.b;
  const Value x = c.input_of_rank(0, 3);
  const int64_t channels = c.input_of_rank(1, 3)->shape[0].value();
  const int64_t taps = c.input(1)->shape[2].value();
  const Value w = transpose(b, with_shape(b, c.input(1), {channels, 1, taps}, "the weights"), {2, 1, 0});
  const Shape state = with_element(x->shape, 2, taps - 1);
  const Value past = c.has_input(3) ? with_shape(b, c.input(3), state, "past_state") : b.map(state, typed(0, x->type));
  const Value history = b.concat({past, x}, 2);
  Value y = b.conv(to_channels_last(b, history), w, {{{taps}, {1}, {1}, {0}}, channels}, {x->shape[2]});
  y = add_bias(b, y, c.optional_input(2));
  if (c.choice("activation", {"none", "silu", "swish"}) != "none")
    y = b.map(y->shape, element_of(y) * unary(Op::Sigmoid, element_of(y)));
  return {to_channels_first(b, y), slice(b, history, 2, x->shape[2], taps - 1)};
}

}  // namespace

void add_attention(OperatorTable& table) {
  table.add_function("Attention");
  table.add("RotaryEmbedding", rotary_embedding);
  table.add_function("LinearAttention", OnGpu::IfSizesKnown);
  table.add("CausalConvWithState", causal_conv_with_state);
}

}  // namespace netkiln::importer
