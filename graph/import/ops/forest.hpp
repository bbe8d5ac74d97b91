#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "graph/build/builder.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

/// Decision trees, whichever operator lists them.
struct Forest {
  /// In the order of TreeEnsemble's numbers, and then a leaf.
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, NotEqual, Member, Leaf };

  struct Node {
    Test test = Test::Leaf;
    bool missing_is_true = false;
    int64_t feature = 0;
    Reals values;  ///< What the feature is compared with: one number, or a set's members.
    size_t if_true = 0, if_false = 0;
    std::vector<std::pair<int64_t, double>> weights;  ///< A leaf's, with their targets.
  };

  std::vector<Node> nodes;
  std::vector<size_t> roots;
  int64_t targets = 1;
  Op combine = Op::Add;
};

/// From samples [N, features] to [N, targets]: the weights of the leaves that each reaches, combined. A target that
/// gets none is 0. Refuses a cycle, and a target that is out of range.
Value evaluate_forest(Builder& b, const Forest& forest, Value samples);

}  // namespace netkiln::importer
