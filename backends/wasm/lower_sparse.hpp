#pragma once

#include "backends/wasm/calls.hpp"

namespace netkiln::wasm {

/// A float32 MatMul of many rows by pruned weights, which keeps only those that aren't zero. Nothing for any other.
Values lower_sparse_product(Builder& b, const Node& node);

}  // namespace netkiln::wasm
