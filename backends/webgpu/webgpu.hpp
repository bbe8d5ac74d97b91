#pragma once

#include "backends/gpu/target.hpp"

namespace netkiln::webgpu {

/// Compute shaders in WGSL, over storage buffers.
const gpu::Target& target();

}  // namespace netkiln::webgpu
