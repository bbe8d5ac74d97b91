#pragma once

#include <unordered_map>

#include "graph/ir/graph.hpp"

namespace netkiln {

using SymbolSizes = std::unordered_map<Dim, int64_t>;

/// A size for each symbol of the inputs, as near to `preferred` (2 on the first axis) as the graph's guards allow, and
/// leaving as few tensors empty as it can. The search may miss, which evaluating the graph then shows.
SymbolSizes sample_sizes(const Graph& graph, int64_t preferred);

}  // namespace netkiln
