#pragma once

#include "graph/build/tensor_ops.hpp"

// On a GPU, a tensor is rows of its last axis, and a row is quads: four 32-bit elements, which are one texel or one
// vec4. Zeros fill up a row's last quad. Every kernel that writes keeps that so, and products rely on it.

namespace netkiln::gpu {

inline constexpr int64_t kQuadBytes = 16;
/// The most tensors that one kernel reads: WebGPU allows 8 storage buffers, and WebGL 16 samplers.
inline constexpr size_t kMostSources = 7;

inline Dim columns_of(const Shape& shape) { return shape.empty() ? Dim(1) : shape.back(); }
inline Shape leading_axes(const Shape& shape) { return shape.empty() ? shape : sublist(shape, 0, shape.size() - 1); }
inline Dim rows_of(const Shape& shape) { return product(leading_axes(shape)); }
inline Dim quads_in(const Dim& columns) { return ceil_div(columns, 4); }
/// The quads in one row.
inline Dim pitch_of(const Shape& shape) { return quads_in(columns_of(shape)); }
inline Dim quads_of(const Shape& shape) { return rows_of(shape) * pitch_of(shape); }
inline Dim stored_bytes(Value value) { return quads_of(value->shape) * kQuadBytes; }
inline bool fills_quads(const Dim& count) { return floor_mod(count, 4) == 0; }

/// Types that are held in half their width. wide_integers.hpp keeps that from giving wrong results.
inline bool is_wide_integer(DType type) { return type == DType::Int64 || type == DType::Uint64; }

}  // namespace netkiln::gpu
