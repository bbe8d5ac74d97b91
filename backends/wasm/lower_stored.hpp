#pragma once

#include "backends/wasm/calls.hpp"

namespace netkiln::wasm {

/// A float32 MatMul on weights that stay compressed, or nothing if they are to be expanded at load.
Values lower_stored_product(Builder& b, const Node& node);

/// Lets Maps, such as embedding lookups, read large weights in the form in which they are kept, so that no other copy
/// is made for them.
Graph read_weights_as_kept(const Graph& graph);

}  // namespace netkiln::wasm
