#pragma once

#include <functional>
#include <vector>

#include "graph/ir/graph.hpp"

// The reference evaluator: plain loops that accumulate in double precision. It folds constants, and is the oracle
// that back ends are compared with.

namespace netkiln {

namespace eval {
struct Scope;
}
class Evaluation;

/// Stands between the evaluator and each node of a graph, but not of its subgraphs, and returns the node's results.
using Interceptor = std::function<std::vector<Tensor>(const Node&, const Evaluation&)>;

/// What the evaluator can tell when it has come to a node.
class Evaluation {
 public:
  Evaluation(const Node& node, eval::Scope& scope) : node_(node), scope_(scope) {}

  /// Computes the node's results. `inside` intercepts the nodes of its subgraphs, and `each_trip` precedes a Loop's
  /// trips.
  std::vector<Tensor> run(const Interceptor& inside = {}, const std::function<void()>& each_trip = {}) const;
  /// Computes a node in its place, on the inputs that `tensor_of` gives.
  std::vector<Tensor> run_as(const Node& node, const std::function<Tensor(Value)>& tensor_of) const;
  const Tensor& input(Value value) const;
  int64_t size(const Dim& dim) const;

 private:
  const Node& node_;
  eval::Scope& scope_;
};

/// Runs a graph. Feeds and results have the ports' declared types. Throws Error for a feed that doesn't fit, a guard
/// that fails, or a failed Check.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& feeds, const Interceptor& intercept = {});

/// Runs one node that needs no symbols. `inputs` match node.inputs.
std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs);

}  // namespace netkiln
