#pragma once

#include <functional>

#include "graph/build/builder.hpp"

// Everyday tensor operations, written as primitives. Most are one Map, which passes later fuse with its neighbours.

namespace netkiln {

using Axes = std::vector<size_t>;
using Exprs = std::vector<Expr>;

/// The element of `x` at the position being computed, in a Map of the same shape.
inline Expr element_of(Value x) { return load(x, coordinates(x->shape)); }

/// Whether a Map of this shape reads, with `load`, the element at its own row-major position.
bool reads_same_position(const Expr& load, const Shape& shape);

/// The condition that two sizes broadcast.
Dim can_broadcast(const Dim& a, const Dim& b);
/// NumPy's broadcasting, with a guard for what can't be proved.
Shape broadcast_shapes(Builder& b, const Shape& first, const Shape& second);
/// The element of `x` at the position being computed, in a Map of a shape that `x` broadcasts to.
Expr broadcast_element(Value x, const Shape& shape);
/// Applies `formula` to the elements of the broadcast operands.
Value elementwise(Builder& b, const Values& operands, const std::function<Expr(const Exprs&)>& formula);
Value binary(Builder& b, Op op, Value x, Value y);
Value cast(Builder& b, Value x, DType type);
/// Broadcasts `x` to exactly `shape`.
Value expand(Builder& b, Value x, const Shape& shape);

/// The result's axis k is the operand's axis order[k].
Value transpose(Builder& b, Value x, const Axes& order);
Axes inverse(const Axes& order);
Value move_axis(Builder& b, Value x, size_t from, size_t to);
/// Between [N, C, spatial...] and the [N, spatial..., C] that Conv and Pool work in.
inline Value to_channels_last(Builder& b, Value x) { return move_axis(b, x, 1, x->rank() - 1); }
inline Value to_channels_first(Builder& b, Value x) { return move_axis(b, x, x->rank() - 1, 1); }
Value unsqueeze(Builder& b, Value x, size_t axis);
/// Drops an axis, guarding that its size is 1.
Value squeeze(Builder& b, Value x, size_t axis);
/// `count` elements along an axis, which must all be in range.
Value slice(Builder& b, Value x, size_t axis, const Dim& start, const Dim& count, const Dim& step = 1);
/// One position along an axis, which the result lacks.
Value pick(Builder& b, Value x, size_t axis, const Dim& position);
/// Places `x` at `before` in a tensor of `shape` that holds `filler` elsewhere. Negative offsets crop.
Value pad_to(Builder& b, Value x, const Shape& before, const Shape& shape, const Expr& filler);

/// Over any set of axes, which stay as 1 with `keep` and are dropped without.
Value reduce(Builder& b, Value x, Op combine, Axes axes, bool keep);
/// NumPy's matmul: batch axes broadcast, and a vector counts as a row on the left or a column on the right.
Value broadcast_matmul(Builder& b, Value left, Value right);

/// The pixel that a window reads.
struct Tap {
  Index position;  ///< For each spatial axis, clamped into the input.
  Expr inside;     ///< False where it lies in the padding.
};
Tap window_tap(const Window& window, const Shape& input_spatial, const Index& output, const Index& tap);
/// counter(0), counter(1) and so on, and a Fold over them.
Index window_counters(const Window& window);
Expr fold_window(Op combine, const Window& window, Expr body);

/// The sizes between the first and the last axis.
inline Shape spatial_of(Value x) { return {x->shape.begin() + 1, x->shape.end() - 1}; }
/// [N, spatial..., C] to [N, output_spatial..., kernel..., C], with zeros for the padding.
Value im2col(Builder& b, Value x, const Window& window, const Shape& output_spatial);
/// Its transpose: [N, positions..., kernel..., C] to [N, image_spatial..., C], adding where windows overlap.
Value col2im(Builder& b, Value columns, const Window& window, const Shape& image_spatial);

/// The lists, one after the other.
template <class T>
std::vector<T> joined(std::initializer_list<std::vector<T>> lists) {
  std::vector<T> all;
  for (const auto& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// Elements `first` up to, not including, `last`.
template <class T>
std::vector<T> sublist(const std::vector<T>& list, size_t first, size_t last = SIZE_MAX) {
  std::vector<T> part;
  for (size_t k = first; k < list.size() && k < last; ++k) part.push_back(list[k]);
  return part;
}

/// A copy of the list, with another element at `position`.
template <class T>
std::vector<T> with_element(std::vector<T> list, size_t position, const std::type_identity_t<T>& element) {
  list.at(position) = element;
  return list;
}

}  // namespace netkiln
