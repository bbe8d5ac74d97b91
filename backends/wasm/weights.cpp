#include "backends/wasm/weights.hpp"

#include <cstring>
#include <unordered_set>

#include "backends/common/storage.hpp"

namespace netkiln::wasm {
namespace {

struct FixedValues {
  std::vector<Value> constants;
  std::vector<const Node*> nodes;
  std::unordered_set<Value> read_by_runs;
};

void collect(const Graph& graph, FixedValues& found) {
  for (const auto& value : graph.values) {
    if (value->constant) found.constants.push_back(value.get());
  }
  for (const auto& node : graph.nodes) {
    if (runs_at_load(*node)) {
      if (node->as<Reshape>() == nullptr) found.nodes.push_back(node.get());
      continue;
    }
    for (const Value input : node->inputs) found.read_by_runs.insert(underlying(input));
    for (const Graph* subgraph : subgraphs_of(*node)) collect(*subgraph, found);
  }
  for (const Port& output : graph.outputs) found.read_by_runs.insert(underlying(output.value));
}

}  // namespace

WeightLayout lay_out_weights(const Graph& graph) {
  FixedValues found;
  collect(graph, found);
  WeightLayout layout{.prepare = found.nodes};
  int64_t end = 0;
  const auto append = [&](Value value) {
    return std::exchange(end, end + round_up(value->bytes(), kAlignment).value());
  };

  std::vector<Value> temporaries;
  std::vector<Lifetime> lifetimes;
  std::unordered_map<Value, size_t> temporary_of;
  for (size_t time = 0; time < found.nodes.size(); ++time) {
    for (const Value input : found.nodes[time]->inputs) {
      if (const auto entry = temporary_of.find(underlying(input)); entry != temporary_of.end())
        lifetimes[entry->second].last = time;
    }
    for (const Value output : found.nodes[time]->outputs) {
      if (found.read_by_runs.contains(output)) {
        layout.offsets[output] = append(output);
        continue;
      }
      temporary_of[output] = temporaries.size();
      temporaries.push_back(output);
      lifetimes.push_back({output->bytes(), time, time});
    }
  }

  layout.file_offset = end;
  end += kAlignment;
  std::unordered_map<const std::byte*, int64_t> by_content;  // Subgraphs and reshapes share tensors.
  for (const bool kept : {true, false}) {
    for (const Value constant : found.constants) {
      if (found.read_by_runs.contains(constant) != kept) continue;
      const auto [entry, is_new] = by_content.try_emplace(constant->constant.value().bytes().data(), end);
      if (is_new) append(constant);
      layout.offsets[constant] = entry->second;
    }
    if (kept) layout.kept_bytes = round_up(end, 64).value();
  }
  layout.file.resize(end - layout.file_offset);
  for (const Value constant : found.constants) {
    const auto bytes = constant->constant.value().bytes();
    std::memcpy(layout.file.data() + layout.offsets.at(constant) - layout.file_offset, bytes.data(), bytes.size());
  }

  const MemoryPlan plan = plan_memory(lifetimes);
  for (size_t k = 0; k < temporaries.size(); ++k) layout.offsets[temporaries[k]] = end + plan.offsets[k].value();
  layout.bytes_at_load = end + plan.end(0).value();
  return layout;
}

}  // namespace netkiln::wasm
