#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/graph.hpp"

namespace netkiln {

using Numbers = std::unordered_set<Expr>;

/// Finds the nodes whose formulas differ only in constants. If their kernels take those as arguments, they are one.
///
///     max(a * 2, 0)   max(b * 3, 0)   max(c * 5, 0)     take 2, 3 and 5 as an argument, and keep the 0
class VaryingNumbers {
 public:
  /// How a back end makes its kernels.
  struct Rules {
    bool shapes_matter = false;  ///< Nodes of different shapes get different kernels anyway.
    /// What becomes of a formula before it is written, which may derive other constants from the node's.
    std::function<Expr(const Expr&)> as_written = std::identity();
  };

  VaryingNumbers(const Graph& lowered, const Rules& rules);

  const Numbers& of(const Node& node) const;

 private:
  std::unordered_map<const Node*, Numbers> numbers_;
};

}  // namespace netkiln
