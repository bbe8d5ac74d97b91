#include "backends/common/memory_plan.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>
#include <unordered_set>

#include "backends/common/shape_program.hpp"
#include "backends/common/slots.hpp"

namespace netkiln {
namespace {

std::vector<size_t> largest_first(const Ints& sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t k) { return sizes[k]; });
  return order;
}

/// Finds the buffers whose lifetimes meet a given one's without looking at all of them: each is listed under the
/// periods of time that it touches.
class Timeline {
 public:
  void add(size_t buffer, const Lifetime& lifetime) {
    for (size_t period = lifetime.first / kPeriod; period <= lifetime.last / kPeriod; ++period)
      periods_[period].push_back(buffer);
  }

  std::vector<size_t> meeting(const Lifetime& lifetime, const std::vector<Lifetime>& buffers) {
    std::vector<size_t> found;
    for (size_t period = lifetime.first / kPeriod; period <= lifetime.last / kPeriod; ++period) {
      for (const size_t other : periods_[period]) {
        const size_t both_from = std::max(lifetime.first, buffers[other].first);
        if (both_from / kPeriod == period && both_from <= std::min(lifetime.last, buffers[other].last))
          found.push_back(other);
      }
    }
    return found;
  }

 private:
  static constexpr size_t kPeriod = 64;
  std::map<size_t, std::vector<size_t>> periods_;
};

/// The offset for a buffer among its placed neighbours, given as start and end and sorted. The smallest gap that fits
/// is best. With a `ceiling` to aim for, the two ends of the space below it come first: along a chain, buffers then
/// alternate between them and leave the middle free.
int64_t best_offset(const std::vector<std::pair<int64_t, int64_t>>& neighbours, int64_t size, int64_t ceiling) {
  int64_t free_from = 0;
  std::optional<std::pair<int64_t, int64_t>> best;  // Size and offset.
  for (const auto& [start, end] : neighbours) {
    const std::pair gap{start - free_from, free_from};
    if (gap.first >= size && ceiling > 0 && free_from == 0) return 0;
    if (gap.first >= size && (!best || gap < *best)) best = gap;
    free_from = std::max(free_from, end);
  }
  if (free_from > 0 && free_from + size <= ceiling) return ceiling - size;
  return best ? best->second : free_from;
}

struct Placement {
  Ints offsets;
  int64_t end = 0;
};

Placement place_in_order(const std::vector<Lifetime>& buffers, const Ints& sizes, const std::vector<size_t>& order,
                         int64_t ceiling) {
  // Past this many neighbours, searching their gaps would make a huge graph's conversion quadratic.
  constexpr size_t kMostNeighbours = 512;
  Placement placement{Ints(buffers.size())};
  Timeline placed;
  size_t crowded = 0;
  for (const size_t buffer : order) {
    if (sizes[buffer] == 0) continue;
    int64_t offset = placement.end;
    if (crowded < kMostNeighbours) {
      std::vector<std::pair<int64_t, int64_t>> neighbours;
      for (const size_t other : placed.meeting(buffers[buffer], buffers)) {
        neighbours.emplace_back(placement.offsets[other], placement.offsets[other] + sizes[other]);
      }
      crowded += neighbours.size() > kMostNeighbours ? 1 : 0;
      std::ranges::sort(neighbours);
      offset = best_offset(neighbours, sizes[buffer], ceiling);
      placed.add(buffer, buffers[buffer]);
    }
    placement.offsets[buffer] = offset;
    placement.end = std::max(placement.end, offset + sizes[buffer]);
  }
  return placement;
}

/// No plan can be smaller.
int64_t most_live_bytes(const std::vector<Lifetime>& buffers, const Ints& sizes) {
  std::map<size_t, int64_t> changes;
  for (size_t k = 0; k < buffers.size(); ++k) {
    changes[buffers[k].first] += sizes[k];
    changes[buffers[k].last + 1] -= sizes[k];
  }
  int64_t live = 0;
  int64_t most = 0;
  for (const auto& [time, change] : changes) most = std::max(most, live += change);
  return most;
}

Placement place_static(const std::vector<Lifetime>& buffers, const Ints& sizes) {
  const int64_t least = most_live_bytes(buffers, sizes);
  std::vector<size_t> order = largest_first(sizes);
  Placement by_size = place_in_order(buffers, sizes, order, 0);
  if (by_size.end == least) return by_size;
  std::ranges::stable_sort(order, {}, [&](size_t k) { return buffers[k].first; });
  Placement by_time = place_in_order(buffers, sizes, order, least);
  return by_time.end < by_size.end ? by_time : by_size;
}

Dim aligned(const Dim& bytes) { return round_up(max(bytes, 0), kAlignment); }

/// Moves on to the end of this epoch, which starts as that of the one before.
Dim& end_of(MemoryPlan& plan, size_t epoch) {
  plan.ends.resize(epoch + 1, Dim(plan.ends.back()));
  return plan.ends.back();
}

MemoryPlan place_in_slots(const std::vector<Lifetime>& buffers) {
  MemoryPlan plan{Shape(buffers.size()), {0}};
  for (const Slot& slot : assign_slots(buffers)) {
    Dim& end = end_of(plan, buffers[slot.buffers[0]].epoch);
    for (const size_t buffer : slot.buffers) plan.offsets[buffer] = end;
    end += aligned(slot.bytes);
  }
  return plan;
}

/// Buffers lie above each other as they would if they had their typical sizes, and each rests on the highest of those
/// beneath it. That holds for all sizes. It gives nothing where the formulas would grow too long.
std::optional<MemoryPlan> place_in_stacks(const std::vector<Lifetime>& buffers) {
  constexpr size_t kMostBuffers = 2048, kMostMaxima = 512;
  constexpr int64_t kLargest = int64_t{1} << 48;
  if (buffers.size() > kMostBuffers) return std::nullopt;
  Ints sizes;
  for (const Lifetime& buffer : buffers) sizes.push_back(std::clamp(typical(buffer.bytes), kAlignment, kLargest));
  const Ints heights = place_static(buffers, sizes).offsets;
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  // No place may depend on a size that is bound later.
  std::ranges::stable_sort(order, {}, [&](size_t k) { return std::pair(buffers[k].epoch, heights[k]); });

  MemoryPlan plan{Shape(buffers.size()), {0}};
  Shape tops;  // In that order.
  std::unordered_set<Dim> maxima;
  // The highest top among the buffers that are placed and meet `span`. One that lies beneath another can't be it.
  const auto surface = [&](const Lifetime& span) {
    std::vector<size_t> above;
    std::unordered_set<Dim> counted;
    Dim highest = 0;
    for (size_t k = tops.size(); k-- > 0 && maxima.size() <= kMostMaxima;) {
      const Lifetime& other = buffers[order[k]];
      if (!other.meets(span)) continue;
      const auto covers = [&](size_t upper) { return other.meets(buffers[upper]); };
      const bool is_covered = std::ranges::any_of(std::views::reverse(above), covers);
      above.push_back(order[k]);
      if (is_covered || !counted.insert(tops[k]).second) continue;
      const Dim higher = max(highest, tops[k]);
      if (higher != highest && higher != tops[k]) maxima.insert(higher);
      highest = higher;
    }
    return highest;
  };
  for (const size_t buffer : order) {
    plan.offsets[buffer] = surface(buffers[buffer]);
    tops.push_back(plan.offsets[buffer] + aligned(buffers[buffer].bytes));
    const size_t epoch = buffers[buffer].epoch;
    if (tops.size() == order.size() || buffers[order[tops.size()]].epoch != epoch)
      end_of(plan, epoch) = surface({0, 0, SIZE_MAX});
    if (maxima.size() > kMostMaxima) return std::nullopt;
  }
  return plan;
}

/// Stacks take the least memory, but have the longest formulas, so another plan stays unless it wastes some.
MemoryPlan or_stacks(MemoryPlan other, const std::vector<Lifetime>& buffers) {
  constexpr double kWorthwhile = 0.97;
  const std::optional<MemoryPlan> stacks = place_in_stacks(buffers);
  const auto bytes = [](const MemoryPlan& plan) { return static_cast<double>(typical(plan.ends.back())); };
  return stacks && bytes(*stacks) < kWorthwhile * bytes(other) ? *stacks : other;
}

}  // namespace

MemoryPlan plan_memory(const std::vector<Lifetime>& buffers) {
  Ints static_sizes;
  std::vector<Lifetime> dynamic;
  std::vector<size_t> dynamic_buffers;
  for (const Lifetime& buffer : buffers) {
    if (!buffer.bytes.is_constant()) {
      dynamic.push_back(buffer);
      dynamic_buffers.push_back(static_sizes.size());
    }
    static_sizes.push_back(buffer.bytes.is_constant() ? round_up(buffer.bytes, kAlignment).value() : 0);
  }
  const Placement placement = place_static(buffers, static_sizes);
  const MemoryPlan above = or_stacks(place_in_slots(dynamic), dynamic);
  MemoryPlan plan{to_shape(placement.offsets)};
  for (size_t k = 0; k < dynamic.size(); ++k) plan.offsets[dynamic_buffers[k]] = above.offsets[k] + placement.end;
  for (const Dim& end : above.ends) plan.ends.push_back(end + placement.end);
  return dynamic.empty() || placement.end == 0 ? plan : or_stacks(plan, buffers);
}

}  // namespace netkiln
