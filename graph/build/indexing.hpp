#pragma once

#include "graph/build/tensor_ops.hpp"

// Questions about index formulas that several passes ask.

namespace netkiln {

/// The position that padding clamps: `position` without its outer minima and maxima against sizes.
Expr without_clamps(Expr position);

/// Whether `load` may be computed while its source has no elements. Padding does that: it clamps its position to 0,
/// and then drops what it has read.
bool may_read_nothing(const Expr& load);

/// Axes of two shapes that hold the same elements. Axes of size 1 are in no group.
struct AxisGroup {
  Axes from, to;
};
/// Splits a reshape into the smallest such groups, in order.
std::vector<AxisGroup> reshape_groups(const Shape& from, const Shape& to);

/// The same element, read from `original`, which its source is a Reshape of. Null if finding it would take a division.
Expr before_reshape(const Expr& element, Value original);

/// The same element of a Map of this shape, read from as far back as possible: through Maps that only move elements,
/// and through Reshapes, for as long as its position stays linear in the coordinates.
///
///     reshape(expand(k))[b, g * 3 + r, t, d]   becomes   k[b, g, t, d]
Expr traced_back(Expr element, const Shape& shape);

template <class T>
std::vector<T> at_axes(const std::vector<T>& list, const Axes& axes) {
  std::vector<T> picked;
  picked.reserve(axes.size());
  for (const size_t axis : axes) picked.push_back(list[axis]);
  return picked;
}

/// The axes whose size isn't 1.
Axes spanning_axes(const Shape& shape);

}  // namespace netkiln
