#pragma once

#include "backends/common/weight_uses.hpp"
#include "backends/wasm/calls.hpp"

namespace netkiln::wasm {

/// The cheapest of direct, gathered and Winograd convolution, if each byte that its weights grow by costs `byte_price`
/// cycles.
Values lower_dense_conv(Builder& b, const Node& node, bool shared, double byte_price);

/// The lowest such price at which Winograd's weights leave the model smaller in memory than a general runtime has it.
double price_of_memory(const Graph& graph, const WeightUses& uses);

}  // namespace netkiln::wasm
