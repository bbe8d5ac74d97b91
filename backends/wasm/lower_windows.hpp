#pragma once

#include "backends/common/weight_uses.hpp"
#include "backends/wasm/calls.hpp"
#include "backends/wasm/wasm.hpp"

namespace netkiln::wasm {

/// Restates a Conv or Pool that no tuned kernel takes as it is. Null if one does.
Value restate_window(Builder& b, const Node& node, KernelSet kernels);
/// The rule that makes one Call of a pointwise convolution, by now a MatMul, and the depthwise one that follows it.
Values fuse_expansion(Rewriter& b, const Node& node, const WeightUses& uses);

Values lower_depthwise(Builder& b, const Node& node);
Values lower_pool(Builder& b, const Node& node);

}  // namespace netkiln::wasm
