#pragma once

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
  /// `shapes_matter` where nodes of different shapes get different kernels anyway.
  VaryingNumbers(const Graph& lowered, bool shapes_matter);

  const Numbers& of(const Node& node) const;

 private:
  std::unordered_map<const Node*, Numbers> numbers_;
};

}  // namespace netkiln
