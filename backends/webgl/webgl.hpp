#pragma once

#include "backends/gpu/target.hpp"

namespace netkiln::webgl {

/// Fragment shaders in GLSL ES 3.00, over array textures.
const gpu::Target& target();

}  // namespace netkiln::webgl
