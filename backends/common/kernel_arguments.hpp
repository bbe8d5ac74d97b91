#pragma once

#include "graph/ir/graph.hpp"

// What the kernels of several back ends take in the same form.

namespace netkiln {

/// Add, Mul, Min and Max are 0 to 3, and none is 4, as in `enum Combine` of templates/wasm/lib/arithmetic.hpp.
int combine_code(std::optional<Op> combine);

/// The first key that a query sees, and the one after its last. Kernels rely on these for their bounds.
std::pair<Expr, Expr> key_range(const Attention& attention, const Dim& keys);

const Dim& size_named(const Call& call, std::string_view name);
/// Null if there is none.
Expr formula_named(const Call& call, std::string_view name);

}  // namespace netkiln
