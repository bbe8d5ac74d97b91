#pragma once

#include <string>
#include <unordered_map>

#include "graph/ir/graph.hpp"

namespace netkiln::wasm {

/// Where the `fixed` values of a graph and its subgraphs lie, in bytes from the start of their region:
///
///     computed at load ->
///               | weights.bin: id, weights read only at load, weights that runs read | steps at load
///                                                                                    ^ kept_bytes: runs reuse the rest
///
/// What is computed overwrites the weights that it was made from, once they have been read. Equal values lie in one
/// place.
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
