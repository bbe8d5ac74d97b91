#pragma once

#include <vector>

#include "graph/ir/graph.hpp"

// The reference evaluator: plain loops that accumulate in double precision. It folds constants, and is the oracle
// that back ends are compared with.

namespace netkiln {

/// Runs a graph. Feeds and results have the ports' declared types. Throws Error for a feed that doesn't fit, a guard
/// that fails, or a failed Check.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& feeds);

/// Runs one node that needs no symbols. `inputs` match node.inputs.
std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs);

}  // namespace netkiln
