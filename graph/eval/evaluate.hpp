#pragma once

#include <functional>
#include <vector>

#include "graph/ir/graph.hpp"

// The reference evaluator: plain loops that accumulate in double precision. It folds constants, and is the oracle
// that back ends are compared with.

namespace netkiln {

/// What the evaluator can tell when it has come to a node.
struct Evaluation {
  std::function<std::vector<Tensor>()> run;  ///< Computes the node's results.
  std::function<int64_t(const Dim&)> size;
};

/// Stands between the evaluator and each node of the outermost graph, and returns the node's results.
using Interceptor = std::function<std::vector<Tensor>(const Node&, const Evaluation&)>;

/// Runs a graph. Feeds and results have the ports' declared types. Throws Error for a feed that doesn't fit, a guard
/// that fails, or a failed Check.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& feeds, const Interceptor& intercept = {});

/// Runs one node that needs no symbols. `inputs` match node.inputs.
std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs);

}  // namespace netkiln
