#pragma once

#include <vector>

#include "graph/ir/graph.hpp"

namespace netkiln {

/// The graph as it runs on these feeds: each If outside a Loop gives way to the nodes of the branch that it takes.
Graph with_taken_branches(const Graph& graph, const std::vector<Tensor>& feeds);

}  // namespace netkiln
