#pragma once

#include "graph/ir/expr.hpp"

// The weight of a pixel at a signed distance from the point being sampled.

namespace netkiln::importer {

inline Expr linear_weight(const Expr& distance) { return max(1 - unary(Op::Abs, distance), 0); }

/// Keys' cubic convolution, with the coefficient `a`.
inline Expr cubic_weight(const Expr& distance, double a) {
  const Expr x = unary(Op::Abs, distance);
  const Expr near = (x * (a + 2) - (a + 3)) * x * x + 1;
  const Expr far = (((x - 5) * x + 8) * x - 4) * a;
  return select(x <= 1, near, select(x < 2, far, 0));
}

}  // namespace netkiln::importer
