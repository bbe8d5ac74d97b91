#pragma once

#include "graph/import/operators.hpp"

namespace netkiln::importer {

/// A rotary embedding turns pairs of a head's first elements, each by an angle of its own.
struct Rotation {
  Value cosines, sines;  ///< [positions, pairs] with `positions`, and else [batch, steps, pairs].
  Value positions;       ///< [batch, steps], or null.
  Dim size;              ///< The elements that turn.
  bool interleaved;      ///< Whether a pair is two neighbours, and not an element of each half.
};

/// `x` is [batch, steps, heads, size] if `step_axis` is 1, and [batch, heads, steps, size] if it is 2.
Value rotate(Builder& b, Value x, size_t step_axis, const Rotation& rotation);

/// The steps of each sequence, counted from one scalar.
Value positions_from(Builder& b, const Expr& first, const Dim& steps);

}  // namespace netkiln::importer
