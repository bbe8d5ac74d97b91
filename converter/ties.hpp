#pragma once

#include <unordered_map>

#include "converter/run_task.hpp"
#include "converter/samples.hpp"
#include "graph/eval/evaluate.hpp"

// A chooser is a node whose results depend on the order of some floats, its keys: TopK, non-maximum suppression, and
// ArgMax and its kin. Where keys are equal or nearly so, two correct engines may choose differently.

namespace netkiln {

/// Nodes' results.
using Layers = std::unordered_map<const Node*, Tensors>;

using Choosers = std::vector<const Node*>;

/// Empty unless the node is a chooser.
std::vector<Value> keys_of(const Node& node);

/// The node itself if it is one, or those in its subgraphs.
Choosers choosers_in(const Node& node);

/// The choosers inside a Loop whose ties can turn the evaluator's results of it into the `wanted` ones, or none.
Choosers ties_inside(const Node& loop, const Evaluation& evaluation, const Tensors& wanted, double tolerance);

/// The choosers whose ties can turn the evaluator's outputs into the sample's expected ones, or none. `known` has
/// those of the evaluator's layers that needn't be computed again.
Choosers ties_to_expected(const Graph& graph, const Sample& sample, const Layers& known, double tolerance);

}  // namespace netkiln
