#pragma once

#include <unordered_set>

#include "backends/common/shape_program.hpp"
#include "backends/gpu/homes.hpp"

namespace netkiln::gpu {

/// The tensors of a plan, which steps and ports refer to by position. See GpuTensor in runtime-js/src/gpu/plan.ts.
class TensorTable {
 public:
  struct Use {
    size_t step;
    bool is_in_runs;             ///< As against at load.
    const Node* node = nullptr;  ///< Null for a port.
  };

  TensorTable(const Graph& model, const Target& target, ShapeProgram& shapes)
      : model_(model), target_(target), shapes_(shapes), homes_(target) {}

  /// Makes an input of the model a state, which stays on the GPU. It comes before enter().
  void keep(Value input);
  /// Adds a graph, whose last inputs stand for the outer tensors `captured`.
  void enter(const Graph& graph, const Values& captured);

  /// False for what a graph receives, but no shader reads.
  bool is_needed(Value value) const { return !unread_.contains(value); }
  size_t position_of(Value value, const Use& use);
  /// The positions of the tensors that were first used since the last call, but for the fixed ones.
  std::vector<size_t> take_new() { return std::exchange(new_, {}); }

  /// Gives the plan's list. It appends the constants to `weights`, and fills in the artifact's tensors and totals.
  Json finish(std::string& weights, Artifact& artifact) &&;

 private:
  struct Entry {
    Value value;
    Json dims;
    std::string name;
    size_t first, last;  ///< In steps.
    bool is_in_runs = false;
  };

  /// The one value that stands for all that are the same tensor.
  Value original(Value value);
  std::string name_for_messages(Value value, const Node* user) const;

  const Graph& model_;
  const Target& target_;
  ShapeProgram& shapes_;
  Homes homes_;
  std::vector<Entry> entries_;
  std::unordered_map<Value, size_t> positions_;
  std::unordered_map<Value, Value> aliases_;
  std::unordered_multimap<size_t, Value> constants_;
  std::unordered_set<Value> states_, unread_;
  std::vector<size_t> new_;
};

}  // namespace netkiln::gpu
