#pragma once

#include <unordered_map>

#include "graph/ir/graph.hpp"

namespace netkiln {

/// Whether the node is a product, a convolution or a recurrent layer whose operand 1 is the same in every run.
bool has_weights(const Node& node);

/// Who reads each set of weights, in a graph and all its subgraphs. It goes by content, so it also answers for the
/// values of a rewritten graph.
class WeightUses {
 public:
  explicit WeightUses(const Graph& graph) { count(graph); }

  bool is_shared(Value weights) const { return readers_of(weights).all > 1; }
  bool is_multiplied(Value weights) const { return readers_of(weights).products > 0; }
  /// The weights that products read, counted for each product.
  int64_t multiplied_elements() const { return multiplied_elements_; }

 private:
  struct Readers {
    int all = 0, products = 0;
  };

  void count(const Graph& graph);
  Readers readers_of(Value weights) const;

  std::unordered_map<uint64_t, Readers> readers_;
  int64_t multiplied_elements_ = 0;
};

}  // namespace netkiln
