#include "backends/wasm/weights.hpp"

#include <algorithm>
#include <unordered_set>

#include "backends/common/storage.hpp"
#include "graph/ir/error.hpp"
#include "graph/ir/interned.hpp"

namespace netkiln::wasm {
namespace {

/// The fixed values of a graph and its subgraphs. Of equal ones, such as the weights of both branches of an If, the
/// first stands for all.
class FixedValues {
 public:
  explicit FixedValues(const Graph& graph) { collect(graph); }

  Value original(Value value) const {
    const auto found = copies.find(underlying(value));
    return found != copies.end() ? found->second : underlying(value);
  }

  std::vector<Value> constants;
  std::vector<const Node*> nodes;
  std::unordered_set<Value> read_by_runs;
  std::unordered_map<Value, Value> copies;

 private:
  void collect(const Graph& graph) {
    for (const auto& value : graph.values) {
      if (value->constant) add_constant(value.get());
    }
    for (const auto& node : graph.nodes) {
      if (runs_at_load(*node)) {
        if (node->as<Reshape>() == nullptr) add_node(*node);
        continue;
      }
      for (const Value input : node->inputs) read_by_runs.insert(original(input));
      for (const Graph* subgraph : subgraphs_of(*node)) collect(*subgraph);
    }
    for (const Port& output : graph.outputs) read_by_runs.insert(original(output.value));
  }

  void add_constant(Value value) {
    const Tensor flat = value->constant.value().reshaped({value->size().value()});
    std::vector<Value>& alike = constants_by_hash_[flat.hash()];
    const auto same = std::ranges::find_if(alike, [&](Value other) {
      return other->size() == value->size() && other->constant.value().reshaped(flat.dims()) == flat;
    });
    Tensor::unload_all();
    if (same != alike.end()) {
      copies[value] = *same;
    } else {
      alike.push_back(value);
      constants.push_back(value);
    }
  }

  /// The formula, with each load's tensor named by its place among `inputs`.
  static Expr anonymous(const Node& node) {
    return rewrite(node.formula ? node.formula : Expr(0), [&](const Expr& part) {
      if (part->op != Op::Load) return part;
      const auto place = static_cast<int>(std::ranges::find(node.inputs, part->source) - node.inputs.begin());
      return Expr({.op = Op::Argument, .type = part->type, .operands = part->operands, .id = place + 1});
    });
  }

  void add_node(const Node& node) {
    size_t hash = hash_combine(node.primitive.index(), node.output()->size().value());
    for (const Value input : node.inputs) hash = hash_combine(hash, std::hash<Value>{}(original(input)));
    const auto same_input = [&](Value a, Value b) { return original(a) == original(b) && a->shape == b->shape; };
    const auto same_output = [](Value a, Value b) { return a->type == b->type && a->shape == b->shape; };
    std::vector<const Node*>& alike = nodes_by_hash_[hash];
    const auto same = std::ranges::find_if(alike, [&](const Node* other) {
      return other->primitive == node.primitive && std::ranges::equal(other->inputs, node.inputs, same_input) &&
             std::ranges::equal(other->outputs, node.outputs, same_output) && anonymous(*other) == anonymous(node);
    });
    if (same != alike.end()) {
      for (size_t k = 0; k < node.outputs.size(); ++k) copies[node.outputs[k]] = (*same)->outputs[k];
    } else {
      alike.push_back(&node);
      nodes.push_back(&node);
    }
  }

  std::unordered_map<uint64_t, std::vector<Value>> constants_by_hash_;
  std::unordered_map<size_t, std::vector<const Node*>> nodes_by_hash_;
};

int64_t aligned_bytes(Value value) { return round_up(value->bytes(), kAlignment).value(); }

}  // namespace

WeightLayout lay_out_weights(const Graph& graph) {
  FixedValues found(graph);
  WeightLayout layout{.prepare = found.nodes};

  std::unordered_map<Value, size_t> last_read;
  std::vector<Value> temporaries;
  std::vector<Lifetime> lifetimes;
  Ints computed_by{0};  // The end of what has been computed, before the first step and after each.
  for (size_t time = 0; time < found.nodes.size(); ++time) {
    for (const Value input : found.nodes[time]->inputs) last_read[found.original(input)] = time + 1;
    computed_by.push_back(computed_by.back());
    for (const Value output : found.nodes[time]->outputs) {
      if (found.read_by_runs.contains(output)) {
        layout.offsets[output] = std::exchange(computed_by.back(), computed_by.back() + aligned_bytes(output));
      } else {
        temporaries.push_back(output);
        lifetimes.push_back({output->bytes(), time, time});
      }
    }
  }

  // The file starts as early as it can, given that no constant is overwritten before it has been read for the last
  // time.
  const auto needed_until = [&](Value x) {
    return found.read_by_runs.contains(x) ? found.nodes.size() + 1 : last_read[x];
  };
  std::ranges::stable_sort(found.constants, {}, needed_until);
  int64_t file_bytes = kAlignment;
  for (const Value constant : found.constants) {
    const int64_t computed = computed_by[std::min(needed_until(constant), found.nodes.size())];
    layout.file_offset = std::max(layout.file_offset, computed - file_bytes);
    file_bytes += aligned_bytes(constant);
  }
  require(file_bytes <= INT32_MAX, "the model needs {} MB, more than the 2 GiB that WebAssembly addresses here",
          file_bytes / 1000000);

  layout.file.resize(file_bytes);
  int64_t position = kAlignment;
  for (const Value constant : found.constants) {
    layout.offsets[constant] = layout.file_offset + position;
    const auto place = std::as_writable_bytes(std::span(layout.file)).subspan(position, constant->bytes().value());
    constant->constant.value().copy_bytes(0, place);
    position += aligned_bytes(constant);
  }
  layout.kept_bytes = round_up(std::max(layout.file_offset + file_bytes, computed_by.back()), 64).value();

  for (size_t k = 0; k < temporaries.size(); ++k) {
    lifetimes[k].last = std::max(lifetimes[k].first + 1, last_read[temporaries[k]]) - 1;
  }
  const MemoryPlan plan = plan_memory(lifetimes);
  for (size_t k = 0; k < temporaries.size(); ++k)
    layout.offsets[temporaries[k]] = layout.kept_bytes + plan.offsets[k].value();
  layout.bytes_at_load = layout.kept_bytes + plan.end(0).value();
  for (const auto& [copy, original] : found.copies) layout.offsets[copy] = layout.offsets.at(original);
  return layout;
}

}  // namespace netkiln::wasm
