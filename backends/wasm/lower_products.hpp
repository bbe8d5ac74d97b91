#pragma once

#include "backends/wasm/calls.hpp"
#include "backends/wasm/wasm.hpp"

namespace netkiln::wasm {

/// `shared` says that other nodes read the same weights.
Values lower_matmul(Builder& b, const Node& node, KernelSet kernels, bool shared);
Values lower_recurrent(Builder& b, const Node& node, KernelSet kernels, bool shared);

}  // namespace netkiln::wasm
