#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

Value pixels_of(const Context& c) { return to_channels_last(c.b, c.input_of_rank_at_least(0, 3)); }
Sliding pool_window(const Context& c, Value x) { return slide_window(c, spatial_of(x), c.get<Ints>("kernel_shape")); }
Value pool_all(Builder& b, Value x, Op combine) { return b.reduce(x, {combine, 1, x->rank() - 1}); }

/// The position in [N, C, spatial...] of each window's first largest element, or -1 if it has only NaN.
Value max_positions(const Context& c, Value x, const Window& window, Value largest) {
  Shape spatial = spatial_of(x);
  const Index at = coordinates(largest->shape);
  const Tap tap = window_tap(window, spatial, sublist(at, 1), window_counters(window));
  const Expr wins =
      tap.inside & equal(load(x, joined<Expr>({{at[0]}, tap.position, {at.back()}})), element_of(largest));
  const Dim none = product(spatial);
  const Expr first = element_of(
      c.b.map(largest->shape, fold_window(Op::Min, window, select(wins, flat_position(tap.position, spatial), none))));
  Expr position = first;
  if (c.flag("storage_order")) {
    Index index = split_position(first, spatial);
    std::ranges::reverse(index);
    std::ranges::reverse(spatial);
    position = flat_position(index, spatial);
  }
  const Expr image = at[0] * x->shape.back() + at.back();
  return c.b.map(largest->shape, cast(select(first < none, image * none + position, -1), DType::Int64));
}

Values max_pool(Context& c) {
  const Value x = pixels_of(c);
  const Sliding sliding = pool_window(c, x);
  const Value y = c.b.pool(x, {sliding.window, Op::Max}, sliding.output);
  if (!c.wants_output(1)) return {to_channels_first(c.b, y)};
  return {to_channels_first(c.b, y), to_channels_first(c.b, max_positions(c, x, sliding.window, y))};
}

/// How many taps along an axis count toward the average at the position being computed.
Expr counted_taps(const Context& c, Value x, const Sliding& sliding, size_t axis) {
  const Window& window = sliding.window;
  const bool with_padding = c.flag("count_include_pad");
  const bool unpadded = window.pads[axis] == 0 && sliding.end_pads[axis] == 0;
  // Only ceil_mode lets a window leave the padded input, and what lies beyond that never counts.
  if ((with_padding || unpadded) && !c.flag("ceil_mode")) return typed(window.kernel[axis], x->type);
  const Dim low = with_padding ? -window.pads[axis] : 0;
  const Dim high = x->shape[1 + axis] + (with_padding ? sliding.end_pads[axis] : 0);
  const Expr position = coordinate(0) * window.strides[axis] + counter(0) * window.dilations[axis] - window.pads[axis];
  const Expr count = fold(Op::Add, 0, window.kernel[axis], cast((position >= low) & (position < high), x->type));
  return load(c.b.map({sliding.output[axis]}, max(count, 1)), {coordinate(1 + axis)});
}

Value lp_norm(Context& c, const std::function<Value(Value)>& sum) {
  const double p = c.version() == 1 ? c.real("p") : static_cast<double>(c.integer("p"));
  require(p > 0, "the attribute 'p' must be positive, not {}", p);
  const Value x = pixels_of(c);
  const Value total = sum(c.b.map(x->shape, binary(Op::Pow, unary(Op::Abs, element_of(x)), p)));
  return to_channels_first(c.b, c.b.map(total->shape, binary(Op::Pow, element_of(total), 1 / p)));
}

Value lp_pool(Context& c) {
  return lp_norm(c, [&](Value x) {
    const Sliding sliding = pool_window(c, x);
    return c.b.pool(x, {sliding.window, Op::Add}, sliding.output);
  });
}

Value max_unpool(Context& c) {
  Builder& b = c.b;
  const Value x = c.input_of_rank_at_least(0, 3);
  const Sliding sliding = read_window(c, c.get<Ints>("kernel_shape"));
  const Window& window = sliding.window;
  require(window.rank() + 2 == x->rank(), "the kernel has {} axes, but the input has rank {}", window.rank(),
          x->rank());
  Shape shape = sublist(x->shape, 0, 2);
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    shape.push_back((x->shape[2 + axis] - 1) * window.strides[axis] + window.kernel[axis] - window.pads[axis] -
                    sliding.end_pads[axis]);
  }
  // The indices count in the shape that is given, as in ONNX Runtime and PyTorch.
  if (c.has_input(2)) shape = c.sizes(2);
  require(shape.size() == x->rank(), "output_shape must have {} sizes, not {}", x->rank(), shape.size());
  const Value rows = checked_positions(b, with_shape(b, c.input(1), x->shape, "the indices"), product(shape));
  const Value zeros = b.map({product(shape), 1}, typed(0, x->type));
  return b.reshape(b.scatter(zeros, b.reshape(rows, {x->size()}), b.reshape(x, {x->size(), 1}), {}), shape);
}

}  // namespace

Value average_pool(const Context& c, Value x) {
  const Sliding sliding = pool_window(c, x);
  const Value sum = c.b.pool(x, {sliding.window, Op::Add}, sliding.output);
  Expr count = typed(1, x->type);
  for (size_t axis = 0; axis < sliding.window.rank(); ++axis) count = count * counted_taps(c, x, sliding, axis);
  return c.b.map(sum->shape, element_of(sum) * (1 / count));
}

Value global_average_pool(Builder& b, Value x) {
  const Value sum = pool_all(b, x, Op::Add);
  return b.map(sum->shape, element_of(sum) / product(spatial_of(x)));
}

void add_pooling(OperatorTable& table) {
  table.add("MaxPool", max_pool);
  table.add("AveragePool", [](Context& c) { return to_channels_first(c.b, average_pool(c, pixels_of(c))); });
  table.add("LpPool", lp_pool);
  table.add("GlobalMaxPool", [](Context& c) { return to_channels_first(c.b, pool_all(c.b, pixels_of(c), Op::Max)); });
  table.add("GlobalAveragePool",
            [](Context& c) { return to_channels_first(c.b, global_average_pool(c.b, pixels_of(c))); });
  table.add("GlobalLpPool", [](Context& c) { return lp_norm(c, [&](Value x) { return pool_all(c.b, x, Op::Add); }); });
  table.add("MaxUnpool", max_unpool);
}

}  // namespace netkiln::importer
