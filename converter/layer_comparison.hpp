#pragma once

#include <unordered_map>

#include "converter/run_task.hpp"
#include "converter/samples.hpp"
#include "graph/eval/compare.hpp"

namespace netkiln {

/// compare() as --verify does it: a float passes within `tolerance` of the largest magnitude, or within its usual
/// bound.
Comparison compare_leniently(const Tensor& actual, const Tensor& expected, double tolerance);

struct Finding {
  /// The results differ only because equal or nearly equal numbers were put in another order.
  bool is_tie = false;
  std::string explanation;  ///< Whole sentences, or nothing.
};

/// Finds out why a back end's results aren't the expected ones, by comparing each layer with the reference evaluator.
class LayerComparison {
 public:
  LayerComparison(const Graph& optimised, Sample sample, double tolerance);

  /// The graph with its layers' results as further outputs, for the back end to run.
  Graph probe();
  const Tensors& feeds() const { return sample_.feeds; }
  /// `probed` are the probe's results, and `actual` those that were found to differ.
  Finding judge(const Tensors& probed, const Tensors& actual) const;

 private:
  using Layers = std::unordered_map<const Node*, Tensors>;

  struct Parting {
    const Node* node;
    std::string how;
  };

  std::optional<Parting> parting(const Node& node, const Tensors& results, const Tensors& right) const;
  std::optional<Parting> first_parting(const Layers& layers) const;
  std::optional<Parting> first_wrong_layer(const Layers& layers) const;
  bool agree(const Tensors& first, const Tensors& second) const;
  /// The nodes whose ties can turn the evaluator's results into the expected ones, or none.
  std::vector<const Node*> ties_to_expected() const;

  Graph graph_;
  Sample sample_;
  double tolerance_;
  std::vector<const Node*> watched_;  ///< In order.
  Layers reference_;                  ///< Of the watched nodes.
  Tensors outputs_;                   ///< The evaluator's.
};

}  // namespace netkiln
