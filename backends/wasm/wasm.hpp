#pragma once

#include "backends/common/artifact.hpp"

namespace netkiln::wasm {

enum class KernelSet : uint8_t { Tuned, Eigen };

struct Options {
  KernelSet kernels = KernelSet::Tuned;
  bool threads = false;
};

/// Plans an optimised graph, and leaves its modules to the host. This back end lacks nothing that the importer can
/// lower.
Artifact compile(Graph graph, const BackendOptions& common, const Options& options);

}  // namespace netkiln::wasm
