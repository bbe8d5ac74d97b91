#pragma once

#include "graph/import/context.hpp"

// How the gathering and the scattering operators turn indices into places in their data.

namespace netkiln::importer {

/// ONNX's Gather. The first `batch_axes` of `x` and `indices` are the same axes.
Value gather(Builder& b, Value x, Value indices, size_t axis, size_t batch_axes = 0);

/// For GatherElements and ScatterElements: the element of `data` that belongs to the position being computed, in a Map
/// with the shape of `indices`.
Index element_index(Builder& b, Value data, Value indices, size_t axis);

/// For GatherND and ScatterND: the positions that the tuples along the last axis of `indices` name, on the axes of
/// `data` from `first_axis` on. They are for a Map whose first axes are the other axes of `indices`.
Index tuple_index(Builder& b, Value data, Value indices, size_t first_axis);

}  // namespace netkiln::importer
