// TFLite's operators that change a shape, or copy elements to places that depend on sizes alone.

#include <set>

#include "graph/import/ops/tflite.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

Shape sizes_of_count(const Context& c, size_t k, size_t count) {
  Shape sizes = c.sizes(k);
  require_fit(sizes.size() == count, "{} must have {} values, not {}", c.input_label(k), count, sizes.size());
  for (Dim& size : sizes)
    size = size.is_constant() ? Dim(std::clamp(size.value(), -limits::kSize, limits::kSize)) : size;
  return sizes;
}

Value reshape(Context& c) {
  Shape shape = to_shape(c.get<Ints>("new_shape", {}));
  if (shape == Shape{0}) shape = {};  // Old converters write this for a scalar.
  if (c.has_input(1) && c.input(1)->rank() == 1) shape = c.sizes(1);
  return c.apply("Reshape", {c.input(0), size_list(c.b, shape)}, {{"allowzero", int64_t{1}}});
}

Value pack(Context& c) {
  const size_t axis = c.axis(c.input(0)->rank() + 1);
  Values parts = c.inputs();
  for (Value& part : parts) part = unsqueeze(c.b, with_shape(c.b, part, c.input(0)->shape, "each part"), axis);
  return c.b.concat(parts, axis);
}

Values unpack(Context& c) {
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  c.b.unify(x->shape[axis], c.output_count(), "the size of the axis and the number of outputs");
  Values parts;
  for (size_t k = 0; k < c.output_count(); ++k) parts.push_back(pick(c.b, x, axis, k));
  return parts;
}

Values split(Context& c) {
  const Value x = c.input(1);
  const size_t axis = to_axis(c.known_integer(0), x->rank());
  return split_along(
      c.b, x, axis,
      Shape(c.output_count(), divide_evenly(c.b, x->shape[axis], c.output_count(), "the size of the axis")));
}

/// One size may be -1, for the rest.
Values split_v(Context& c) {
  const Value x = c.input(0);
  const size_t axis = to_axis(c.known_integer(2), x->rank());
  Shape sizes = sizes_of_count(c, 1, c.output_count());
  Dim rest = x->shape[axis];
  for (const Dim& size : sizes) rest = rest - max(size, 0);
  for (Dim& size : sizes) size = select(is_equal(size, -1), rest, size);
  return split_along(c.b, x, axis, sizes);
}

Value slice_operator(Context& c) {
  const Value x = c.input(0);
  const Shape starts = sizes_of_count(c, 1, x->rank());
  Shape shape = sizes_of_count(c, 2, x->rank());
  Index index;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    shape[axis] = select(is_equal(shape[axis], -1), x->shape[axis] - starts[axis], shape[axis]);
    c.b.guard(min(is_at_most(0, starts[axis]), is_at_most(starts[axis] + shape[axis], x->shape[axis])),
              fmt::format("the slice leaves axis {} of {}", axis, to_string(x->shape)));
    index.push_back(coordinate(axis) + starts[axis]);
  }
  return c.b.map(shape, load(x, index));
}

/// NumPy's indexing. Bit k of each mask says something of entry k.
Value strided_slice(Context& c) {
  const Value x = c.input(0);
  const Ints steps = c.known_integers(3);
  require(steps.size() <= limits::kInternalRank, "it has {} entries, over the limit of {}", steps.size(),
          limits::kInternalRank);
  const Shape begins = sizes_of_count(c, 1, steps.size());
  const Shape ends = sizes_of_count(c, 2, steps.size());
  const auto has = [&](std::string_view mask, size_t k) { return (c.integer(mask) >> k & 1) != 0; };
  size_t unnamed_axes = x->rank();
  for (size_t k = 0; k < steps.size(); ++k) {
    if (has("ellipsis_mask", k) || has("new_axis_mask", k)) continue;
    require_fit(unnamed_axes-- > 0, "it names more axes than {} has", to_string(x->shape));
  }

  Shape shape;
  Index index;
  const auto keep = [&](const Dim& count, const Dim& first, int64_t step) {
    index.push_back(coordinate(shape.size()) * step + first);
    shape.push_back(count);
  };
  const auto keep_unnamed = [&] {
    for (; unnamed_axes > 0; --unnamed_axes) keep(x->shape[index.size()], 0, 1);
  };
  for (size_t k = 0; k < steps.size(); ++k) {
    if (has("ellipsis_mask", k)) {
      keep_unnamed();
      continue;
    }
    if (has("new_axis_mask", k)) {
      shape.emplace_back(1);
      continue;
    }
    const int64_t step = steps[k];
    require(step != 0 && std::abs(step) <= limits::kSize, "a step cannot be {}", step);
    const Dim size = x->shape[index.size()];
    const auto from_front = [&](const Dim& position) { return position + is_less(position, 0) * size; };
    const Dim low = step > 0 ? 0 : -1;
    const Dim high = size + low;
    const auto bound = [&](bool is_open, const Dim& position, bool at_low) {
      return is_open ? (at_low ? low : high) : min(max(from_front(position), low), high);
    };
    if (has("shrink_axis_mask", k)) {
      const Dim position = has("begin_mask", k) ? bound(true, 0, step > 0) : from_front(begins[k]);
      c.b.guard(min(is_at_most(0, position), is_less(position, size)),
                fmt::format("an index is out of range for an axis of size {}", size));
      index.emplace_back(position);
      continue;
    }
    const Dim first = bound(has("begin_mask", k), begins[k], step > 0);
    const Dim last = bound(has("end_mask", k), c.flag("offset") ? first + ends[k] : ends[k], step < 0);
    const Dim span = step > 0 ? last - first : first - last;
    keep(ceil_div(span == size ? size : max(span, 0), std::abs(step)), first, step);
  }
  keep_unnamed();
  return c.b.map(shape, load(x, index));
}

/// Input k lists what is added before and after each of `count` axes from `first` on.
struct Padding {
  Padding(const Context& c, size_t k, const Shape& input, size_t first, size_t count)
      : before(input.size()), after(input.size()), shape(input) {
    const Shape pairs = sizes_of_count(c, k, 2 * count);
    for (size_t axis = first; axis < first + count; ++axis) {
      before[axis] = pairs[2 * (axis - first)];
      after[axis] = pairs[2 * (axis - first) + 1];
      c.b.guard(is_at_most(0, min(before[axis], after[axis])), "a padding cannot be negative");
      shape[axis] += before[axis] + after[axis];
    }
  }
  Shape before, after, shape;
};

Value pad(Context& c) {
  const Value x = c.input(0);
  const Padding padding(c, 1, x->shape, 0, x->rank());
  return pad_to(c.b, x, padding.before, padding.shape, c.has_input(2) ? c.scalar(2) : 0);
}

Value mirror_pad(Context& c) {
  const Value x = c.input(0);
  const Padding padding(c, 1, x->shape, 0, x->rank());
  const int repeated = c.choice("mode", {"REFLECT", "SYMMETRIC"}) == "SYMMETRIC" ? 1 : 0;
  Index index = coordinates(padding.shape);
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    if (padding.shape[axis] == x->shape[axis]) continue;
    const Dim reach = max(x->shape[axis] - 1 + repeated, 0);
    c.b.guard(is_at_most(max(padding.before[axis], padding.after[axis]), reach),
              fmt::format("axis {} is too short to mirror", axis));
    const Expr position = index[axis] + -padding.before[axis];
    const Expr inside = max(position, -repeated - position);
    index[axis] = min(inside, (x->shape[axis] * 2 - 2 + repeated) - inside);
  }
  return c.b.map(padding.shape, load(x, index));
}

Value reverse(Context& c) {
  Value x = c.input(0);
  for (const size_t axis : to_axes(c.known_integers(1), x->rank()))
    x = slice(c.b, x, axis, x->shape[axis] - 1, x->shape[axis], -1);
  return x;
}

Value depth_to_space(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  const int64_t block = c.positive("block_size");
  const Dim channels = divide_evenly(c.b, x->shape[3], block * block, "the number of channels");
  const Value blocks = c.b.reshape(x, {x->shape[0], x->shape[1], x->shape[2], block, channels * block});
  return c.b.reshape(move_axis(c.b, blocks, 3, 2), {x->shape[0], x->shape[1] * block, x->shape[2] * block, channels});
}

Value space_to_depth(Context& c) {
  const Value x = c.input_of_rank(0, 4);
  const int64_t block = c.positive("block_size");
  const Dim rows = divide_evenly(c.b, x->shape[1], block, "the height");
  const Dim columns = divide_evenly(c.b, x->shape[2], block, "the width");
  const Value blocks = c.b.reshape(x, {x->shape[0], rows, block, columns, x->shape[3] * block});
  return c.b.reshape(move_axis(c.b, blocks, 3, 2), {x->shape[0], rows, columns, x->shape[3] * (block * block)});
}

Shape block_sizes(const Context& c) {
  const Ints blocks = c.known_integers(1);
  c.input_of_rank_at_least(0, blocks.size() + 1);
  for (const int64_t block : blocks)
    require(block > 0 && block <= limits::kSize, "a block cannot have the size {}", block);
  return to_shape(blocks);
}

Value space_to_batch(Context& c) {
  const Shape blocks = block_sizes(c);
  const Padding padding(c, 2, c.input(0)->shape, 1, blocks.size());
  const Value x = pad_to(c.b, c.input(0), padding.before, padding.shape, 0);
  Shape shape = x->shape;
  for (size_t k = 0; k < blocks.size(); ++k)
    shape[1 + k] = divide_evenly(c.b, shape[1 + k], blocks[k], "a padded size");
  const Index at = coordinates(joined({blocks, shape}));
  Index index = sublist(at, blocks.size());
  for (size_t k = 0; k < blocks.size(); ++k) index[1 + k] = index[1 + k] * blocks[k] + at[k];
  return c.b.reshape(c.b.map(joined({blocks, shape}), load(x, index)),
                     with_element(shape, 0, shape[0] * product(blocks)));
}

Value batch_to_space(Context& c) {
  const Shape blocks = block_sizes(c);
  const Value x = c.input(0);
  const Padding crops(c, 2, x->shape, 1, blocks.size());
  Shape shape = with_element(x->shape, 0, divide_evenly(c.b, x->shape[0], product(blocks), "the batch size"));
  for (size_t k = 0; k < blocks.size(); ++k)
    shape[1 + k] = shape[1 + k] * blocks[k] - crops.before[1 + k] - crops.after[1 + k];
  Index index = coordinates(shape);
  Index in_block;
  for (size_t k = 0; k < blocks.size(); ++k) {
    const Expr position = index[1 + k] + crops.before[1 + k];
    in_block.push_back(position % blocks[k]);
    index[1 + k] = position / blocks[k];
  }
  index[0] = flat_position(in_block, blocks) * shape[0] + index[0];
  return c.b.map(shape, load(x, index));
}

/// The last axis of `diagonal` on the diagonals of matrices that hold `rest` elsewhere.
Value with_diagonal(Builder& b, const Shape& shape, Value diagonal, const Expr& rest) {
  const Index at = coordinates(shape);
  const size_t row = shape.size() - 2;
  return b.map(shape, select(equal(at[row], at.back()),
                             load(diagonal, joined<Expr>({sublist(at, 0, row), {min(at[row], at.back())}})), rest));
}

Value matrix_set_diag(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  const Shape shape =
      joined<Dim>({sublist(x->shape, 0, x->rank() - 2), {min(x->shape[x->rank() - 2], x->shape.back())}});
  return with_diagonal(c.b, x->shape, with_shape(c.b, c.input(1), shape, "the diagonal"), element_of(x));
}

/// Puts `x` at `before`, with its elements `steps` apart, in a tensor that holds `filler` elsewhere.
Value spread(Builder& b, Value x, const Ints& steps, const Ints& before, const Ints& after, const Expr& filler) {
  Shape shape;
  Index index;
  Expr inside = typed(1, DType::Bool);
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    require(steps[axis] > 0 && steps[axis] <= limits::kSize, "elements cannot lie {} apart", steps[axis]);
    const Dim span = max((x->shape[axis] - 1) * steps[axis] + 1, 0);
    shape.push_back(span + before[axis] + after[axis]);
    const Expr position = coordinate(axis) - before[axis];
    inside = inside & (position >= 0) & (position < span) & equal(position % steps[axis], 0);
    index.push_back(clamp_index(position / steps[axis], x->shape[axis]));
  }
  return b.map(shape, select(inside, load(x, index), filler));
}

Value dilate(Context& c) {
  const Ints none(c.input(0)->rank(), 0);
  return spread(c.b, c.input(0), to_ints(sizes_of_count(c, 1, none.size())), none, none, c.scalar(2));
}

Value stablehlo_pad(Context& c) {
  const size_t rank = c.input(0)->rank();
  Ints steps = c.integers("interior_padding", rank, 0);
  for (int64_t& step : steps) ++step;
  return spread(c.b, c.input(0), steps, c.integers("edge_padding_low", rank, 0),
                c.integers("edge_padding_high", rank, 0), c.scalar(1));
}

Value reduce_window(Context& c) {
  const size_t rank = c.input(0)->rank();
  const Ints pairs = c.integers("padding", 2 * rank, 0);
  Ints before, after;
  for (size_t k = 0; k < pairs.size(); ++k) (k % 2 == 0 ? before : after).push_back(pairs[k]);
  const Value x = spread(c.b, c.input(0), c.integers("base_dilations", rank, 1), before, after, c.scalar(1));
  const Window window{c.integers("window_dimensions", rank, 1), c.integers("window_strides", rank, 1),
                      c.integers("window_dilations", rank, 1)};
  Shape shape;
  Index index = window_counters(window);
  for (size_t axis = 0; axis < rank; ++axis) {
    require(std::min({window.kernel[axis], window.strides[axis], window.dilations[axis]}) > 0,
            "sizes, strides and dilations must be positive");
    shape.push_back(max(
        floor_div(x->shape[axis] - (window.kernel[axis] - 1) * window.dilations[axis] - 1, window.strides[axis]) + 1,
        0));
    index[axis] = coordinate(axis) * window.strides[axis] + index[axis] * window.dilations[axis];
  }
  const auto combine = combiner_of(c);
  if (!combine) refuse("it has no way to combine values");
  return c.b.map(shape, binary(*combine, c.scalar(1), fold_window(*combine, window, load(x, index))));
}

}  // namespace

void add_tflite_movement(OperatorTable& operators) {
  const TfliteTable table{operators};
  const Schema::AttributeRules axis = integer_options({"axis"});
  const auto list = optional(Kind::Integers);

  table.add("SHAPE", "x", with_type(),
            [](Context& c) { return cast(c.b, size_list(c.b, c.input(0)->shape), output_type(c)); });
  table.add("RANK", "x", {}, [](Context& c) { return c.b.map({}, c.input(0)->rank()); });
  table.add("BROADCAST_ARGS", "a b", {}, [](Context& c) {
    return cast(c.b, size_list(c.b, broadcast_shapes(c.b, c.sizes(0), c.sizes(1))), c.input(0)->type);
  });
  table.add("FILL", "shape value", {}, [](Context& c) { return c.b.map(c.sizes(0), c.scalar(1)); });
  table.add_alias("RANGE", "start limit delta", "Range");

  table.add("RESHAPE", "x shape?", {{"new_shape", list}}, reshape);
  table.add("SQUEEZE", "x", {{"squeeze_dims", list}}, [](Context& c) {
    std::set<size_t> axes;  // One may be listed twice.
    for (const int64_t listed : c.get<Ints>("squeeze_dims", {})) axes.insert(to_axis(listed, c.input(0)->rank()));
    return c.apply("Squeeze", {c.input(0), size_list(c.b, {axes.begin(), axes.end()})});
  });
  table.add("EXPAND_DIMS", "x axis", {},
            [](Context& c) { return unsqueeze(c.b, c.input(0), to_axis(c.known_integer(1), c.input(0)->rank() + 1)); });
  table.add("TRANSPOSE", "x order", {},
            [](Context& c) { return c.apply("Transpose", {c.input(0)}, {{"perm", c.known_integers(1)}}); });
  table.add("BROADCAST_TO", "x shape", {}, [](Context& c) { return expand(c.b, c.input(0), c.sizes(1)); });
  table.add("TILE", "x repeats", {},
            [](Context& c) { return c.apply("Tile", {c.input(0), size_list(c.b, c.sizes(1))}); });
  table.add("REVERSE_V2", "x axes", {}, reverse);

  table.add("CONCATENATION", "parts...", with_activation(axis),
            [](Context& c) { return activated(c, c.b.concat(c.inputs(), c.axis(c.input(0)->rank()))); });
  table.add("PACK", "parts...", axis, pack);
  table.add("UNPACK", "x", axis, unpack);
  table.add("SPLIT", "axis x", {}, split);
  table.add("SPLIT_V", "x sizes axis", {}, split_v);
  table.add("SLICE", "x begin size", {}, slice_operator);
  table.add("STRIDED_SLICE", "x begin end strides",
            integer_options({"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"}),
            strided_slice);

  for (const char* name : {"PAD", "PADV2"}) table.add(name, "x paddings value?", {}, pad);
  table.add("MIRROR_PAD", "x paddings", {{"mode", optional(Kind::Text)}}, mirror_pad);
  table.add("DILATE", "x dilations value", {}, dilate);
  table.add("STABLEHLO_PAD", "x value",
            {{"edge_padding_low", list}, {"edge_padding_high", list}, {"interior_padding", list}}, stablehlo_pad);
  table.add("STABLEHLO_REDUCE_WINDOW", "x initial",
            {{"window_dimensions", list},
             {"window_strides", list},
             {"base_dilations", list},
             {"window_dilations", list},
             {"padding", list},
             {"combiner", required(Kind::Text)}},
            reduce_window);

  table.add("DEPTH_TO_SPACE", "x", integer_options({"block_size"}), depth_to_space);
  table.add("SPACE_TO_DEPTH", "x", integer_options({"block_size"}), space_to_depth);
  table.add("SPACE_TO_BATCH_ND", "x blocks paddings", {}, space_to_batch);
  table.add("BATCH_TO_SPACE_ND", "x blocks crops", {}, batch_to_space);
  table.add("MATRIX_DIAG", "diagonal", {}, [](Context& c) {
    const Value x = c.input_of_rank_at_least(0, 1);
    return with_diagonal(c.b, joined<Dim>({x->shape, {x->shape.back()}}), x, 0);
  });
  table.add("MATRIX_SET_DIAG", "x diagonal", {}, matrix_set_diag);
}

}  // namespace netkiln::importer
