#pragma once

#include "backends/gpu/target.hpp"

namespace netkiln::webgpu {

/// The workgroup size of every template but `recurrent`.
inline constexpr int64_t kThreads = 64;
/// Up to so many rows, reading the matrix for each costs less than a tile that is mostly empty.
inline constexpr int64_t kFewRows = 4;

/// See Target::tile.
std::vector<gpu::Launch> tile(gpu::Launch launch);
/// See Target::own_attention.
Values lower_attention(Rewriter& b, const Node& node);

}  // namespace netkiln::webgpu
