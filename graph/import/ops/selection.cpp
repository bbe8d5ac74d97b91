// Operators that sort, or keep some elements. For most, the size of the result depends on the data.

#include <cmath>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

/// A list of `size` in which place `places[k]` holds `values[k]`. A place of -1 is left out.
Value placed(Builder& b, Value values, Value places, const Dim& size) {
  const Value empty = b.map({size, 1}, typed(0, values->type));
  return b.reshape(b.scatter(empty, places, unsqueeze(b, values, 1), {}), {size});
}

Value counting(Builder& b, const Dim& size) { return b.map({size}, coordinate(0)); }

/// values[positions[k]], for lists.
Value looked_up(Builder& b, Value values, Value positions) {
  return b.map(positions->shape, load(values, {element_of(positions)}));
}

/// For a list of flags: how many of those before it are set, where a flag is set itself.
Value ordinals(Builder& b, Value flags) {
  const Value running = b.prefix(cast(b, flags, DType::Int32), {Op::Add, 0});
  return b.map(flags->shape, element_of(running) - 1);
}

/// The row-major positions of the elements that are true or not 0, as int32.
Value true_positions(Builder& b, Value x) {
  const Value flags = cast(b, b.reshape(x, {x->size()}), DType::Bool);
  const Dim count = max(b.sizes(b.reduce(cast(b, flags, DType::Int32), {Op::Add, 0, 1}))[0], 0);
  const Value places = b.map(flags->shape, select(element_of(flags), element_of(ordinals(b, flags)), -1));
  return placed(b, counting(b, x->size()), places, count);
}

/// The slices of `x` at these positions along an axis.
Value take(Builder& b, Value x, size_t axis, Value positions) {
  const Shape shape = with_element(x->shape, axis, positions->shape[0]);
  return b.map(shape, load(x, with_element(coordinates(shape), axis, load(positions, {coordinate(axis)}))));
}

/// The positions that put a list in rising order. Equal elements keep theirs.
Value sorting_order(Builder& b, Value list) {
  return b.reshape(b.top_k(unsqueeze(b, list, 0), list->shape[0], {.largest = false}), list->shape);
}

/// One of `options`, by a position among them.
Expr chosen(const Expr& position, const Exprs& options) {
  Expr result = options.back();
  for (size_t k = options.size() - 1; k-- > 0;) result = select(equal(position, k), options[k], result);
  return result;
}

Values top_k(Context& c) {
  Builder& b = c.b;
  const size_t axis = c.axis(c.input(0)->rank());
  const size_t last = c.input(0)->rank() - 1;
  const Dim k = c.has("k") ? Dim(c.integer("k")) : c.size(1);
  const Value x = move_axis(b, c.input(0), axis, last);
  const Value rows = b.reshape(x, {product(x->shape, 0, last), x->shape[last]});
  const Value positions = b.reshape(b.top_k(rows, k, {c.integer("largest", 1) != 0}), with_element(x->shape, last, k));
  const Value values =
      b.map(positions->shape, load(x, with_element(coordinates(positions->shape), last, element_of(positions))));
  return {move_axis(b, values, last, axis), cast(b, move_axis(b, positions, last, axis), DType::Int64)};
}

Value non_zero(Context& c) {
  const Value x = c.input(0);
  const Value positions = true_positions(c.b, x);
  const Index index = split_position(load(positions, {coordinate(1)}), x->shape);
  const Expr position = index.empty() ? 0 : chosen(coordinate(0), index);
  return c.b.map({x->rank(), positions->shape[0]}, cast(position, DType::Int64));
}

Value compress(Context& c) {
  const Value x = c.has("axis") ? c.input(0) : c.b.reshape(c.input(0), {c.input(0)->size()});
  const size_t axis = to_axis(c.integer("axis", 0), x->rank());
  const Value condition = c.input_of_rank(1, 1);
  return take(c.b, x, axis, true_positions(c.b, slice(c.b, condition, 0, 0, min(condition->shape[0], x->shape[axis]))));
}

/// A number for each row of a matrix, such that the numbers compare as the rows do.
Value row_keys(Builder& b, Value rows) {
  const Dim& count = rows->shape[0];
  const Dim& length = rows->shape[1];
  if (length == 1) return b.reshape(rows, {count});
  const auto differ = ~equal(load(rows, {coordinate(0), counter(1)}), load(rows, {counter(0), counter(1)}));
  const Expr column = clamp_index(fold(Op::Min, 1, length, select(differ, counter(1), length)), length);
  const Expr comes_before = load(rows, {counter(0), column}) < load(rows, {coordinate(0), column});
  return b.map({count}, fold(Op::Add, 0, count, cast(comes_before, DType::Int32)));
}

Values unique(Context& c) {
  Builder& b = c.b;
  const Value x = c.has("axis") ? c.input(0) : b.reshape(c.input(0), {c.input(0)->size()});
  const size_t axis = to_axis(c.integer("axis", 0), x->rank());
  const Dim& count = x->shape[axis];
  const Value keys =
      row_keys(b, b.reshape(move_axis(b, x, axis, 0), {count, product(without_element(x->shape, axis))}));

  // In sorted order, equal elements form runs.
  const Value order = sorting_order(b, keys);
  const Value sorted = looked_up(b, keys, order);
  const Expr k = coordinate(0);
  const Value starts_run = b.map({count}, equal(k, 0) | ~equal(element_of(sorted), load(sorted, {max(k - 1, 0)})));
  const Value starts = true_positions(b, starts_run);
  const Dim& runs = starts->shape[0];
  Value first = looked_up(b, order, starts);
  Value inverse = placed(b, ordinals(b, starts_run), order, count);
  Value counts =
      b.map({runs}, select(k + 1 < runs, load(starts, {clamp_index(k + 1, runs)}), count) - element_of(starts));
  if (!c.flag("sorted")) {
    const Value by_appearance = sorting_order(b, first);
    first = looked_up(b, first, by_appearance);
    counts = looked_up(b, counts, by_appearance);
    inverse = looked_up(b, placed(b, counting(b, runs), by_appearance, runs), inverse);
  }
  return {take(b, x, axis, first), cast(b, first, DType::Int64), cast(b, inverse, DType::Int64),
          cast(b, counts, DType::Int64)};
}

/// The boxes as their corners: low, low, high, high.
Value corners_of(Builder& b, Value boxes, bool centred) {
  const Index at = coordinates(boxes->shape);
  const Expr is_low = at[2] < 2;
  const Expr first = load(boxes, {at[0], at[1], at[2] & 1});
  const Expr second = load(boxes, {at[0], at[1], at[2] | 2});
  if (centred) return b.map(boxes->shape, first + second * select(is_low, -0.5, 0.5));
  return b.map(boxes->shape, select(is_low, min(first, second), max(first, second)));
}

Value non_max_suppression(Context& c) {
  Builder& b = c.b;
  const Value scores = c.input_of_rank(1, 3);
  const Dim& classes = scores->shape[1];
  const Dim groups = scores->shape[0] * classes;
  const Value boxes = with_shape(b, c.input(0), {scores->shape[0], scores->shape[2], 4}, "the boxes");
  const Expr limit = c.has_input(2) ? clamp(c.scalar(2), 0, limits::kSize) : 0;
  const Values found =
      b.suppress(corners_of(b, boxes, c.flag("center_point_box")), scores, b.map({}, cast(limit, DType::Int32)),
                 b.map({}, c.has_input(3) ? c.scalar(3) : 0.0), b.map({}, c.has_input(4) ? c.scalar(4) : NAN));

  // The groups' rows follow each other, so a row's group is the number of those that have ended before it.
  const Value counts = b.reshape(found[1], {groups});
  const Dim total = max(b.sizes(b.reduce(counts, {Op::Add, 0, 1}))[0], 0);
  const Value ends = b.prefix(counts, {Op::Add, 0});
  const Value ending = b.scatter(b.map({total, 1}, 0), ends, b.map({groups, 1}, 1), {Op::Add});
  const Expr group = load(b.prefix(ending, {Op::Add, 0}), {coordinate(0), 0});
  const Expr rank = coordinate(0) - (load(ends, {group}) - load(counts, {group}));
  const Expr box = load(b.reshape(found[0], {groups, scores->shape[2]}), {group, rank});
  return b.map({total, 3}, cast(chosen(coordinate(1), {group / classes, group % classes, box}), DType::Int64));
}

}  // namespace

void add_selection(OperatorTable& table) {
  table.add("TopK", top_k);
  table.add("NonZero", non_zero);
  table.add("Compress", compress);
  table.add("Unique", unique);
  table.add("NonMaxSuppression", non_max_suppression);
}

}  // namespace netkiln::importer
