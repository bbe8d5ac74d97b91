#pragma once

#include "backends/common/kernel_arguments.hpp"
#include "graph/build/rewriter.hpp"

namespace netkiln::wasm {

using Sizes = Call::Sizes;

/// Adds a Call with the node's epilogue and results. Its operations are the node's, and any that `call` states.
/// The kernel gets `scratch` as further outputs.
Values add_call(Builder& b, const Node& node, const Values& operands, Call call,
                const std::vector<TensorType>& scratch = {});

inline int64_t whole_blocks(int64_t size, int64_t block) { return (size + block - 1) / block; }

}  // namespace netkiln::wasm
