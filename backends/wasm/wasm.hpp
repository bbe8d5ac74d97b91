#pragma once

#include <filesystem>

#include "backends/common/artifact.hpp"

namespace netkiln::wasm {

enum class KernelSet : uint8_t { Tuned, Eigen };

struct Options {
  KernelSet kernels = KernelSet::Tuned;
  bool threads = false;
  std::filesystem::path emscripten;  ///< The em++ program.
  std::filesystem::path eigen;       ///< The folder that holds Eigen/Core.
};

/// Compiles an optimised graph. This back end lacks nothing that the importer can lower.
Artifact compile(Graph graph, const BackendOptions& common, const Options& options);

}  // namespace netkiln::wasm
