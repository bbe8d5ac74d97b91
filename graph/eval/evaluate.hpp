#pragma once

#include <functional>
#include <vector>

#include "graph/ir/graph.hpp"

// The reference evaluator: plain loops that accumulate in double precision. It folds constants, and is the oracle
// that back ends are compared with.

namespace netkiln {

/// Stands between the evaluator and each node of the outermost graph. It returns the node's results, which `run`
/// computes.
using Interceptor = std::function<std::vector<Tensor>(const Node&, const std::function<std::vector<Tensor>()>& run)>;

/// Runs a graph. Feeds and results have the ports' declared types. Throws Error for a feed that doesn't fit, a guard
/// that fails, or a failed Check.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& feeds, const Interceptor& intercept = {});

/// Runs one node that needs no symbols. `inputs` match node.inputs.
std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs);

}  // namespace netkiln
