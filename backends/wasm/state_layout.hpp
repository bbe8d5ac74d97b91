#pragma once

#include <unordered_map>

#include "graph/ir/graph.hpp"

namespace netkiln::wasm {

/// Each state's input has a place of its own, which no step overwrites, so it can stay there from run to run. The
/// output of a cache has the same place: a run only writes what it appends, and a failed run spoils nothing.
///
/// The places follow the sizes of the feeds, in the order of the states. The runtime moves a state whose place changes.
struct StateLayout {
  std::unordered_map<Value, Dim> offsets;
  Dim bytes;
};

StateLayout lay_out_states(const Graph& graph, const std::vector<State>& states);

}  // namespace netkiln::wasm
