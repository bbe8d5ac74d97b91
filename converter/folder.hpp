#pragma once

#include <string>
#include <vector>

#include "backends/common/artifact.hpp"
#include "graph/import/import.hpp"

namespace netkiln {

/// An input or output as the caller of run() sees it.
struct FolderPort {
  std::string name;
  DType type;  ///< As declared, so it may be Float16.
  Shape shape;
  std::optional<Tensor> fallback;  ///< Of an input that may be left out.
  std::optional<Labels> labels;
  std::optional<Levels> levels;

  std::string_view type_name() const { return labels && labels->are_elements ? "string" : name_of(type); }
};

struct NamedArtifact {
  std::string backend;  ///< As in --backend.
  Artifact artifact;
};

struct FolderContent {
  std::vector<FolderPort> inputs, outputs;
  std::vector<NamedTensor> bound_inputs;
  std::vector<NamedArtifact> artifacts;  ///< In order of preference.
  std::vector<State> states;
  bool is_seeded = false;
  bool avoids_software = false;  ///< Whether load() passes over a GPU that is emulated in software.
};

/// All but the artifacts and the states. It copies what it needs, so that a back end may then consume the optimised
/// graph.
FolderContent interface_of(const Graph& optimised, const ImportedModel& model);

struct FolderOptions {
  bool inline_files = false;      ///< --inline
  bool emit_source = false;       ///< --emit-source
  bool profile = false;           ///< --profile
  size_t shard_bytes = SIZE_MAX;  ///< --shard
  /// Further files to take into the folder and its list, such as report.html.
  Files extra_files;
};

/// Every file of the converted folder. The array "files" in model.json lists their paths, its own included.
/// The artifacts' files and sources are moved out of `content`; the rest of it stays.
Files make_folder(FolderContent& content, const FolderOptions& options);

}  // namespace netkiln
