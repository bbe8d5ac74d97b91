#pragma once

#include <functional>
#include <unordered_map>

#include "backends/common/memory_plan.hpp"
#include "graph/ir/graph.hpp"

namespace netkiln {

/// What a back end's kernels allow. A Reshape always shares its operand's storage.
struct SharingRules {
  /// The one rule for working in place: a node may overwrite a tensor that nothing reads later, if its formula reads
  /// it only at the position being written, and it isn't an operand too.
  bool in_place = false;
  /// Whether the parts of a Concat may be made inside its result, where they lie there in one piece.
  bool inside_concat = false;
  /// Whether a node can leave gaps between its rows. Then that also works for a Concat along the last axis.
  std::function<bool(const Node&)> takes_pitch = [](const Node&) { return false; };
  /// The bytes that a value takes.
  std::function<Dim(Value)> bytes = &ValueInfo::bytes;
};

struct Location {
  size_t buffer;
  Dim offset;                ///< In bytes.
  std::optional<Dim> pitch;  ///< Elements from one row to the next, where that is more than the row's length.
};

/// Which values of one graph share memory, and for how long. Time is counted in nodes.
struct Storage {
  std::vector<Lifetime> buffers;
  std::unordered_map<Value, Location> locations;
};

/// Covers the values for which `is_planned` holds. The others, such as weights, live elsewhere and are never written.
Storage share_storage(const Graph& graph, const SharingRules& rules, const std::function<bool(Value)>& is_planned);

/// Whether a state's output is its input with more behind it, by an amount that the feeds' shapes settle. The two can
/// then share a place, to which a run only appends.
bool is_cache(const Graph& graph, const State& state);

/// Whether a node may bind symbols, and so starts a Lifetime's next epoch.
bool starts_epoch(const Node& node);

/// Whether a node runs once, at load.
inline bool runs_at_load(const Node& node) { return !node.outputs.empty() && node.output()->fixed; }

}  // namespace netkiln
