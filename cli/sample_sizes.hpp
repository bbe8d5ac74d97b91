#pragma once

#include "graph/ir/graph.hpp"

namespace netkiln {

/// A shape for each input. Dynamic sizes are as near to `preferred` (2 on the first axis) as the graph's guards allow,
/// and leave as few tensors empty as they can. The search may miss, which evaluating the graph then shows.
std::vector<Ints> sample_shapes(const Graph& graph, int64_t preferred);

}  // namespace netkiln
