// TFLite's convolutions, pools, products, resizing and recurrent layers. Their images have the channels last.

#include "graph/import/ops/tflite.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

bool pads_to_same(const Context& c) { return c.choice("padding", {"SAME", "VALID"}) == "SAME"; }

/// The option with this pattern for each of the last `rank` of depth, height and width.
Ints per_axis(const Context& c, fmt::format_string<char> pattern, size_t rank) {
  Ints values;
  for (char axis : std::string_view("dhw").substr(3 - rank)) {
    const std::string name = fmt::format(pattern, std::move(axis));
    values.push_back(c.has(name) ? c.positive(name) : 1);
  }
  return values;
}

Sliding window_of(const Context& c, const Shape& kernel) {
  const size_t rank = kernel.size();
  return checked_window(to_ints(kernel), per_axis(c, "stride_{}", rank), per_axis(c, "dilation_{}_factor", rank),
                        Ints(2 * rank, 0));
}

/// `w` is [kernel..., C / groups, M].
Value convolution(const Context& c, Value w) {
  const Value x = c.input_of_rank(0, w->rank());
  const size_t rank = w->rank() - 2;
  const Sliding sliding =
      slid_over(c.b, window_of(c, sublist(w->shape, 0, rank)), spatial_of(x), pads_to_same(c) ? "SAME_UPPER" : "VALID");
  const int64_t groups = x->shape.back().is_constant()
                             ? std::max<int64_t>(floor_div(x->shape.back(), max(w->shape[rank], 1)).value(), 1)
                             : 1;
  return activated(c, add_bias(c.b, c.b.conv(x, w, {sliding.window, groups}, sliding.output), c.optional_input(2)));
}

/// `w` is [C, M, kernel...], and the padding is that of the convolution which would take `output` to `x`.
Value transposed_convolution(const Context& c, Value x, Value w, const Shape& output, Value bias) {
  Builder& b = c.b;
  Sliding sliding = window_of(c, sublist(w->shape, 2));
  if (pads_to_same(c)) sliding = slid_over(b, sliding, output, "SAME_UPPER");
  sliding.output = output;
  const Shape shape = with_element(x->shape, x->rank() - 1, w->shape[0]);
  return activated(
      c, add_bias(b, convolve_transposed(b, with_shape(b, x, shape, "the input"), unsqueeze(b, w, 0), sliding), bias));
}

Value transpose_conv(const Context& c, size_t rank, const Axes& order) {
  const Shape shape = c.sizes(0);
  require(shape.size() == rank, "the output's shape must have {} sizes, not {}", rank, shape.size());
  return transposed_convolution(c, c.input_of_rank(2, rank), transpose(c.b, c.input_of_rank(1, rank), order),
                                sublist(shape, 1, rank - 1), c.optional_input(3));
}

/// MediaPipe's own operator, which works out the output's size itself.
Value transpose_conv_with_bias(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  const Value w = transpose(c.b, c.input_of_rank(1, 4), {3, 0, 1, 2});
  Sliding sliding = window_of(c, sublist(w->shape, 2));
  for (size_t axis = 0; axis < 2; ++axis) {
    const Dim last = x->shape[1 + axis] - 1;
    const int64_t kernel = sliding.window.kernel[axis];
    const int64_t stride = sliding.window.strides[axis];
    const Dim padding = pads_to_same(c) ? max(kernel - 1 - floor_mod(last, stride), 0) : 0;
    sliding.window.pads[axis] = floor_div(padding, 2);
    sliding.output.push_back(last * stride + kernel - padding);
  }
  const Value pixels = with_shape(c.b, x, with_element(x->shape, 3, w->shape[0]), "the input");
  return add_bias(c.b, convolve_transposed(c.b, pixels, unsqueeze(c.b, w, 0), sliding), c.input(2));
}

Value pooled(const Context& c, const std::string& onnx_name, Value x) {
  const Attributes window{{"kernel_shape", Ints{c.positive("filter_height"), c.positive("filter_width")}},
                          {"strides", per_axis(c, "stride_{}", 2)},
                          {"auto_pad", pads_to_same(c) ? "SAME_UPPER" : "VALID"}};
  return to_channels_last(c.b, c.apply(onnx_name, {to_channels_first(c.b, x)}, window));
}

Value l2_pool(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  const Value mean = pooled(c, "AveragePool", c.b.map(x->shape, element_of(x) * element_of(x)));
  return c.b.map(mean->shape, activated(c, unary(Op::Sqrt, element_of(mean))));
}

/// `w` is [outputs, inputs].
Value dense(Builder& b, Value x, Value w, Value bias) {
  return add_bias(b, broadcast_matmul(b, x, transpose(b, w, {1, 0})),
                  bias == nullptr ? nullptr : b.reshape(bias, {bias->size()}));
}

Value fully_connected(Context& c) {
  c.choice("weights_format", {"DEFAULT"});
  const Value w = c.input_of_rank(1, 2);
  Value x = c.input_of_rank_at_least(0, 1);
  const bool keeps_axes = c.flag("keep_num_dims");
  if (!keeps_axes && (x->rank() == 1 || x->shape.back() != w->shape[1]))
    x = checked_reshape(c.b, x, {floor_div(x->size(), w->shape[1]), w->shape[1]});
  const Value y = activated(c, dense(c.b, x, w, c.optional_input(2)));
  return keeps_axes ? y : c.b.reshape(y, {product(y->shape, 0, y->rank() - 1), y->shape.back()});
}

Value batch_matmul(Context& c) {
  const auto operand = [&](size_t k, std::string_view is_transposed) {
    const Value x = c.input_of_rank_at_least(k, 2);
    return c.flag(is_transposed) ? move_axis(c.b, x, x->rank() - 1, x->rank() - 2) : x;
  };
  return broadcast_matmul(c.b, operand(0, "adj_x"), operand(1, "adj_y"));
}

Shape new_size(const Context& c) {
  const Shape sizes = c.sizes(1);
  require(sizes.size() == 2, "it needs 2 sizes, not {}", sizes.size());
  return sizes;
}

Value resize_bilinear(Context& c) {
  const char* transform = c.flag("align_corners")        ? "align_corners"
                          : c.flag("half_pixel_centers") ? "half_pixel"
                                                         : "asymmetric";
  return c.apply("Resize", {c.input_of_rank(0, 4), nullptr, nullptr, size_list(c.b, new_size(c))},
                 {{"mode", "linear"}, {"axes", Ints{1, 2}}, {"coordinate_transformation_mode", transform}});
}

/// Positions are rounded in float32, as LiteRT does, since a tie decides which pixel is taken.
Value resize_nearest(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  const Shape shape = joined<Dim>({{x->shape[0]}, new_size(c), {x->shape[3]}});
  const bool aligned = c.flag("align_corners");
  Index index = coordinates(shape);
  for (const size_t axis : {1, 2}) {
    c.b.guard(is_at_most(min(shape[axis], 1), x->shape[axis]), "an empty axis cannot grow");
    const Dim ends = aligned ? is_less(1, shape[axis]) : 0;
    const Expr step = typed(x->shape[axis] - ends, DType::Float32) / typed(shape[axis] - ends, DType::Float32);
    const Expr place = (cast(coordinate(0), DType::Float32) + (c.flag("half_pixel_centers") ? 0.5 : 0.0)) * step;
    const Expr whole = unary(Op::Floor, place);
    const Expr position = cast(whole, DType::Int32) + (aligned ? cast(place - whole >= 0.5, DType::Int32) : 0);
    index[axis] = load(c.b.map({shape[axis]}, clamp_index(position, x->shape[axis])), {coordinate(axis)});
  }
  return c.b.map(shape, load(x, index));
}

/// Runs a cell from zeros over the steps of input 0. Each list has one tensor for each gate.
Value over_steps(const Context& c, const Recurrent& cell, const Values& w, const Values& r, const Values& biases,
                 const Values& parameters) {
  Builder& b = c.b;
  c.scope().warn(
      "a fused recurrent layer starts each run from zeros. LiteRT keeps its state, unless that is reset between runs");
  const auto time_first = [&](Value x) { return c.flag("time_major") ? x : move_axis(b, x, 1, 0); };
  const Value x = time_first(c.input_of_rank(0, 3));
  const Dim units = r[0]->shape[0];
  const Dim gates = w.size();
  const auto all = [&](Values parts, const Shape& shape) {
    for (Value& part : parts) part = with_shape(b, part, shape, "a gate's weights");
    return b.concat(parts, 0);
  };
  const auto zeros = [&](const Shape& shape) { return b.map(shape, typed(0, x->type)); };
  const Value inputs = dense(b, x, all(w, {units, w[0]->shape[1]}), all(biases, {units}));
  const Value weights = b.reshape(transpose(b, all(r, {units, units}), {1, 0}), {units, gates, units});
  const Value own =
      parameters.empty() ? zeros({0, units}) : b.reshape(all(parameters, {units}), {parameters.size(), units});
  return time_first(b.recurrent(cell, b.reshape(inputs, {x->shape[0], x->shape[1], gates, units}), weights,
                                zeros({cell.next.size(), x->shape[1], units}), own)[0]);
}

Expr gate(int k, DType type) { return Recurrent::input(k, type) + Recurrent::product(k, type); }

Value sequence_rnn(Context& c) {
  require(!c.has_input(4), "its state must be a variable tensor");
  return over_steps(c, {.next = {activated(c, gate(0, c.input(0)->type))}}, {c.input_of_rank(1, 2)},
                    {c.input_of_rank(2, 2)}, {c.input(3)}, {});
}

/// The inputs list the gates as input, forget, candidate and output. Without the first, it is 1 minus the second.
Value sequence_lstm(Context& c) {
  require(c.items().size() <= 16 && !c.flag("diagonal_recurrent_tensors"),
          "projections, layer normalisation, diagonal weights and fed states are not supported");
  const DType type = c.input(0)->type;
  const int first = c.has_input(1) ? 0 : 1;
  Values w, r, biases, peepholes;
  for (int k = first; k < 4; ++k) {
    w.push_back(c.input_of_rank(1 + k, 2));
    r.push_back(c.input_of_rank(5 + k, 2));
    biases.push_back(c.input(12 + k));
    if (k < 3 && c.has_input(10)) peepholes.push_back(c.input(9 + k));
  }
  const auto opening = [&](int k, const Expr& memory) {
    const Expr sum = gate(k - first, type);
    return unary(Op::Sigmoid,
                 peepholes.empty() ? sum : sum + Recurrent::parameter(std::min(k, 2) - first, type) * memory);
  };
  const Expr before = Recurrent::state(1, type);
  const Expr forget = opening(1, before);
  Expr memory = forget * before + (first == 0 ? opening(0, before) : 1 - forget) * activated(c, gate(2 - first, type));
  if (const double bound = c.real("cell_clip"); bound > 0) memory = clamp(memory, -bound, bound);
  return over_steps(c, {.next = {opening(3, memory) * activated(c, memory), memory}}, w, r, biases, peepholes);
}

}  // namespace

void add_tflite_layers(OperatorTable& operators) {
  const TfliteTable table{operators};
  Schema::AttributeRules window = with_activation({{"padding", optional(Kind::Text)}});
  for (const char* name :
       {"stride_d", "stride_h", "stride_w", "dilation_d_factor", "dilation_h_factor", "dilation_w_factor"})
    window[name] = optional(Kind::Integer);

  table.add("CONV_2D", "x w bias?", window,
            [](Context& c) { return convolution(c, transpose(c.b, c.input_of_rank(1, 4), {1, 2, 3, 0})); });
  table.add("DEPTHWISE_CONV_2D", "x w bias?", window,
            [](Context& c) { return convolution(c, transpose(c.b, c.input_of_rank(1, 4), {1, 2, 0, 3})); });
  table.add("CONV_3D", "x w bias?", window, [](Context& c) { return convolution(c, c.input_of_rank(1, 5)); });
  table.add("TRANSPOSE_CONV", "shape w x bias?", window, [](Context& c) { return transpose_conv(c, 4, {3, 0, 1, 2}); });
  table.add("CONV_3D_TRANSPOSE", "shape w x bias?", window,
            [](Context& c) { return transpose_conv(c, 5, {4, 3, 0, 1, 2}); });
  table.add("custom.Convolution2DTransposeBias", "x w bias", window, transpose_conv_with_bias);

  const Schema::AttributeRules pool = integer_options({"filter_height", "filter_width"}, window);
  table.add("AVERAGE_POOL_2D", "x", pool,
            [](Context& c) { return activated(c, pooled(c, "AveragePool", c.input_of_rank(0, 4))); });
  table.add("MAX_POOL_2D", "x", pool,
            [](Context& c) { return activated(c, pooled(c, "MaxPool", c.input_of_rank(0, 4))); });
  table.add("L2_POOL_2D", "x", pool, l2_pool);

  table.add("FULLY_CONNECTED", "x w bias?",
            integer_options({"keep_num_dims"}, with_activation({{"weights_format", optional(Kind::Text)}})),
            fully_connected);
  table.add("BATCH_MATMUL", "a b", integer_options({"adj_x", "adj_y"}), batch_matmul);

  const Schema::AttributeRules corners = integer_options({"align_corners", "half_pixel_centers"});
  table.add("RESIZE_BILINEAR", "x size", corners, resize_bilinear);
  table.add("RESIZE_NEAREST_NEIGHBOR", "x size", corners, resize_nearest);

  table.add("UNIDIRECTIONAL_SEQUENCE_RNN", "x w r bias state?", integer_options({"time_major"}, with_activation()),
            sequence_rnn);
  table.add(
      "UNIDIRECTIONAL_SEQUENCE_LSTM",
      "x wi? wf wc wo ri? rf rc ro pi? pf? po? bi? bf bc bo projection? projection_bias? hidden? memory? ni? nf? nc? "
      "no?",
      integer_options({"time_major", "diagonal_recurrent_tensors"}, with_activation({{"cell_clip", by_default(0.0)}})),
      sequence_lstm);
}

}  // namespace netkiln::importer
