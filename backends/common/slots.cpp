#include "backends/common/slots.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <unordered_set>

#include "backends/common/shape_program.hpp"

namespace netkiln {
namespace {

/// The buffers of each slot, and the slot's typical size.
struct Assignment {
  std::vector<std::vector<size_t>> members;
  Ints sizes;

  void add(size_t slot, size_t buffer, int64_t size) {
    if (slot == members.size()) {
      members.emplace_back();
      sizes.push_back(size);
    }
    members[slot].push_back(buffer);
    sizes[slot] = std::max(sizes[slot], size);
  }

  double total() const { return std::accumulate(sizes.begin(), sizes.end(), 0.0); }
};

/// Only buffers of one group may share a slot.
std::pair<size_t, int> group_of(const Lifetime& buffer) { return {buffer.epoch, buffer.kind}; }

/// Group by group, and by `key` within each.
template <class Key>
std::vector<size_t> in_order(const std::vector<Lifetime>& buffers, Key key) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t k) { return std::pair(group_of(buffers[k]), key(k)); });
  return order;
}

/// In order of time, each buffer takes the free slot that fits it best, or else the largest.
Assignment by_time(const std::vector<Lifetime>& buffers, const Ints& sizes) {
  Assignment slots;
  std::set<std::pair<int64_t, size_t>> free;  // By size.
  std::set<std::pair<size_t, size_t>> busy;   // By the end of the lifetime.
  std::optional<std::pair<size_t, int>> group;
  for (const size_t buffer : in_order(buffers, [&](size_t k) { return buffers[k].first; })) {
    const Lifetime& lifetime = buffers[buffer];
    if (std::exchange(group, group_of(lifetime)) != group_of(lifetime)) {
      free.clear();
      busy.clear();
    }
    for (; !busy.empty() && busy.begin()->first < lifetime.first; busy.erase(busy.begin())) {
      free.emplace(slots.sizes[busy.begin()->second], busy.begin()->second);
    }
    if (free.empty()) free.emplace(sizes[buffer], slots.members.size());
    auto choice = free.lower_bound({sizes[buffer], 0});
    if (choice == free.end()) --choice;
    slots.add(choice->second, buffer, sizes[buffer]);
    busy.emplace(lifetime.last, choice->second);
    free.erase(choice);
  }
  return slots;
}

/// Largest first, each buffer takes the first slot that is free for its lifetime. So a small one never keeps a large
/// slot from a large one.
Assignment by_size(const std::vector<Lifetime>& buffers, const Ints& sizes) {
  Assignment slots;
  for (const size_t buffer : in_order(buffers, [&](size_t k) { return -sizes[k]; })) {
    const auto is_in_the_way = [&](size_t other) {
      return group_of(buffers[other]) != group_of(buffers[buffer]) || buffers[other].meets(buffers[buffer]);
    };
    const auto has_room = [&](const auto& members) { return std::ranges::none_of(members, is_in_the_way); };
    slots.add(std::ranges::find_if(slots.members, has_room) - slots.members.begin(), buffer, sizes[buffer]);
  }
  return slots;
}

}  // namespace

std::vector<Slot> assign_slots(const std::vector<Lifetime>& buffers) {
  // Neither order is always the better, and the search by size is quadratic.
  constexpr size_t kMostBuffersBySize = 4096;
  Ints sizes;
  for (const Lifetime& buffer : buffers) sizes.push_back(std::max<int64_t>(typical(buffer.bytes), 0));
  Assignment best = by_time(buffers, sizes);
  if (buffers.size() <= kMostBuffersBySize) {
    if (Assignment other = by_size(buffers, sizes); other.total() < best.total()) best = std::move(other);
  }

  std::vector<Slot> slots;
  for (std::vector<size_t>& members : best.members) {
    Dim bytes = buffers[members[0]].bytes;
    // Taking the maximum with a size that it already covers would only lengthen the formula.
    std::unordered_set<Dim> covered{bytes};
    for (const size_t buffer : members) {
      if (covered.insert(buffers[buffer].bytes).second) bytes = max(bytes, buffers[buffer].bytes);
    }
    slots.push_back({std::move(members), bytes});
  }
  return slots;
}

}  // namespace netkiln
