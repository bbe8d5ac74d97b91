#pragma once

#include "graph/import/operators.hpp"

namespace netkiln::importer {

/// The start of an Attention's score: the product by the attribute "scale", which by default follows the heads' size.
Expr scaled_product(const Context& c, Value queries);
/// A formula for scores [batch, heads, queries, keys], in the coordinates that Attention has.
Expr with_queries_before_heads(const Expr& score);

}  // namespace netkiln::importer
