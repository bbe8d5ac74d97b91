#pragma once

#include "backends/wasm/calls.hpp"

namespace netkiln::wasm {

/// The rule that gives an int16 MatMul or Conv to an 8-bit kernel, where its operands come from bytes.
Values lower_integer_product(Rewriter& b, const Node& node);

/// A float32 MatMul of 4-bit weights by activations of 16 bits, or nothing for other weights.
Values lower_wide_nibble_product(Builder& b, const Node& node);

/// The kernels that round the activations: by rows for 8-bit weights with one scale a column, and by blocks for 4 bits.
/// They take over the graph's own rounding, which they recognise only while its nodes aren't Calls yet.
Values lower_rounding_product(Builder& b, Node node);

}  // namespace netkiln::wasm
