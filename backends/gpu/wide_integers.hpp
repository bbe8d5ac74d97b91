#pragma once

#include "graph/ir/graph.hpp"

// Shaders have no 64-bit integers, so int64 and uint64 are held in 32 bits. Nothing is silently cut: the runtime
// rejects a feed that doesn't fit, a constant that doesn't is refused, and arithmetic is checked as it runs.

namespace netkiln::gpu {

bool uses_wide_integers(const Expr& formula);

/// Whether it has 64-bit arithmetic that could leave 32 bits, and so belongs in a Map.
bool needs_checks(const Expr& formula);
/// Whether 32 bits hold every element.
bool fits_32_bits(const Tensor& tensor);

/// Whether they hold all constants of a formula, except those that may saturate without changing its value.
bool constants_fit_32_bits(const Expr& formula);

/// Adds a Check to each Map whose 64-bit arithmetic could leave 32 bits.
Graph check_overflows(const Graph& graph);

}  // namespace netkiln::gpu
