// Operators that copy elements to places that depend on sizes alone.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

/// Keeps the huge numbers that stand for "to the end" out of arithmetic.
Dim saturated(const Dim& size) {
  return size.is_constant() ? Dim(std::clamp(size.value(), -limits::kSize, limits::kSize)) : size;
}

/// A list that was an attribute in older versions, and is input k now.
Shape sizes_or_input(Context& c, std::string_view name, size_t k) {
  if (c.has(name)) return to_shape(c.get<Ints>(name));
  return c.has_input(k) ? c.sizes(k) : Shape{};
}

/// The axes that an operator works on, which may be known only at run time.
class ListedAxes {
 public:
  /// With no axes given, they are the first `count`.
  ListedAxes(Builder& b, Shape axes, size_t count, size_t rank) : axes_(std::move(axes)) {
    require(count <= rank, "it names {} axes of a tensor of rank {}", count, rank);
    if (axes_.empty()) {
      for (size_t axis = 0; axis < count; ++axis) axes_.emplace_back(axis);
    }
    require(axes_.size() == count, "it has {} axes, but values for {}", axes_.size(), count);
    if (is_static(axes_)) to_axes(to_ints(axes_), rank);
    for (size_t k = 0; k < count; ++k) {
      axes_[k] += is_less(axes_[k], 0) * rank;
      b.guard(min(is_at_most(0, axes_[k]), is_less(axes_[k], rank)), "an axis is out of range");
      for (size_t earlier = 0; earlier < k; ++earlier) {
        b.guard(1 - is_equal(axes_[earlier], axes_[k]), "an axis is named twice");
      }
    }
  }

  /// The one of `values` that belongs to an axis, or `otherwise` if that isn't listed.
  Dim value_for(size_t axis, const Shape& values, Dim otherwise) const {
    require(values.size() == axes_.size(), "it has {} axes, but values for {}", axes_.size(), values.size());
    for (size_t k = 0; k < axes_.size(); ++k) {
      otherwise = select(is_equal(axes_[k], axis), saturated(values[k]), otherwise);
    }
    return otherwise;
  }

 private:
  Shape axes_;
};

/// TensorFlow's exporter writes 10^9 for "to the end", which no axis reaches if the others hold a few elements.
bool is_past_every_end(const Dim& position, const Shape& shape, size_t axis) {
  const int64_t others = (product(shape, 0, axis) * product(shape, axis + 1)).lowest();
  return position.lowest() >= (others >= 3 ? 1'000'000'000 : limits::kSize);
}

Value slice_operator(Context& c) {
  const Value x = c.input(0);
  const Shape starts = sizes_or_input(c, "starts", 1);
  const Shape ends = sizes_or_input(c, "ends", 2);
  const Shape steps = c.has_input(4) ? c.sizes(4) : Shape(starts.size(), 1);
  const ListedAxes axes(c.b, sizes_or_input(c, "axes", 3), starts.size(), x->rank());
  Shape shape;
  Index index;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    const Dim& size = x->shape[axis];
    const auto from_front = [&](const Dim& position) {
      if (is_past_every_end(position, x->shape, axis)) return size;
      return position == -limits::kSize ? Dim(-1) : position + is_less(position, 0) * size;
    };
    const Dim start = from_front(axes.value_for(axis, starts, 0));
    const Dim given_end = axes.value_for(axis, ends, limits::kSize);
    const Dim end = from_front(given_end);
    const Dim step = axes.value_for(axis, steps, 1);
    c.b.guard(1 - is_equal(step, 0), "a step cannot be 0");

    // Each end is clamped only on the side where it matters: past the other, the slice is empty anyway.
    const Dim forward = is_less(0, step);
    const Dim first = select(forward, max(start, 0), min(max(start, 0), size - 1));
    // As in ONNX Runtime, the largest end means "to the last element" backward too.
    const Dim open_end = is_equal(given_end, limits::kSize);
    const Dim span = select(forward, min(end, size) - first, first - select(open_end, -1, max(end, -1)));
    // A size is never negative, even where its bounds don't show that.
    shape.push_back(ceil_div(span == size ? size : max(span, 0), max(step, -step)));
    index.push_back(coordinate(axis) * step + first);
  }
  return c.b.map(shape, load(x, index));
}

Values split(Context& c) {
  const Value x = c.input(0);
  const size_t axis = to_axis(c.integer("axis", 0), x->rank());
  const Dim& total = x->shape[axis];
  const size_t count = c.output_count();
  const bool listed = c.has_input(1) && is_float(c.input(1)->type);  // Version 1 lists the sizes as floats.
  Shape sizes = listed ? to_shape(c.known_integers(1)) : sizes_or_input(c, "split", 1);
  if (sizes.empty() && c.has("num_outputs")) {
    require(std::cmp_equal(c.integer("num_outputs"), count), "num_outputs is {}, but it has {} outputs",
            c.integer("num_outputs"), count);
    sizes.assign(count - 1, ceil_div(total, count));
    sizes.push_back(total - ceil_div(total, count) * (count - 1));
  } else if (sizes.empty()) {
    sizes.assign(count, divide_evenly(c.b, total, count, "the size of the axis"));
  }
  require(sizes.size() == count, "it has {} outputs, but {} sizes", count, sizes.size());
  return split_along(c.b, x, axis, sizes);
}

/// Where a position beyond the ends of an axis reads, in a mode of Pad that copies.
Expr padded_position(const std::string& mode, const Expr& position, const Dim& size, bool is_narrow) {
  if (mode == "edge") return clamp_index(position, size);
  if (mode == "wrap") return (position % size + size) % size;
  const Dim period = (size - 1) * 2;
  const Expr distance = unary(Op::Abs, position);
  const Expr phase = is_narrow ? distance : distance % period;
  return min(phase, period - phase);
}

Value pad(Context& c) {
  Value x = c.input(0);
  const Shape pads = c.has("paddings") ? to_shape(c.get<Ints>("paddings")) : sizes_or_input(c, "pads", 1);
  const size_t count = c.has_input(3) ? pads.size() / 2 : x->rank();
  require(pads.size() == 2 * count, "it needs {} pads, not {}", 2 * count, pads.size());
  const ListedAxes axes(c.b, c.has_input(3) ? c.sizes(3) : Shape{}, count, x->rank());
  Shape before;
  Shape after;
  Shape shape;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    before.push_back(axes.value_for(axis, sublist(pads, 0, count), 0));
    after.push_back(axes.value_for(axis, sublist(pads, count), 0));
    const Dim padded = before[axis] + x->shape[axis] + after[axis];
    const bool is_open = !before[axis].is_constant() || !after[axis].is_constant();
    if (is_open) c.b.guard(is_at_most(0, padded), fmt::format("the pads remove more than all of axis {}", axis));
    // With pads and axes from data, the sum has many terms. As a maximum it is one, and products of sizes stay small.
    shape.push_back(is_open ? max(padded, 0) : padded);
  }
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    const bool given = c.has_input(2) && c.input(2)->size() != 0;
    return pad_to(c.b, x, before, shape, given ? c.scalar(2) : Expr(c.real("value", 0)));
  }
  Index index = coordinates(shape);
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    // Negative pads crop first, and what is left is mirrored or repeated.
    const Dim skipped = max(-before[axis], 0);
    const Dim kept = x->shape[axis] - skipped - max(-after[axis], 0);
    c.b.guard(is_at_most(min(shape[axis], 1), kept), fmt::format("axis {} has no elements to pad with", axis));
    const Expr position = index[axis] + -max(before[axis], 0);
    const bool is_narrow = is_less(max(before[axis], after[axis]), kept) == 1;
    index[axis] = padded_position(mode, position, kept, is_narrow) + skipped;
    // Remainders are slow, so each is computed once, into a table.
    if (mode == "wrap" || (mode == "reflect" && !is_narrow)) {
      index[axis] =
          load(c.b.map({shape[axis]}, at_index(index[axis], Index(x->rank(), coordinate(0)))), {coordinate(axis)});
    }
  }
  return c.b.map(shape, load(x, index));
}

Value center_crop_pad(Context& c) {
  const Value x = c.input(0);
  const Shape sizes = c.sizes(1);
  const ListedAxes axes(c.b, to_shape(c.get<Ints>("axes", {})), sizes.size(), x->rank());
  Shape shape;
  Shape before;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    const Dim growth = shape.emplace_back(axes.value_for(axis, sizes, x->shape[axis])) - x->shape[axis];
    before.push_back(floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2));
  }
  return pad_to(c.b, x, before, shape, 0);
}

Value transpose_operator(Context& c) {
  const Value x = c.input(0);
  Axes order = axis_range(0, x->rank());
  std::ranges::reverse(order);
  if (const auto perm = c.get<Ints>("perm", {}); !perm.empty()) order = to_axes(perm, x->rank());
  require_fit(order.size() == x->rank(), "'perm' has {} axes, but the input has {}", order.size(), x->rank());
  return transpose(c.b, x, order);
}

Value concat(Context& c) {
  // Old exporters join in empty lists, whatever the rank of the other parts.
  Values parts = c.inputs();
  std::erase_if(parts, [](Value part) { return part->shape == Shape{0}; });
  if (parts.empty()) return c.input(0);
  return c.b.concat(parts, to_axis(c.integer("axis", 1), parts[0]->rank()));
}

Value expand_operator(Context& c) {
  const Shape shape = broadcast_shapes(c.b, c.input(0)->shape, c.sizes(1));
  return c.b.map(shape, broadcast_element(c.input(0), shape));
}

Value tile(Context& c) {
  const Value x = c.input(0);
  const Shape repeats = c.version() == 1
                            ? with_element(Shape(x->rank(), 1), to_axis(c.size(2).value(), x->rank()), c.size(1))
                            : c.sizes(1);
  require(repeats.size() == x->rank(), "it has {} repeats for a tensor of rank {}", repeats.size(), x->rank());
  Shape shape;
  Index index;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    c.b.guard(is_at_most(0, repeats[axis]), "repeats cannot be negative");
    shape.push_back(x->shape[axis] * repeats[axis]);
    index.push_back(repeats[axis] == 1 ? coordinate(axis) : coordinate(axis) % x->shape[axis]);
  }
  return c.b.map(shape, load(x, index));
}

Value depth_to_space(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  const int64_t block = c.positive("blocksize");
  const Dim channels = divide_evenly(c.b, x->shape[1], block * block, "the number of channels");
  const Shape shape{x->shape[0], channels, x->shape[2] * block, x->shape[3] * block};
  const Index at = coordinates(shape);
  const Expr in_block = at[2] % block * block + at[3] % block;
  const bool depth_first = c.choice("mode", {"DCR", "CRD"}) == "DCR";
  const Expr channel = depth_first ? in_block * channels + at[1] : at[1] * (block * block) + in_block;
  return c.b.map(shape, load(x, {at[0], channel, at[2] / block, at[3] / block}));
}

Value space_to_depth(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  const int64_t block = c.positive("blocksize");
  const Dim channels = x->shape[1];
  const Shape shape{x->shape[0], channels * (block * block), divide_evenly(c.b, x->shape[2], block, "the height"),
                    divide_evenly(c.b, x->shape[3], block, "the width")};
  const Index at = coordinates(shape);
  const bool depth_first = c.choice("mode", {"DCR", "CRD"}) == "DCR";
  const Expr in_block = depth_first ? at[1] / channels : at[1] % (block * block);
  const Expr channel = depth_first ? at[1] % channels : at[1] / (block * block);
  return c.b.map(shape, load(x, {at[0], channel, at[2] * block + in_block / block, at[3] * block + in_block % block}));
}

Value trilu(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  const Expr diagonal = c.has_input(1) ? cast(clamp(c.scalar(1), -limits::kSize, limits::kSize), DType::Int32) : 0;
  const Expr offset = coordinate(x->rank() - 1) - coordinate(x->rank() - 2);
  return c.b.map(x->shape, select(c.flag("upper") ? offset >= diagonal : offset <= diagonal, element_of(x), 0));
}

}  // namespace

void add_movement(OperatorTable& table) {
  table.add("Transpose", transpose_operator);
  table.add("Concat", concat);
  table.add("Slice", slice_operator);
  table.add("Split", split);
  table.add("Pad", pad);
  table.add("CenterCropPad", center_crop_pad);
  table.add("Expand", expand_operator);
  table.add("Tile", tile);
  table.add("DepthToSpace", depth_to_space);
  table.add("SpaceToDepth", space_to_depth);
  table.add("Trilu", trilu);
}

}  // namespace netkiln::importer
