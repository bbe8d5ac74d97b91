#pragma once

#include <unordered_map>

#include "graph/ir/graph.hpp"

// WGSL and GLSL let a driver assume that no arithmetic meets an infinity, but models use them: as masks, and as bounds.
// So an infinite constant is only ever moved, and whatever it may reach is computed from the bits where it does.
//
//     x + mask   becomes   is_finite(x) && is_finite(mask) ? x + mask : whichever isn't

namespace netkiln::gpu {

class Infinities {
 public:
  /// Follows the infinite constants through a lowered graph.
  explicit Infinities(const Graph& graph) { follow(graph); }

  /// One of a node's formulas, with no arithmetic on them.
  Expr guarded(const Expr& formula, const Node& node) const;

 private:
  /// Which infinities something may hold, as a sum of 1 for the negative and 2 for the positive one.
  using Signs = unsigned;

  void follow(const Graph& graph);
  void follow(const Node& node);
  Signs of(Value value) const;
  std::unordered_map<Expr, Signs> of_parts(const Expr& formula, const Node& node) const;

  std::unordered_map<Value, Signs> signs_;
};

}  // namespace netkiln::gpu
