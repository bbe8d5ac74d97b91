#pragma once

#include "graph/import/context.hpp"

// Small steps that several families of operators share.

namespace netkiln::importer {

/// A Map whose body is cast to a type that the model declares, which may be float16.
Item map_as(Builder& b, const Shape& shape, const Expr& body, DType declared_type);
/// A float as it is, and an integer as a float that is wide enough for it.
Expr as_float(const Expr& x);
/// A whole float as the nearest value of an integer type.
Expr saturated_to(const Expr& x, DType type);

/// `x` with axes of size 1 after it, so that its first axis broadcasts to `axis` of a tensor of `rank`.
Value aligned_at(Builder& b, Value x, size_t axis, size_t rank);
/// In a Map: the element of `list`, which must have `size` elements or just one, at the coordinate along `axis`.
Expr along_axis(Builder& b, Value list, size_t axis, const Dim& size, std::string_view what);
/// broadcast_element(), with guards that `x` broadcasts to exactly `shape`.
Expr stretched_element(Builder& b, Value x, const Shape& shape);
/// Guards that `x` has this shape, and returns it so.
Value with_shape(Builder& b, Value x, const Shape& shape, std::string_view what);
/// Reshapes, with a guard that the number of elements stays the same.
Value checked_reshape(Builder& b, Value x, const Shape& shape);
/// `size` / `parts`, with a guard that nothing is left over.
Dim divide_evenly(Builder& b, const Dim& size, const Dim& parts, std::string_view what);
/// [batch, steps, heads * size] to [batch, steps, heads, size].
Value split_heads(Builder& b, Value x, const Dim& heads);
/// [outer, axes `first` up to `last` as one, inner].
Value as_three_axes(Builder& b, Value x, size_t first, size_t last);
/// Consecutive parts of these sizes, with a guard that they add up to the axis.
Values split_along(Builder& b, Value x, size_t axis, const Shape& sizes);

/// The indices as int32 positions in 0 to `size` - 1, where a negative index counts from the end. One that is out of
/// range refuses the model if it is a constant, and otherwise rejects the run.
Value checked_positions(Builder& b, Value indices, const Dim& size);

/// A copy of the list, without the element at `position`.
template <class T>
std::vector<T> without_element(const std::vector<T>& list, size_t position) {
  return joined({sublist(list, 0, position), sublist(list, position + 1)});
}

}  // namespace netkiln::importer
