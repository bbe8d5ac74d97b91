#pragma once

#include "graph/ir/graph.hpp"

// The passes, one to a file. Each keeps the graph's results. The Builder that they rebuild it with folds constants,
// applies algebraic identities, and removes dead and duplicate nodes, so every pass does that too.

namespace netkiln {

enum class WeightFormat : uint8_t { Float32, Float16, Int8 };

/// Runs all passes, in order. Back ends start from its result.
Graph optimize(Graph graph, WeightFormat weights = WeightFormat::Float32);

}  // namespace netkiln
