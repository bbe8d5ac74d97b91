// Operators that write at places which another tensor names.

#include <algorithm>

#include "graph/build/folding.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/indexing.hpp"

namespace netkiln::importer {
namespace {

/// Where updates go: `rows` [U] counts over the first `axes` axes of `data`, and the other axes are written whole.
struct Target {
  Value data;
  size_t axes;
  Value rows;

  Shape indexed() const { return sublist(data->shape, 0, axes); }
  Shape slice() const { return sublist(data->shape, axes); }
};

Ints position_of(int64_t row, const Ints& sizes) {
  Ints position(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0; row /= sizes[axis]) position[axis] = row % sizes[axis];
  return position;
}

/// If the rows run through a box in order, as PyTorch's `x[1:3, :, 2] = y` exports, the result as a Map. Else null.
Value write_box(Builder& b, const Target& target, const Tensor& rows, Value updates) {
  const Ints sizes = to_ints(target.indexed());
  const Ints first = position_of(rows.integer(0), sizes);
  Ints counts = position_of(rows.integer(rows.size() - 1), sizes);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    counts[axis] = std::max<int64_t>(counts[axis] - first[axis] + 1, 0);
  if (product(to_shape(counts)) != rows.size()) return nullptr;
  for (int64_t k = 0; k < rows.size(); ++k) {
    const Ints offset = position_of(k, counts);
    int64_t row = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) row = row * sizes[axis] + first[axis] + offset[axis];
    if (row != rows.integer(k)) return nullptr;
  }
  const Value box = b.reshape(updates, joined({to_shape(counts), target.slice()}));
  const Shape before = joined({to_shape(first), Shape(target.slice().size(), 0)});
  return pad_to(b, box, before, target.data->shape, element_of(target.data));
}

/// The result as a Map, in which each row looks up which update it gets.
Value write_by_table(Builder& b, const Target& target, const Tensor& rows, Value updates) {
  const Tensor table(DType::Int32, to_ints(target.indexed()));
  std::ranges::fill(table.data<int32_t>(), -1);
  for (int32_t k = 0; k < rows.size(); ++k) table.data<int32_t>()[rows.integer(k)] = k;
  const Index at = coordinates(target.data->shape);
  const Expr update = load(b.constant(table), sublist(at, 0, target.axes));
  const Value slices = b.reshape(updates, joined<Dim>({{rows.size()}, target.slice()}));
  const Expr written = load(slices, joined<Expr>({{max(update, 0)}, sublist(at, target.axes)}));
  return b.map(target.data->shape, select(update < 0, element_of(target.data), written));
}

std::optional<Op> reduction_of(const Context& c, DType type) {
  const std::string reduction = c.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == "none") return std::nullopt;
  if (reduction == "add") return type == DType::Bool ? Op::Max : Op::Add;
  if (reduction == "mul") return type == DType::Bool ? Op::Min : Op::Mul;
  return reduction == "max" ? Op::Max : Op::Min;
}

Value write(Builder& b, Target target, Value updates, std::optional<Op> combine) {
  const Dim count = target.rows->size();
  if (count == 0) return target.data;
  target.rows = b.reshape(target.rows, {count});
  // With constant indices a Map does the job, which fuses with its neighbours and suits a GPU.
  const auto rows = !combine && is_static(target.indexed()) ? cheaply_known_tensor(target.rows) : std::nullopt;
  if (rows) {
    if (const Value written = write_box(b, target, *rows, updates)) return written;
    if (product(target.indexed()).value() <= 4 * rows->size() + 4096) return write_by_table(b, target, *rows, updates);
  }
  const Dim columns = product(target.slice());
  const Value matrix = b.reshape(target.data, {product(target.indexed()), columns});
  return b.reshape(b.scatter(matrix, target.rows, b.reshape(updates, {count, columns}), {combine}), target.data->shape);
}

/// The old value counts as one of the terms, and an integer mean rounds down.
Value write_means(Builder& b, const Target& target, Value updates) {
  const DType type = target.data->type;
  require(type != DType::Bool, "bool values have no mean");
  const DType wide = is_float(type) ? type : is_signed_integer(type) ? DType::Int64 : DType::Uint64;
  const Value sums = write(b, {cast(b, target.data, wide), target.axes, target.rows}, cast(b, updates, wide), Op::Add);
  const auto ones = [&](const Shape& shape) { return b.map(shape, typed(1, DType::Int32)); };
  const Value counts = write(b, {ones(target.indexed()), target.axes, target.rows}, ones(target.rows->shape), Op::Add);
  const Expr sum = element_of(sums);
  const Expr count = cast(load(counts, sublist(coordinates(sums->shape), 0, target.axes)), wide);
  return b.map(sums->shape, is_float(type) ? sum / count : cast(sum / count - cast(sum % count < 0, wide), type));
}

Value write(Context& c, const Target& target, Value updates) {
  if (c.get<std::string>("reduction", "") == "mean") return write_means(c.b, target, updates);
  return write(c.b, target, updates, reduction_of(c, target.data->type));
}

Value scatter_elements(Context& c) {
  const Value data = c.input(0);
  const Value indices = c.input(1);
  const Expr row = flat_position(element_index(c.b, data, indices, c.axis(data->rank())), data->shape);
  return write(c, {data, data->rank(), c.b.map(indices->shape, row)},
               with_shape(c.b, c.input(2), indices->shape, "the updates"));
}

Value scatter_nd(Context& c) {
  const Value data = c.input(0);
  const Value indices = c.input_of_rank_at_least(1, 1);
  const Index tuple = tuple_index(c.b, data, indices, 0);
  const Shape tuples = sublist(indices->shape, 0, indices->rank() - 1);
  const Target target{data, tuple.size(), c.b.map(tuples, flat_position(tuple, sublist(data->shape, 0, tuple.size())))};
  return write(c, target, with_shape(c.b, c.input(2), joined({tuples, target.slice()}), "the updates"));
}

Value tensor_scatter(Context& c) {
  Builder& b = c.b;
  const Value cache = c.input_of_rank_at_least(0, 2);
  const size_t axis = c.axis(cache->rank());
  require(axis > 0, "the axis cannot be the batch axis, 0");
  const Dim& capacity = cache->shape[axis];
  const Dim length = c.input_of_rank(1, cache->rank())->shape[axis];
  const Value update = with_shape(b, c.input(1), with_element(cache->shape, axis, length), "the update");
  b.guard(is_at_most(length, capacity), "the update is longer than the cache");
  const bool circular = c.choice("mode", {"linear", "circular"}) == "circular";

  const Index at = coordinates(cache->shape);
  Expr offset = at[axis];
  if (c.has_input(2)) {
    const Value starts = with_shape(b, c.input(2), {cache->shape[0]}, "write_indices");
    const Expr start = element_of(starts);
    if (!circular)
      b.check(b.map(starts->shape, (start < 0) | (start > capacity - length)), "a write index is out of range");
    offset = offset - cast(circular ? start % capacity : start, DType::Int32);
    if (circular) offset = (offset + capacity) % capacity;
  }
  const Expr written = load(update, with_element(at, axis, clamp_index(offset, length)));
  return b.map(cache->shape, select((offset >= 0) & (offset < length), written, element_of(cache)));
}

}  // namespace

void add_scatters(OperatorTable& table) {
  table.add("Scatter", scatter_elements);
  table.add("ScatterElements", scatter_elements);
  table.add("ScatterND", scatter_nd);
  table.add("TensorScatter", tensor_scatter);
}

}  // namespace netkiln::importer
