#include "graph/build/tensor_ops.hpp"

#include <algorithm>
#include <numeric>

#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

template <class T>
auto position_in(std::vector<T>& list, size_t k) {
  return list.begin() + static_cast<ptrdiff_t>(k);
}

/// A position that the bounds show to lie in `lowest` to `highest`, tested against 0 to `size` - 1 only where needed.
void confine(Tap& tap, Expr position, const Dim& lowest, const Dim& highest, const Dim& size) {
  const Expr unclamped = position;
  if (is_less(highest, size) != 1) {
    tap.inside = tap.inside & (unclamped < size);
    position = min(position, max(size - 1, 0));
  }
  if (is_at_most(0, lowest) != 1) {
    tap.inside = tap.inside & (unclamped >= 0);
    position = max(position, 0);
  }
  tap.position.push_back(position);
}

}  // namespace

bool reads_same_position(const Expr& load, const Shape& shape) {
  if (load->source->size() != product(shape)) return false;
  const auto read = as_affine(flat_position(load->operands, load->source->shape), shape.size());
  const auto own = as_affine(flat_position(coordinates(shape), shape), shape.size());
  return read && own && read->offset == 0 && read->steps == own->steps;
}

Dim can_broadcast(const Dim& a, const Dim& b) { return max(is_equal(a, b), max(is_equal(a, 1), is_equal(b, 1))); }

Shape broadcast_shapes(Builder& b, const Shape& first, const Shape& second) {
  if (first.size() < second.size()) return broadcast_shapes(b, second, first);
  Shape shape = first;
  for (size_t k = 0; k < second.size(); ++k) {
    Dim& size = shape[first.size() - second.size() + k];
    if (size == second[k] || second[k] == 1) continue;
    const Dim fits = can_broadcast(size, second[k]);
    if (fits != 1) b.guard(fits, fmt::format("cannot broadcast {} with {}", to_string(first), to_string(second)));
    size = broadcast(size, second[k]);
  }
  return shape;
}

Expr broadcast_element(Value x, const Shape& shape) {
  invariant(x->rank() <= shape.size(), "a broadcast lowers the rank");
  Index index;
  for (const Dim& size : x->shape) {
    const size_t axis = shape.size() - x->rank() + index.size();
    const bool full = size == shape[axis];
    index.push_back(full ? coordinate(axis) : coordinate(axis) * (1 - is_equal(size, 1)));
  }
  return load(x, index);
}

Value elementwise(Builder& b, const Values& operands, const std::function<Expr(const Exprs&)>& formula) {
  Shape shape;
  for (const Value operand : operands) shape = broadcast_shapes(b, shape, operand->shape);
  Exprs elements;
  for (const Value operand : operands) elements.push_back(broadcast_element(operand, shape));
  return b.map(shape, formula(elements));
}

Value binary(Builder& b, Op op, Value x, Value y) {
  return elementwise(b, {x, y}, [&](const Exprs& elements) { return binary(op, elements[0], elements[1]); });
}

Value cast(Builder& b, Value x, DType type) { return b.map(x->shape, cast(element_of(x), type)); }

Value expand(Builder& b, Value x, const Shape& shape) {
  const std::string message = fmt::format("cannot broadcast {} to {}", to_string(x->shape), to_string(shape));
  require_fit(x->rank() <= shape.size(), "{}", message);
  for (size_t k = 0; k < x->rank(); ++k) {
    b.guard(max(is_equal(x->shape[k], 1), is_equal(x->shape[k], shape[shape.size() - x->rank() + k])), message);
  }
  return b.map(shape, broadcast_element(x, shape));
}

Value transpose(Builder& b, Value x, const Axes& order) {
  Shape shape;
  Index index(x->rank());
  for (const size_t axis : order) {
    index.at(axis) = coordinate(shape.size());
    shape.push_back(x->shape[axis]);
  }
  return b.map(shape, load(x, index));
}

Axes inverse(const Axes& order) {
  Axes back(order.size());
  for (size_t k = 0; k < order.size(); ++k) back[order[k]] = k;
  return back;
}

Value move_axis(Builder& b, Value x, size_t from, size_t to) {
  require(from < x->rank() && to < x->rank(), "a tensor of rank {} has too few axes", x->rank());
  Axes order(x->rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(position_in(order, from));
  order.insert(position_in(order, to), from);
  return transpose(b, x, order);
}

Value unsqueeze(Builder& b, Value x, size_t axis) {
  return b.reshape(x, joined<Dim>({sublist(x->shape, 0, axis), {1}, sublist(x->shape, axis)}));
}

Value squeeze(Builder& b, Value x, size_t axis) {
  b.guard(is_equal(x->shape.at(axis), 1), fmt::format("axis {} of {} must have size 1", axis, to_string(x->shape)));
  return b.reshape(x, joined({sublist(x->shape, 0, axis), sublist(x->shape, axis + 1)}));
}

Value slice(Builder& b, Value x, size_t axis, const Dim& start, const Dim& count, const Dim& step) {
  Shape shape = x->shape;
  shape.at(axis) = count;
  Index index = coordinates(shape);
  index[axis] = index[axis] * step + start;
  return b.map(shape, load(x, index));
}

Value pick(Builder& b, Value x, size_t axis, const Dim& position) {
  const Shape shape = joined({sublist(x->shape, 0, axis), sublist(x->shape, axis + 1)});
  Index index = coordinates(shape);
  index.insert(position_in(index, axis), position);
  return b.map(shape, load(x, index));
}

Value pad_to(Builder& b, Value x, const Shape& before, const Shape& shape, const Expr& filler) {
  Tap tap{.inside = typed(1, DType::Bool)};
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    confine(tap, coordinate(axis) + -before[axis], -before[axis], shape[axis] - 1 - before[axis], x->shape[axis]);
  }
  return b.map(shape, select(tap.inside, load(x, tap.position), filler));
}

Value reduce(Builder& b, Value x, Op combine, Axes axes, bool keep) {
  std::ranges::sort(axes);
  for (size_t k = axes.size(); k > 0;) {
    const size_t last = axes[--k] + 1;
    while (k > 0 && axes[k - 1] + 1 >= axes[k]) --k;
    x = b.reduce(x, {combine, axes[k], last});
  }
  Shape kept;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    if (keep || !std::ranges::binary_search(axes, axis)) kept.push_back(x->shape[axis]);
  }
  return b.reshape(x, kept);
}

Value broadcast_matmul(Builder& b, Value left, Value right) {
  require(left->rank() > 0 && right->rank() > 0, "a product needs vectors or matrices, not scalars");
  if (right->rank() == 1) {
    const Value column = broadcast_matmul(b, left, unsqueeze(b, right, 1));
    return squeeze(b, column, column->rank() - 1);
  }
  if (left->rank() == 1) {
    const Value row = broadcast_matmul(b, unsqueeze(b, left, 0), right);
    return squeeze(b, row, row->rank() - 2);
  }
  const Shape right_batch = sublist(right->shape, 0, right->rank() - 2);
  const Shape right_matrix = sublist(right->shape, right->rank() - 2);
  const Shape batch = broadcast_shapes(b, sublist(left->shape, 0, left->rank() - 2), right_batch);
  return b.matmul(
      expand(b, left, joined({batch, sublist(left->shape, left->rank() - 2)})),
      product(right_batch) == 1 ? b.reshape(right, right_matrix) : expand(b, right, joined({batch, right_matrix})));
}

Tap window_tap(const Window& window, const Shape& input_spatial, const Index& output, const Index& tap) {
  Tap result{.inside = typed(1, DType::Bool)};
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const Expr position = output[axis] * window.strides[axis] + tap[axis] * window.dilations[axis] + -window.pads[axis];
    confine(result, position, -window.pads[axis], INT32_MAX, input_spatial[axis]);
  }
  return result;
}

Index window_counters(const Window& window) {
  Index counters;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    counters.push_back(window.kernel[axis] == 1 ? typed(0, DType::Int32) : counter(static_cast<int>(axis)));
  }
  return counters;
}

Expr fold_window(Op combine, const Window& window, Expr body) {
  for (size_t axis = window.rank(); axis-- > 0;) {
    if (window.kernel[axis] != 1) body = fold(combine, static_cast<int>(axis), window.kernel[axis], body);
  }
  return body;
}

Value im2col(Builder& b, Value x, const Window& window, const Shape& output_spatial) {
  const size_t rank = window.rank();
  const Shape shape = joined<Dim>({{x->shape[0]}, output_spatial, to_shape(window.kernel), {x->shape.back()}});
  const Index at = coordinates(shape);
  const Tap tap = window_tap(window, spatial_of(x), sublist(at, 1, 1 + rank), sublist(at, 1 + rank, 1 + 2 * rank));
  return b.map(shape, select(tap.inside, load(x, joined<Expr>({{at[0]}, tap.position, {at.back()}})), 0));
}

Value col2im(Builder& b, Value columns, const Window& window, const Shape& image_spatial) {
  const Shape shape = joined<Dim>({{columns->shape[0]}, image_spatial, {columns->shape.back()}});
  const Index at = coordinates(shape);
  Index taps = window_counters(window);
  Window loops = window;
  Index positions;
  Expr lands = typed(1, DType::Bool);
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Expr padded = at[1 + axis] + window.pads[axis];
    if (window.dilations[axis] == 1 && stride > 1) {
      // Only every stride-th tap can land on this pixel, so visit just those.
      loops.kernel[axis] = (window.kernel[axis] + stride - 1) / stride;
      const Expr tap = window_counters(loops)[axis] * stride + max(padded, 0) % stride;
      lands = lands & (tap < window.kernel[axis]);
      taps[axis] = min(tap, window.kernel[axis] - 1);
    }
    const Expr start = padded - taps[axis] * window.dilations[axis];
    lands = lands & (start >= 0) & equal(max(start, 0) % stride, 0) & (start < columns->shape[1 + axis] * stride);
    positions.push_back(clamp_index(max(start, 0) / stride, columns->shape[1 + axis]));
  }
  const Expr term = load(columns, joined<Expr>({{at[0]}, positions, taps, {at.back()}}));
  return b.map(shape, fold_window(Op::Add, loops, select(lands, term, 0)));
}

}  // namespace netkiln
