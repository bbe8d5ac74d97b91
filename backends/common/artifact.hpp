#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "backends/common/compile_job.hpp"
#include "graph/ir/graph.hpp"

namespace netkiln {

using Json = nlohmann::ordered_json;

/// What all back ends are told.
struct BackendOptions {
  bool profile = false;       ///< Label the steps.
  std::vector<State> states;  ///< A back end may keep these where they lie. Otherwise the runtime feeds them.
  std::function<void(const std::string& activity)> progress = [](const std::string&) {};
};

/// One tensor of the plan, for model.json and the report.
struct PlannedTensor {
  DType type;
  Shape shape;
  bool fixed;          ///< A weight, or computed from weights at load.
  Dim offset, bytes;   ///< Where it lies. Tensors that share a GPU object have the same offset.
  size_t first, last;  ///< The steps between which it is live.
  std::string source;  ///< See source_of().
};

/// A branch of an If, or the body of a Loop.
struct PlannedScope {
  std::string node;
  std::string kind;              ///< "then", "else" or "body".
  std::optional<size_t> parent;  ///< A position in Artifact::scopes, where an "else" directly follows its "then".
  Dim trips = 1;                 ///< The most times that it runs for each run of its parent.
};

/// One launch of a kernel, for model.json and the report.
struct PlannedStep {
  std::string kernel;
  std::vector<std::string> origins;
  std::vector<size_t> inputs, outputs;  ///< Positions in Artifact::tensors.
  Dim operations;                       ///< A multiply-add counts as two.
  bool at_load;
  std::optional<size_t> scope;  ///< A position in Artifact::scopes.
};

/// What a back end makes of a graph.
struct Artifact {
  Json plan;                             ///< For the runtime: see runtime-js/src/manifest.ts.
  Files files;                           ///< Modules and weights, by file name.
  Files sources;                         ///< For --emit-source, by file name.
  std::optional<CompileJob> to_compile;  ///< Its modules are still missing from `files`.
  std::vector<PlannedStep> steps;
  std::vector<PlannedTensor> tensors;
  std::vector<PlannedScope> scopes;
  size_t kernel_count = 0;  ///< Distinct kernels.
  Dim working_bytes;        ///< Memory for activations.
  Dim weight_bytes;         ///< Memory for weights in their working form.
};

}  // namespace netkiln
