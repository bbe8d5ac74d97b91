#pragma once

#include <vector>

#include "graph/ir/dim.hpp"

namespace netkiln {

inline constexpr int64_t kAlignment = 16;

struct Lifetime {
  Dim bytes;
  size_t first, last;  ///< Both included.
  /// How many nodes that bind symbols come before it. Its size is known only from then on.
  size_t epoch = 0;
  int kind = 0;  ///< Such as a texture's format.

  bool meets(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

struct MemoryPlan {
  std::vector<Dim> offsets;  ///< For each buffer, a multiple of kAlignment from the start.
  std::vector<Dim> ends;     ///< For each epoch, the bytes in use up to and including it.
  const Dim& end(size_t epoch) const { return ends[std::min(epoch, ends.size() - 1)]; }
};

/// Places buffers in one address space so that those that are live together don't overlap. Static ones come first,
/// largest first into the best gap, or in order of time if that takes less. Dynamic ones follow, at offsets that are
/// formulas. Where it saves memory, the two kinds are mixed, and static ones get such offsets too.
MemoryPlan plan_memory(const std::vector<Lifetime>& buffers);

}  // namespace netkiln
