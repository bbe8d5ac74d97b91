// TFLite's operators that read or write at places which are data.

#include <cfloat>

#include "graph/import/ops/indexing.hpp"
#include "graph/import/ops/tflite.hpp"

namespace netkiln::importer {
namespace {

Value gather_operator(Context& c) {
  const Value x = c.input(0);
  const Value indices = c.input(1);
  const size_t axis = c.axis(x->rank());
  const int64_t given = c.integer("batch_dims");
  const size_t batch = given < 0 ? to_axis(given, indices->rank()) : given;
  require(batch <= axis && batch <= indices->rank(), "batch_dims cannot be {} with axis {}", given, axis);
  const Shape shape = joined({sublist(x->shape, 0, batch), sublist(indices->shape, batch)});
  return importer::gather(c.b, x, with_shape(c.b, indices, shape, "the indices"), axis, batch);
}

Value wide(const Context& c, size_t k) { return cast(c.b, c.input(k), DType::Int64); }

Value scatter_nd(Context& c) {
  return c.apply("ScatterND", {c.b.map(c.sizes(2), typed(0, c.input(1)->type)), wide(c, 0), c.input(1)},
                 {{"reduction", "add"}});
}

Value sparse_to_dense(Context& c) {
  const Value given = wide(c, 0);
  const Value indices = given->rank() >= 2 ? given : c.b.reshape(given, {given->size(), 1});
  return c.apply("ScatterND",
                 {c.b.map(c.sizes(1), c.scalar(3)), indices, expand(c.b, c.input(2), {indices->shape[0]})});
}

/// A negative segment is dropped. An empty one holds the finite identity of `combine`.
Value segments(const Context& c, Op combine, const Dim& count) {
  Builder& b = c.b;
  const Value x = c.input(0);
  const Value ids = c.input(1);
  const Shape slice = sublist(x->shape, ids->rank());
  b.check(b.map(ids->shape, element_of(ids) >= count), "a segment's number is not below the number of segments");
  const Value rows = b.reshape(
      cast(b, with_shape(b, ids, sublist(x->shape, 0, ids->rank()), "the segments"), DType::Int32), {ids->size()});
  Expr nothing = constant(x->type, identity_of(combine, x->type));
  if (x->type == DType::Float32) nothing = clamp(nothing, -FLT_MAX, FLT_MAX);
  const Value totals =
      b.scatter(b.map({count, product(slice)}, nothing), rows, b.reshape(x, {ids->size(), product(slice)}), {combine});
  return b.reshape(totals, joined<Dim>({{count}, slice}));
}

Value segment_sum(Context& c) {
  return segments(c, Op::Add, max(c.b.sizes(c.b.reduce(c.input_of_rank(1, 1), {Op::Max, 0, 1}))[0] + 1, 0));
}

/// An index outside 0 to depth - 1 gives no hot element.
Value one_hot(Context& c) {
  const Value indices = c.input(0);
  const size_t axis = c.axis(indices->rank() + 1);
  const Shape shape = joined<Dim>({sublist(indices->shape, 0, axis), {c.size(1)}, sublist(indices->shape, axis)});
  const Expr is_hot =
      equal(load(indices, without_element(coordinates(shape), axis)), cast(coordinate(axis), indices->type));
  return c.b.map(shape, select(is_hot, c.scalar(2), c.scalar(3)));
}

/// A start moved so that a window of `size` lies within the axis.
Expr window_start(const Expr& start, const Dim& size, const Dim& axis_size) {
  return cast(clamp(start, 0, axis_size - size), DType::Int32);
}

Value dynamic_update_slice(Context& c) {
  const Value x = c.input(0);
  const Value update = c.input_of_rank(1, x->rank());
  const Value starts = with_shape(c.b, c.input(2), {x->rank()}, "the starts");
  Index index = coordinates(x->shape);
  Expr inside = typed(1, DType::Bool);
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    const Dim& size = update->shape[axis];
    c.b.guard(is_at_most(size, x->shape[axis]), "the update is larger than the tensor");
    if (size == x->shape[axis]) continue;
    const Expr position = index[axis] - window_start(load(starts, {axis}), size, x->shape[axis]);
    inside = inside & (position >= 0) & (position < size);
    index[axis] = clamp_index(position, size);
  }
  return c.b.map(x->shape, select(inside, load(update, index), element_of(x)));
}

/// How StableHLO's gather and scatter pair the elements of their windows with those of their data.
struct Windows {
  Windows(const Context& c, std::string_view offsets, std::string_view collapsed, std::string_view mapping)
      : data(c.input(0)), starts(c.input(1)) {
    const int64_t given = c.integer("index_vector_dim");
    if (std::cmp_equal(given, starts->rank())) starts = unsqueeze(c.b, starts, starts->rank());
    starts = move_axis(c.b, starts, to_axis(given, starts->rank()), starts->rank() - 1);
    const Ints listed = c.get<Ints>(offsets, {});
    window_axes = to_axes(listed, listed.size() + starts->rank() - 1);
    dropped_axes = to_axes(c.get<Ints>(collapsed, {}), data->rank());
    started_axes = to_axes(c.get<Ints>(mapping, {}), data->rank());
    require(std::ranges::is_sorted(window_axes) && window_axes.size() + dropped_axes.size() == data->rank() &&
                starts->shape.back() == started_axes.size(),
            "its lists of axes don't fit its inputs");
  }

  /// The shape of all windows, given their sizes along the data's axes.
  Shape shape_for(const Shape& sizes) const {
    Shape shape = sublist(starts->shape, 0, starts->rank() - 1);
    for (size_t axis = 0, k = 0; axis < data->rank(); ++axis) {
      if (std::ranges::count(dropped_axes, axis) == 0)
        shape.insert(shape.begin() + static_cast<ptrdiff_t>(window_axes[k++]), sizes[axis]);
    }
    return shape;
  }

  /// For each axis of the data: where the window starts, and the position within it, in a Map over all windows.
  std::vector<std::pair<Expr, Expr>> places(const Shape& shape) const {
    const Index at = coordinates(shape);
    Index which;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (std::ranges::count(window_axes, axis) == 0) which.push_back(at[axis]);
    }
    std::vector<std::pair<Expr, Expr>> found(data->rank(), {typed(0, starts->type), 0});
    for (size_t k = 0; k < started_axes.size(); ++k)
      found[started_axes[k]].first = load(starts, joined<Expr>({which, {k}}));
    for (size_t axis = 0, k = 0; axis < data->rank(); ++axis) {
      if (std::ranges::count(dropped_axes, axis) == 0) found[axis].second = at[window_axes[k++]];
    }
    return found;
  }

  Value data, starts;
  Axes window_axes, dropped_axes, started_axes;
};

Value stablehlo_gather(Context& c) {
  const Windows windows(c, "offset_dims", "collapsed_slice_dims", "start_index_map");
  const Value x = windows.data;
  const Shape sizes = to_shape(c.integers("slice_sizes", x->rank(), 1));
  const Shape shape = windows.shape_for(sizes);
  Index index;
  for (const auto& [start, offset] : windows.places(shape)) {
    const size_t axis = index.size();
    const Dim size = max(sizes[axis], 1);
    c.b.guard(is_at_most(size, x->shape[axis]), "a slice is larger than the tensor");
    index.push_back(window_start(start, size, x->shape[axis]) + offset);
  }
  return c.b.map(shape, load(x, index));
}

/// An element that would land outside is dropped.
Value stablehlo_scatter(Context& c) {
  Builder& b = c.b;
  const Windows windows(c, "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims");
  const Value x = windows.data;
  const Value given = c.input_of_rank(2, windows.window_axes.size() + windows.starts->rank() - 1);
  Shape sizes(x->rank(), 1);
  for (size_t axis = 0, k = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(windows.dropped_axes, axis) == 0) sizes[axis] = given->shape[windows.window_axes[k++]];
  }
  const Value updates = with_shape(b, given, windows.shape_for(sizes), "the updates");
  Index index;
  Expr inside = typed(1, DType::Bool);
  for (const auto& [start, offset] : windows.places(updates->shape)) {
    const Expr position = start + cast(typed(offset, DType::Int32), start->type);
    inside = inside & (position >= 0) & (position < x->shape[index.size()]);
    index.push_back(cast(position, DType::Int32));
  }
  const Value rows =
      b.reshape(b.map(updates->shape, select(inside, flat_position(index, x->shape), -1)), {updates->size()});
  return b.reshape(
      b.scatter(b.reshape(x, {x->size(), 1}), rows, b.reshape(updates, {updates->size(), 1}), {combiner_of(c)}),
      x->shape);
}

Values top_k(Context& c) {
  const Items found =
      call_operator(c.scope(), "TopK", {{c.input_of_rank_at_least(0, 1)}, {size_list(c.b, {c.size(1)})}}, {}, 2);
  return {found[0].value, cast(c.b, found[1].value, output_type(c))};
}

Values unique(Context& c) {
  const Items found = call_operator(c.scope(), "Unique", {{c.input_of_rank(0, 1)}}, {{"sorted", int64_t{0}}}, 3);
  return {found[0].value, cast(c.b, found[2].value, output_type(c))};
}

Value reverse_sequence(Context& c) {
  const Value x = c.input(0);
  Axes order = to_axes({c.integer("batch_dim"), c.integer("seq_dim")}, x->rank());
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  const Value y = c.apply("ReverseSequence", {transpose(c.b, x, order), wide(c, 1)},
                          {{"batch_axis", int64_t{0}}, {"time_axis", int64_t{1}}});
  return transpose(c.b, y, inverse(order));
}

/// The results are padded with zeros to the most that may be kept, and the last one counts those that are.
Values non_max_suppression(Context& c) {
  Builder& b = c.b;
  const Dim most = c.size(2);
  const bool gives_scores = c.has_input(5);
  if (gives_scores) b.check(b.map({}, ~equal(c.scalar(5), 0)), "soft suppression is not supported");
  const Value scores = c.input_of_rank(1, 1);
  // Here an overlap that equals the threshold suppresses too, so at 0 only the best box is left.
  const Value threshold = b.map({}, c.scalar(3) * (1 - 0x1p-24));
  const Value limit = b.map({}, cast(select(c.scalar(3) > 0, typed(most, DType::Int32), min(most, 1)), DType::Int64));
  const Value found =
      c.apply("NonMaxSuppression", {unsqueeze(b, c.input_of_rank(0, 2), 0), b.reshape(scores, {1, 1, scores->shape[0]}),
                                    limit, threshold, c.input(4)});
  const Value kept = cast(b, pick(b, found, 1, 2), DType::Int32);
  const auto padded = [&](Value list) { return pad_to(b, list, {0}, {most}, 0); };
  const Value count = b.map({}, kept->shape[0]);
  if (!gives_scores) return {padded(kept), count};
  return {padded(kept), padded(b.map(kept->shape, load(scores, {element_of(kept)}))), count};
}

}  // namespace

std::optional<Op> combiner_of(const Context& c) {
  std::string name = c.get<std::string>("combiner");
  if (name == "none") return std::nullopt;
  name = name.substr(name.find_last_of("._") + 1);
  const bool is_logic = c.input(0)->type == DType::Bool;
  if (name == "MAXIMUM" || (is_logic && (name == "OR" || name == "ADD"))) return Op::Max;
  if (name == "MINIMUM" || (is_logic && (name == "AND" || name.starts_with("MUL")))) return Op::Min;
  require(name == "ADD" || name.starts_with("MUL"), "values cannot be combined by {}", c.get<std::string>("combiner"));
  return name == "ADD" ? Op::Add : Op::Mul;
}

void add_tflite_indexing(OperatorTable& operators) {
  const TfliteTable table{operators};
  const auto list = optional(Kind::Integers);

  table.add("GATHER", "x indices", integer_options({"axis", "batch_dims"}), gather_operator);
  table.add("GATHER_ND", "x indices", {}, [](Context& c) { return c.apply("GatherND", {c.input(0), wide(c, 1)}); });
  table.add("EMBEDDING_LOOKUP", "ids table", {},
            [](Context& c) { return gather(c.b, c.input_of_rank_at_least(1, 1), c.input(0), 0); });
  table.add("ONE_HOT", "indices depth on off", integer_options({"axis"}), one_hot);
  table.add("REVERSE_SEQUENCE", "x lengths", integer_options({"seq_dim", "batch_dim"}), reverse_sequence);
  table.add(
      "STABLEHLO_GATHER", "x starts",
      integer_options(
          {"index_vector_dim"},
          {{"offset_dims", list}, {"collapsed_slice_dims", list}, {"start_index_map", list}, {"slice_sizes", list}}),
      stablehlo_gather);

  table.add("SCATTER_ND", "indices updates shape", {}, scatter_nd);
  table.add("SPARSE_TO_DENSE", "indices shape values default", {}, sparse_to_dense);
  table.add("DYNAMIC_UPDATE_SLICE", "x update starts", {}, dynamic_update_slice);
  table.add("STABLEHLO_SCATTER", "x starts updates",
            integer_options({"index_vector_dim"}, {{"update_window_dims", list},
                                                   {"inserted_window_dims", list},
                                                   {"scatter_dims_to_operand_dims", list},
                                                   {"combiner", required(Kind::Text)}}),
            stablehlo_scatter);
  table.add("SEGMENT_SUM", "x segments", {}, segment_sum);
  for (const auto& [name, combine] :
       {std::pair("SUM", Op::Add), {"PROD", Op::Mul}, {"MAX", Op::Max}, {"MIN", Op::Min}}) {
    table.add(fmt::format("UNSORTED_SEGMENT_{}", name), "x segments count", {},
              [combine](Context& c) { return segments(c, combine, c.size(2)); });
  }

  table.add("WHERE", "condition", {},
            [](Context& c) { return transpose(c.b, c.apply("NonZero", {c.input(0)}), {1, 0}); });
  table.add("TOPK_V2", "x k", with_type(), top_k);
  table.add("UNIQUE", "x", with_type(), unique);
  table.add("NON_MAX_SUPPRESSION_V4", "boxes scores most overlap least", {}, non_max_suppression);
  table.add("NON_MAX_SUPPRESSION_V5", "boxes scores most overlap least sigma", {}, non_max_suppression);
}

}  // namespace netkiln::importer
