#pragma once

#include "backends/wasm/wasm.hpp"

namespace netkiln::wasm {

/// Kernel choice, from shapes, types, attributes and the ranges of quantised weights. It leaves only Map, Reshape,
/// Concat, Call and the primitives that steer a run.
Graph lower(Graph graph, KernelSet kernels);

}  // namespace netkiln::wasm
