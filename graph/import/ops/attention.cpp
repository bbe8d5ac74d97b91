// Layers that mix the steps of a sequence, and hand on a state. Attention is imported from its function body.

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

Values causal_conv_with_state(Context& c) {
  Builder& b = c.b;
  const Value x = c.input_of_rank(0, 3);
  const int64_t channels = c.input_of_rank(1, 3)->shape[0].value();
  const int64_t taps = c.input(1)->shape[2].value();
  const Value w = transpose(b, with_shape(b, c.input(1), {channels, 1, taps}, "the weights"), {2, 1, 0});
  const int64_t dilation = c.has("dilation") ? c.positive("dilation") : 1;
  const Dim reach = Dim(taps - 1) * dilation;
  const Shape state = with_element(x->shape, 2, reach);
  const Value past = c.has_input(3) ? with_shape(b, c.input(3), state, "past_state") : b.map(state, typed(0, x->type));
  const Value history = b.concat({past, x}, 2);
  Value y = b.conv(to_channels_last(b, history), w, {{{taps}, {1}, {dilation}, {0}}, channels}, {x->shape[2]});
  y = add_bias(b, y, c.optional_input(2));
  if (c.choice("activation", {"none", "silu", "swish"}) != "none")
    y = b.map(y->shape, element_of(y) * unary(Op::Sigmoid, element_of(y)));
  return {to_channels_first(b, y), slice(b, history, 2, x->shape[2], reach)};
}

}  // namespace

void add_attention(OperatorTable& table) {
  table.add_function("Attention");
  table.add_function("LinearAttention");
  table.add("CausalConvWithState", causal_conv_with_state);
}

}  // namespace netkiln::importer
