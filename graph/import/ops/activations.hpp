#pragma once

#include "graph/ir/expr.hpp"

// The activation functions that other operators apply too, such as an LSTM to its gates.

namespace netkiln::importer {

inline Expr leaky_relu(const Expr& x, const Expr& slope) { return select(x < 0, x * slope, x); }
Expr elu(const Expr& x, double alpha);
inline Expr hard_sigmoid(const Expr& x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
inline Expr thresholded_relu(const Expr& x, double alpha) { return select(x > alpha, x, 0); }
inline Expr softsign(const Expr& x) { return x / (unary(Op::Abs, x) + 1); }
Expr softplus(const Expr& x);
Expr gelu(const Expr& x);
Expr tanh_gelu(const Expr& x);

}  // namespace netkiln::importer
