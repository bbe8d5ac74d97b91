#include <fmt/ranges.h>

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

Value conv(Context& c) {
  return to_channels_first(c.b, add_bias(c.b, convolve(c, c.input(0), c.input(1)), c.optional_input(2)));
}

/// The window of the convolution that a ConvTranspose undoes. Its `output` is the ConvTranspose's.
Sliding transposed_window(const Context& c, const Shape& input, const Ints& kernel) {
  const size_t rank = kernel.size();
  Sliding sliding = read_window(c, kernel);
  const Ints extra = c.integers("output_padding", rank, 0);
  const std::string auto_pad = c.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  Ints wanted = c.get<Ints>("output_shape", {});
  if (wanted.size() == rank + 2) wanted = sublist(wanted, 2);
  require(wanted.empty() || wanted.size() == rank, "the attribute 'output_shape' must have {} values", rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    require(extra[axis] >= 0, "the attribute 'output_padding' cannot be negative");
    const int64_t stride = sliding.window.strides[axis];
    const Dim full = (input[axis] - 1) * stride + extra[axis] + span_of(sliding.window, axis);
    Dim& before = sliding.window.pads[axis];
    if (wanted.empty() && !auto_pad.starts_with("SAME")) {
      if (auto_pad == "VALID") before = sliding.end_pads[axis] = 0;
      sliding.output.push_back(full - before - sliding.end_pads[axis]);
      continue;
    }
    const Dim& size = sliding.output.emplace_back(wanted.empty() ? input[axis] * stride : Dim(wanted[axis]));
    const Dim total = max(full - size, 0);
    before = auto_pad == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
  }
  return sliding;
}

/// With stride 1, a ConvTranspose is a Conv with the kernel mirrored. `w` is [groups, C, M, kernel...], for each group.
Value mirrored_conv(Builder& b, Value x, Value w, const Sliding& sliding) {
  const size_t rank = sliding.window.rank();
  const Dim& filters = w->shape[2];
  Conv mirrored{sliding.window, w->shape[0].value()};
  const Shape shape = joined<Dim>({sublist(w->shape, 3), {w->shape[1], w->shape[0] * filters}});
  const Index at = coordinates(shape);
  Index index{at.back() / filters, at[rank], at.back() % filters};
  for (size_t axis = 0; axis < rank; ++axis) {
    mirrored.window.pads[axis] = span_of(sliding.window, axis) - 1 - sliding.window.pads[axis];
    index.push_back(sliding.window.kernel[axis] - 1 - at[axis]);
  }
  return b.conv(x, b.map(shape, load(w, index)), mirrored, sliding.output);
}

/// What each input pixel adds to the output at each tap: [N, spatial..., kernel..., groups * M].
Value tap_products(Builder& b, Value x, Value w) {
  const Shape pixels = sublist(x->shape, 0, x->rank() - 1);
  const Shape kernel = sublist(w->shape, 3);
  const Dim& groups = w->shape[0];
  const Dim& channels = w->shape[1];
  const Dim& filters = w->shape[2];
  const Shape shape = joined<Dim>({pixels, kernel, {groups * filters}});
  const Value taps = move_axis(b, w, 2, w->rank() - 1);  // [groups, C, kernel..., M]
  if (groups == 1) return b.reshape(b.matmul(x, b.reshape(taps, {channels, product(kernel) * filters})), shape);
  const Value rows = move_axis(b, b.reshape(x, {product(pixels), groups, channels}), 1, 0);
  const Value columns = b.reshape(taps, {groups, channels, product(kernel) * filters});
  const Value products = channels == 1 ? binary(b, Op::Mul, rows, columns) : b.matmul(rows, columns);
  return b.reshape(move_axis(b, b.reshape(products, {groups, product(pixels), product(kernel), filters}), 0, 2), shape);
}

Value conv_transpose(Context& c) {
  Builder& b = c.b;
  const Ints kernel = kernel_of(c, c.input(0), c.input(1));
  const Shape& stored = c.input(1)->shape;
  const int64_t groups = c.positive("group");
  const Dim channels =
      b.unify(c.input(0)->shape[1], stored[0], "the input's channels and those that the weights expect");
  const Value x = to_channels_last(b, b.reshape(c.input(0), with_element(c.input(0)->shape, 1, channels)));
  const Dim group_size = divide_evenly(b, stored[0], groups, "the number of channels");
  const Value w = b.reshape(c.input(1), joined<Dim>({{groups, group_size}, sublist(stored, 1)}));

  const Sliding sliding = transposed_window(c, spatial_of(x), kernel);
  const Value y = convolve_transposed(b, x, w, sliding);
  return to_channels_first(b, add_bias(b, y, c.optional_input(2)));
}

Value im2col_operator(Context& c) {
  const Value x = to_channels_last(c.b, c.input_of_rank_at_least(0, 3));
  const Sliding sliding = slide_window(c, spatial_of(x), c.get<Ints>("kernel_shape"));
  const Dim taps = product(to_shape(sliding.window.kernel));
  const Dim positions = product(sliding.output);
  const Value columns =
      c.b.reshape(im2col(c.b, x, sliding.window, sliding.output), {x->shape[0], positions, taps, x->shape.back()});
  return c.b.reshape(transpose(c.b, columns, {0, 3, 2, 1}), {x->shape[0], x->shape.back() * taps, positions});
}

Value col2im_operator(Context& c) {
  const Value x = c.input_of_rank(0, 3);
  const Shape image = c.sizes(1);
  const Ints kernel = c.known_integers(2);
  const Sliding sliding = slide_window(c, image, kernel);
  const Dim taps = product(to_shape(kernel));
  const Dim channels = divide_evenly(c.b, x->shape[1], taps, "the size of the input's second axis");
  const Dim positions =
      c.b.unify(x->shape[2], product(sliding.output), "the input's columns and the window's positions");
  const Value columns = transpose(c.b, c.b.reshape(x, {x->shape[0], channels, taps, positions}), {0, 3, 2, 1});
  const Shape shape = joined<Dim>({{x->shape[0]}, sliding.output, to_shape(kernel), {channels}});
  return to_channels_first(c.b, col2im(c.b, c.b.reshape(columns, shape), sliding.window, image));
}

}  // namespace

Ints kernel_of(const Context& c, Value x, Value w) {
  require_fit(x->rank() >= 3 && w->rank() == x->rank(),
              "the input {} and the weights {} must have the same rank, 3 or more", to_string(x->shape),
              to_string(w->shape));
  Ints kernel = to_ints(sublist(w->shape, 2));
  const Ints stated = c.get<Ints>("kernel_shape", kernel);
  require(stated == kernel, "the attribute 'kernel_shape' is {}, but the weights have {}", stated, kernel);
  return kernel;
}

Value convolve(const Context& c, Value x, Value w) {
  const Sliding sliding = slide_window(c, sublist(x->shape, 2), kernel_of(c, x, w));
  const Value filters = transpose(c.b, w, joined<size_t>({axis_range(2, w->rank()), {1, 0}}));
  return c.b.conv(to_channels_last(c.b, x), filters, {sliding.window, c.positive("group")}, sliding.output);
}

Value convolve_transposed(Builder& b, Value x, Value w, const Sliding& sliding) {
  const Window& window = sliding.window;
  bool is_conv = true;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    // A Conv can't crop, which a padding as wide as the kernel would need.
    is_conv &= window.strides[axis] == 1 && is_less(window.pads[axis], span_of(window, axis)) == 1;
  }
  return is_conv ? mirrored_conv(b, x, w, sliding) : col2im(b, tap_products(b, x, w), window, sliding.output);
}

Value add_bias(Builder& b, Value x, Value bias) {
  if (bias == nullptr) return x;
  return binary(b, Op::Add, x, with_shape(b, bias, {x->shape.back()}, "the bias"));
}

void add_convolutions(OperatorTable& table) {
  table.add("Conv", conv);
  table.add("ConvTranspose", conv_transpose);
  table.add("Col2Im", col2im_operator);
  Schema im2col_schema = make_schema("x", 1, window_attributes());
  im2col_schema.attributes.erase("auto_pad");
  table.add("Im2Col", im2col_operator).schema = im2col_schema;
}

}  // namespace netkiln::importer
