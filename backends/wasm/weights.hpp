#pragma once

#include <string>
#include <unordered_map>

#include "graph/ir/graph.hpp"

namespace netkiln::wasm {

/// Where the `fixed` values of a graph and its subgraphs lie, in bytes from the start of their region:
///
///     computed at load | weights.bin: id, weights that runs read, weights read only at load | steps at load
///                                                               ^ kept_bytes: from here on, runs reuse the memory
struct WeightLayout {
  std::vector<const Node*> prepare;  ///< The nodes that run at load.
  std::unordered_map<Value, int64_t> offsets;
  std::string file;  ///< weights.bin, with room at its start for the id.
  int64_t file_offset = 0;
  int64_t kept_bytes = 0;
  int64_t bytes_at_load = 0;
};

WeightLayout lay_out_weights(const Graph& graph);

}  // namespace netkiln::wasm
