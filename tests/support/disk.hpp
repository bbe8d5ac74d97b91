#pragma once

#include "cli/local_disk.hpp"
#include "graph/import/import.hpp"

namespace netkiln {

inline LocalDisk disk;

/// Writes a model again as a JSON graph.
inline void write_json(const Path& model, const Path& graph) {
  disk.write_files(graph.parent_path(), ModelFile(disk, model).as_json(graph));
}

}  // namespace netkiln
