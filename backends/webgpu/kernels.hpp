#pragma once

#include "backends/gpu/target.hpp"

namespace netkiln::webgpu {

/// The workgroup size of every template but `recurrent`.
inline constexpr int64_t kThreads = 64;

/// See Target::tile.
std::vector<gpu::Launch> tile(gpu::Launch launch);
/// See Target::own_attention.
Values lower_attention(Rewriter& b, const Node& node);

}  // namespace netkiln::webgpu
