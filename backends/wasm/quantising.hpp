#pragma once

#include "graph/ir/graph.hpp"

namespace netkiln::wasm {

/// Spells quantisation in operations that take one instruction each. Rounding and converting a float take seven on x86.
///
///     uint8(min(max(round(x) + z, 0), 255))   becomes   uint8(bits(clamp(x, -z, 255 - z) + m) - (bits(m) - z))
///
/// The magic number m is so large that the sum is whole, and has that integer in its lowest bits.
Graph shorten_quantising(const Graph& graph);

}  // namespace netkiln::wasm
