#pragma once

#include "cli/local_disk.hpp"
#include "graph/import/import.hpp"

namespace netkiln {

inline LocalDisk disk;

/// Writes a model again as a JSON graph, and replaces no tensor's file.
inline void write_json(const Path& model, const Path& graph) {
  const std::vector<std::string> names = disk.list(graph.parent_path());
  disk.write_files(graph.parent_path(), ModelFile(disk, model).as_json(graph, {names.begin(), names.end()}));
}

}  // namespace netkiln
