#include "backends/wasm/wasm.hpp"

#include <cstring>

#include "backends/wasm/compile_job.hpp"
#include "backends/wasm/lower.hpp"
#include "backends/wasm/program.hpp"

namespace netkiln::wasm {

Artifact compile(Graph graph, const BackendOptions& common, const Options& options) {
  // For what a function keeps on the stack besides the arrays that its Call declares. Calls nest a few deep.
  constexpr int64_t kFrameBytes = 8 << 10;

  common.progress("Choosing kernels");
  graph = lower(std::move(graph), options.kernels);
  KernelWriter kernels(graph);
  Artifact artifact = plan_program(graph, kernels, common);
  graph = {};

  std::string& weights = artifact.files.at("weights.bin");
  const std::string plan = artifact.plan.dump(-1, ' ', false, Json::error_handler_t::replace);
  const auto id =
      static_cast<uint32_t>(content_hash(weights, content_hash(plan, content_hash(kernels.module_source(0)))));
  std::memcpy(weights.data(), &id, sizeof id);
  artifact.plan["id"] = id;
  artifact.plan["threads"] = options.threads;
  artifact.plan["stackBytes"] = round_up(kernels.scratch_bytes() + 4 * kFrameBytes, 64).value();

  artifact.sources["model.cpp"] = kernels.module_source(id);
  for (const auto& [name, text] : wasm_templates()) {
    if (name.starts_with("lib/")) artifact.sources[std::string(name)] = text;
  }
  artifact.to_compile = {artifact.sources, kernels.uses_eigen(),
                         modules_to_build(kernels.scratch_bytes() + kFrameBytes, options.threads)};
  return artifact;
}

}  // namespace netkiln::wasm
