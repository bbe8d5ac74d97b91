#pragma once

#include <unordered_map>

#include "backends/common/memory_plan.hpp"
#include "backends/gpu/target.hpp"

namespace netkiln::gpu {

/// The textures or buffers of a lowered graph. A fixed tensor has its own, and the others take turns. No launch reads
/// and writes the same one, which both APIs forbid.
struct Homes {
  struct Stay {
    size_t home;
    size_t first, last;  ///< In nodes.
  };
  std::unordered_map<Value, Stay> stays;  ///< For the values that aren't Reshapes.
  Shape bytes;                            ///< Of each home.
  size_t shared_count = 0;                ///< Those that take turns come first.
};

Homes assign_homes(const Graph& graph, const Target& target);

}  // namespace netkiln::gpu
