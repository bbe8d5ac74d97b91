#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/graph.hpp"

// A chooser is a node whose results depend on the order of some floats, its keys: TopK, non-maximum suppression, and
// ArgMax and its kin. Where keys are equal or nearly so, two correct engines may choose differently.

namespace netkiln {

using Choosers = std::vector<const Node*>;

/// Empty unless the node is a chooser.
std::vector<Value> keys_of(const Node& node);

/// The node itself if it is one, or those in its subgraphs.
Choosers choosers_in(const Node& node);
Choosers choosers_in(const Graph& graph);

/// The nodes by which a chooser reads its keys once more, such as the Reduce that finds the best for ArgMax.
std::unordered_set<const Node*> detours_of(const Node& chooser);

/// A copy of a chooser that reads stand-ins where it compares, so that other keys can change its choices and nothing
/// else. Fusion may have given it arithmetic on the same keys, which still reads the true ones.
class IsolatedChooser {
 public:
  explicit IsolatedChooser(const Node& chooser);

  const Node& node() const { return node_; }
  /// What an input of node() stands in for, or null.
  Value original_of(Value input) const;

 private:
  Value stand_in_for(Value original);

  std::unordered_map<Value, std::unique_ptr<ValueInfo>> stand_ins_;
  Node node_;
};

}  // namespace netkiln
