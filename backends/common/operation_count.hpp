#pragma once

#include "graph/ir/graph.hpp"

namespace netkiln {

/// Roughly how much arithmetic a primitive does, a multiply-add counting as two.
Dim operation_count(const Node& node);

}  // namespace netkiln
