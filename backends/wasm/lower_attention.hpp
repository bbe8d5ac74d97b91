#pragma once

#include "backends/wasm/calls.hpp"

namespace netkiln::wasm {

/// The kernel keeps heads on its stack, so their sizes must be known and moderate.
bool has_attention_kernel(const Node& node);

/// The kernel reads its operands where they lie, through any slices and transposes that keep a head's rows whole.
Values lower_attention(Builder& b, const Node& node);

}  // namespace netkiln::wasm
