#pragma once

#include <vector>

#include "backends/common/memory_plan.hpp"

namespace netkiln {

/// Buffers that are never live together, and take turns in one piece of memory or one GPU object.
struct Slot {
  std::vector<size_t> buffers;
  Dim bytes;  ///< The largest one's.
};

/// Chosen at conversion, sized at run time, and in order of epoch. Buffers of different epochs or kinds get different
/// slots.
std::vector<Slot> assign_slots(const std::vector<Lifetime>& buffers);

}  // namespace netkiln
