#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

namespace netkiln {

inline size_t hash_combine(size_t seed, uint64_t value) {
  value ^= value >> 32;  // size_t may have 32 bits, and round doubles differ only in their upper half.
  return seed ^ (value + 0x9e3779b97f4a7c15ULL + (seed << 6) + (seed >> 2));
}

/// Returns the one shared copy of `value`, so that equal structures are equal pointers. T has `==` and `hash()`.
/// Not thread-safe: a conversion runs on one thread.
template <class T>
std::shared_ptr<const T> intern(T value) {
  using Table = std::unordered_multimap<size_t, std::pair<const T*, std::weak_ptr<const T>>>;
  static auto* const table = new Table;  // Never destroyed: static objects may hold interned values.
  const size_t hash = value.hash();
  for (auto [entry, end] = table->equal_range(hash); entry != end; ++entry) {
    if (*entry->second.first == value) return entry->second.second.lock();
  }
  std::shared_ptr<const T> shared(new T(std::move(value)), [hash](const T* dead) {
    auto entry = table->equal_range(hash).first;
    while (entry->second.first != dead) ++entry;
    table->erase(entry);
    delete dead;
  });
  table->emplace(hash, std::pair(shared.get(), shared));
  return shared;
}

}  // namespace netkiln
