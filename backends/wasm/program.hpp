#pragma once

#include "backends/common/artifact.hpp"
#include "backends/wasm/kernels.hpp"

namespace netkiln::wasm {

/// Writes a lowered graph's kernels, plans its memory, and lists its steps in stages. Fills in the artifact's plan,
/// except for what depends on the compiled modules, and its weights.bin.
///
/// The heap holds the step tables, then the weights (see WeightLayout), then the state (see StateLayout), then the
/// activations.
Artifact plan_program(const Graph& graph, KernelWriter& kernels, const BackendOptions& options);

}  // namespace netkiln::wasm
