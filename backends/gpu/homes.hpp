#pragma once

#include <unordered_map>

#include "backends/gpu/target.hpp"

namespace netkiln::gpu {

/// The textures or buffers of a lowered graph. A fixed tensor has its own, and so has a state. The others take turns.
/// No launch reads and writes the same one, which both APIs forbid.
class Homes {
 public:
  explicit Homes(const Target& target) : target_(target) {}

  /// Gives a home to each tensor that a graph makes, and to its first `received` inputs unless they have one.
  void share(const Graph& graph, size_t received);
  /// Gives a value a home that nothing takes turns in.
  size_t reserve(Value value);
  size_t of(Value value) const { return homes_.at(value); }

  /// Of each home.
  const Shape& bytes() const { return bytes_; }
  /// Of all that hold no fixed tensor.
  const Dim& working_bytes() const { return working_bytes_; }

 private:
  size_t add(const Dim& bytes, bool is_fixed);

  const Target& target_;
  std::unordered_map<Value, size_t> homes_;
  Shape bytes_;
  Dim working_bytes_;
};

}  // namespace netkiln::gpu
