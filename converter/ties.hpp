#pragma once

#include <unordered_map>

#include "converter/choosers.hpp"
#include "converter/run_task.hpp"
#include "converter/samples.hpp"
#include "graph/eval/evaluate.hpp"

// Tells whether a difference in results follows from ties that a chooser sorted the other way.

namespace netkiln {

/// Nodes' results.
using Layers = std::unordered_map<const Node*, Tensors>;

/// The choosers inside a Loop whose ties can turn the evaluator's results of it into the `wanted` ones, or none.
Choosers ties_inside(const Node& loop, const Evaluation& evaluation, const Tensors& wanted, double tolerance);

/// The choosers whose ties can turn the evaluator's outputs into the sample's expected ones, or none. `known` has
/// those of the evaluator's layers that needn't be computed again.
Choosers ties_to_expected(const Graph& graph, const Sample& sample, const Layers& known, double tolerance);

}  // namespace netkiln
