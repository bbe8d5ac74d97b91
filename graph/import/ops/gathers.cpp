// Operators that read at places which another tensor names.

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/indexing.hpp"

namespace netkiln::importer {
namespace {

Value gather_elements(Context& c) {
  const Value x = c.input(0);
  return c.b.map(c.input(1)->shape, load(x, element_index(c.b, x, c.input(1), c.axis(x->rank()))));
}

Value gather_nd(Context& c) {
  const Value x = c.input(0);
  const Value indices = c.input_of_rank_at_least(1, 1);
  const int64_t batch_axes = c.integer("batch_dims", 0);
  require(batch_axes >= 0 && std::cmp_less(batch_axes, std::min(x->rank(), indices->rank())),
          "batch_dims cannot be {} for inputs of ranks {} and {}", batch_axes, x->rank(), indices->rank());
  for (int64_t axis = 0; axis < batch_axes; ++axis) c.b.unify(x->shape[axis], indices->shape[axis], "the batch sizes");
  const Index tuple = tuple_index(c.b, x, indices, batch_axes);
  const size_t tuple_axes = indices->rank() - 1;
  const Shape shape = joined({sublist(indices->shape, 0, tuple_axes), sublist(x->shape, batch_axes + tuple.size())});
  const Index at = coordinates(shape);
  return c.b.map(shape, load(x, joined({sublist(at, 0, batch_axes), tuple, sublist(at, tuple_axes)})));
}

Value reverse_sequence(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  const Axes axes = to_axes({c.integer("batch_axis"), c.integer("time_axis")}, 2);
  const Dim& steps = x->shape[axes[1]];
  const Value lengths = with_shape(c.b, c.input(1), {x->shape[axes[0]]}, "the lengths");
  c.b.check(c.b.map(lengths->shape, (element_of(lengths) < 0) | (element_of(lengths) > steps)),
            fmt::format("a length is not in 0 to {}", steps));
  const Index at = coordinates(x->shape);
  const Expr length = cast(load(lengths, {at[axes[0]]}), DType::Int32);
  const Expr& step = at[axes[1]];
  const Expr source = select(step < length, clamp_index(length - 1 - step, steps), step);
  return c.b.map(x->shape, load(x, with_element(at, axes[1], source)));
}

}  // namespace

Value gather(Builder& b, Value x, Value indices, size_t axis, size_t batch_axes) {
  const Value positions = checked_positions(b, indices, x->shape[axis]);
  const Shape tuples = sublist(positions->shape, batch_axes);
  const Shape shape = joined({sublist(x->shape, 0, axis), tuples, sublist(x->shape, axis + 1)});
  const Index at = coordinates(shape);
  const size_t after = axis + tuples.size();
  const Expr position = load(positions, joined({sublist(at, 0, batch_axes), sublist(at, axis, after)}));
  return b.map(shape, load(x, joined<Expr>({sublist(at, 0, axis), {position}, sublist(at, after)})));
}

Index element_index(Builder& b, Value data, Value indices, size_t axis) {
  const std::string message =
      fmt::format("indices of shape {} don't fit data of shape {}", to_string(indices->shape), to_string(data->shape));
  require(indices->rank() == data->rank(), "{}", message);
  for (size_t other = 0; other < data->rank(); ++other) {
    if (other != axis) b.guard(is_at_most(indices->shape[other], data->shape[other]), message);
  }
  return with_element(coordinates(indices->shape), axis, element_of(checked_positions(b, indices, data->shape[axis])));
}

Index tuple_index(Builder& b, Value data, Value indices, size_t first_axis) {
  const size_t length = indices->shape.back().value();
  require(first_axis + length <= data->rank(), "the indices name {} axes, but the data has only {}", length,
          data->rank() - first_axis);
  Index index;
  for (size_t k = 0; k < length; ++k) {
    const Value column = pick(b, indices, indices->rank() - 1, k);
    index.push_back(element_of(checked_positions(b, column, data->shape[first_axis + k])));
  }
  return index;
}

void add_gathers(OperatorTable& table) {
  table.add("Gather", [](Context& c) { return gather(c.b, c.input(0), c.input(1), c.axis(c.input(0)->rank())); });
  table.add("GatherElements", gather_elements);
  table.add("GatherND", gather_nd);
  table.add("ReverseSequence", reverse_sequence);
}

}  // namespace netkiln::importer
