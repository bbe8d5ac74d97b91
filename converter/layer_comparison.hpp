#pragma once

#include "converter/ties.hpp"

namespace netkiln {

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
  struct Parting {
    const Node* node;
    std::string how;
  };

  /// The evaluator's run if it makes the back end's choices wherever those differ from its own.
  struct Replay {
    Tensors outputs;
    Choosers ties;
    std::optional<Parting> parting;  ///< The first difference that no choice explains.
  };

  std::optional<Parting> parting(const Node& node, const Tensors& results, const Tensors& right) const;
  Replay with_choices_of(const Layers& layers) const;
  std::optional<Parting> first_wrong_layer(const Layers& layers) const;
  bool agree(const Tensors& first, const Tensors& second) const;

  Graph graph_;
  Sample sample_;
  double tolerance_;
  std::vector<const Node*> watched_;  ///< In order.
  Layers reference_;                  ///< Of the watched nodes.
  Tensors outputs_;                   ///< The evaluator's.
};

}  // namespace netkiln
