#include "backends/wasm/program.hpp"

#include <algorithm>

#include "backends/common/stage_planner.hpp"
#include "backends/common/storage.hpp"
#include "backends/wasm/state_layout.hpp"
#include "backends/wasm/weights.hpp"
#include "graph/build/indexing.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::wasm {
namespace {

/// Kernels load whole vectors and panels, which may reach this far past the last tensor.
constexpr int64_t kOverreach = 256;
/// Before its arguments, a step has its length, kernel, tiles and slices.
constexpr int64_t kHeaderWords = 4;

/// How many pieces a step is worth cutting into for threads: each a few microseconds at least.
Dim slices_of(const Launch& launch, const Node& node) {
  constexpr int64_t kOperationsPerSlice = 1 << 18;
  constexpr int64_t kOperationsPerStore = 12;  // A result's way through memory takes as long as that many.
  return min(floor_div(launch.operations + node.output()->size() * kOperationsPerStore, kOperationsPerSlice), 256);
}

class Planner : StagePlanner {
 public:
  Planner(const Graph& graph, KernelWriter& kernels, const BackendOptions& options)
      : graph_(graph),
        kernels_(kernels),
        profile_(options.profile),
        weights_(lay_out_weights(graph)),
        states_(lay_out_states(graph, options.states)) {}

  Artifact plan() && {
    // Kernels come first: the tables of their arguments decide where everything else starts.
    for (const Node* node : weights_.prepare) write_kernels(*node, {});
    write_kernels(graph_, graph_.inputs.size());
    weights_start_ = round_up(table_bytes_, 64).value();
    for (const auto& [value, offset] : weights_.offsets) addresses_[value] = weights_start_ + offset;
    for (const auto& [value, offset] : states_.offsets)
      addresses_[value] = weights_start_ + weights_.kept_bytes + offset;
    const Json prepare = plan_load(weights_.prepare);
    const Json stages = plan_model(graph_);
    require(static_bytes_ < INT32_MAX - (64 << 20),
            "the model needs {} MB, more than the 2 GiB that WebAssembly addresses here", static_bytes_ / 1000000);

    artifact_.plan = {{"registers", shapes().register_count()},
                      {"weightsAt", weights_start_ + weights_.file_offset},
                      {"heapBytes", static_bytes_},
                      {"grows", grows_},
                      {"prepare", prepare},
                      {"stages", stages}};
    artifact_.files["weights.bin"] = std::move(weights_.file);
    artifact_.kernel_count = kernels_.kernels().size();
    artifact_.weight_bytes = weights_.kept_bytes;
    artifact_.working_bytes = highest_end_ - weights_start_ - weights_.kept_bytes;
    artifact_.scopes = scopes();
    return std::move(artifact_);
  }

 private:
  struct Block {
    Storage storage;
    MemoryPlan memory;
    Dim base;  ///< Where its memory starts.
  };

  void write_kernels(const Node& node, const Storage& storage) {
    const auto location = [&](Value value) {
      const auto found = storage.locations.find(value);
      return found != storage.locations.end() ? std::optional(found->second) : std::nullopt;
    };
    std::vector<Launch>& launches = launches_[&node];
    if (const auto* concat = node.as<Concat>()) {
      const auto whole = location(node.output());
      Dim start = 0;
      for (const Value part : node.operands) {
        const auto own = location(part);
        const bool made_in_place = whole ? own && own->buffer == whole->buffer && own->offset == whole->offset + start
                                         : start == 0 && states_.offsets.contains(node.output());
        if (!made_in_place) launches.push_back(kernels_.write_concat_part(node, part, start));
        start += product(part->shape, concat->axis) * bytes_of(part->type);
      }
    } else if (node.as<Map>() != nullptr || node.as<Call>() != nullptr) {
      const auto own = location(node.output());
      launches.push_back(kernels_.write(node, own ? own->pitch : std::nullopt));
    }
    for (const Launch& launch : launches) table_bytes_ += 4 * (kHeaderWords + std::ssize(launch.arguments));
  }

  /// The first `received` inputs are copied in. The others are outer tensors.
  void write_kernels(const Graph& graph, size_t received) {
    const std::vector<Port> outer = sublist(graph.inputs, received);
    const auto is_planned = [&](Value value) {
      return !value->fixed && !states_.offsets.contains(value) &&
             (value->producer != nullptr || std::ranges::count(outer, value, &Port::value) == 0);
    };
    Storage storage = share_storage(
        graph, {.in_place = true, .inside_concat = true, .takes_pitch = KernelWriter::takes_pitch}, is_planned);
    for (const auto& node : graph.nodes) {
      if (runs_at_load(*node)) continue;
      write_kernels(*node, storage);
      const auto* loop = node->as<Loop>();
      for (const Graph* subgraph : subgraphs_of(*node))
        write_kernels(*subgraph, loop != nullptr ? 1 + loop->carried : 0);
    }
    MemoryPlan memory = plan_memory(storage.buffers);
    blocks_[&graph] = {std::move(storage), std::move(memory)};
  }

  /// The tensor behind any Reshapes, and behind the inputs through which subgraphs read outer ones.
  Value original(Value value) const {
    const auto outer = originals_.find(underlying(value));
    return outer != originals_.end() ? outer->second : underlying(value);
  }

  const Dim& address_of(Value value) const { return addresses_.at(original(value)); }

  Dim heap_end(const Span& span) const {
    if (span.graph == nullptr) return weights_start_ + weights_.bytes_at_load;
    const Block& block = blocks_.at(span.graph);
    return block.base + block.memory.end(span.epoch);
  }

  void enter(const Graph& graph, const Values& captured, const Span& around) override {
    Block& block = blocks_.at(&graph);
    block.base = around.graph != nullptr ? heap_end(around) : weights_start_ + weights_.kept_bytes + states_.bytes;
    highest_end_ = max(highest_end_, block.base + block.memory.ends.back());
    for (const auto& [value, location] : block.storage.locations) {
      addresses_[value] = block.base + block.memory.offsets[location.buffer] + location.offset;
    }
    const size_t first = graph.inputs.size() - captured.size();
    for (size_t k = 0; k < captured.size(); ++k) {
      const Value outer = original(captured[k]);
      originals_[graph.inputs[first + k].value] = outer;
    }
  }

  void locate(Json& port, Value value) override { port["at"] = shapes().size(address_of(value)); }

  Json finish_stage(const Span& span) override {
    const Dim end = heap_end(span);
    grows_ = grows_ || !end.is_constant();
    if (end.is_constant()) static_bytes_ = std::max(static_bytes_, end.value() + kOverreach);
    stage_["memory"] = shapes().size(max(end, std::exchange(reach_, 0)) + kOverreach);
    return std::exchange(stage_, {{"table", table_end_}, {"steps", Json::array()}});
  }

  /// An empty tensor takes no memory, but a load from it must not leave the heap.
  void cover_empty_sources(const Expr& formula) {
    for (const Expr& element : loads_of(formula)) {
      if (!may_read_nothing(element)) continue;
      Dim bytes = bytes_of(element->type);
      for (const Dim& size : element->source->shape) bytes *= max(size, 1);
      reach_ = max(reach_, address_of(element->source) + bytes);
    }
  }

  void add_steps(const Node& node) override {
    cover_empty_sources(node.formula);
    for (const Expr& formula : formulas_in(node.primitive)) cover_empty_sources(formula);
    for (const Launch& launch : launches_.at(&node)) {
      Json step = Json::array({launch.kernel, shapes().size(launch.tiles), shapes().size(slices_of(launch, node))});
      for (const auto& argument : launch.arguments) {
        const auto* value = std::get_if<Value>(&argument);
        step.push_back(shapes().size(value != nullptr ? address_of(*value) : std::get<Dim>(argument)));
      }
      table_end_ += 4 * (1 + std::ssize(step));
      stage_["steps"].push_back(std::move(step));
      if (profile_)
        stage_["labels"].push_back({{"kernel", kernels_.kernels()[launch.kernel].name}, {"nodes", node.origins}});
    }
    if (node.as<Reshape>() == nullptr) describe(node);
  }

  /// For model.json and the report.
  void describe(const Node& node) {
    const std::vector<Launch>& launches = launches_.at(&node);
    PlannedStep step{
        .kernel = launches.empty() ? std::string(name_of(node.primitive)) : kernels_.kernels()[launches[0].kernel].name,
        .origins = node.origins,
        .at_load = runs_at_load(node),
        .scope = scope()};
    for (const Launch& launch : launches) step.operations += launch.operations;
    const size_t time = artifact_.steps.size();
    const auto describe_tensor = [&](Value value) {
      value = original(value);
      const auto [entry, is_new] = described_.try_emplace(value, artifact_.tensors.size());
      if (is_new) {
        const std::string source = source_of(value, graph_);
        artifact_.tensors.push_back({value->type, value->shape, value->fixed, address_of(value), value->bytes(),
                                     value->constant || source == "input" ? 0 : time, time, source});
      }
      artifact_.tensors[entry->second].last = time;
      return entry->second;
    };
    std::ranges::transform(node.inputs, std::back_inserter(step.inputs), describe_tensor);
    std::ranges::transform(node.outputs, std::back_inserter(step.outputs), describe_tensor);
    artifact_.steps.push_back(std::move(step));
  }

  const Graph& graph_;
  KernelWriter& kernels_;
  bool profile_;
  WeightLayout weights_;
  StateLayout states_;
  std::unordered_map<const Graph*, Block> blocks_;
  std::unordered_map<const Node*, std::vector<Launch>> launches_;
  std::unordered_map<Value, Dim> addresses_;
  std::unordered_map<Value, Value> originals_;
  std::unordered_map<Value, size_t> described_;
  Json stage_{{"table", 0}, {"steps", Json::array()}};
  Dim reach_;  ///< How far the open stage may read.
  Dim highest_end_;
  int64_t weights_start_ = 0;
  int64_t table_bytes_ = 0;
  int64_t table_end_ = 0;
  int64_t static_bytes_ = 0;
  bool grows_ = false;
  Artifact artifact_;
};

}  // namespace

Artifact plan_program(const Graph& graph, KernelWriter& kernels, const BackendOptions& options) {
  return Planner(graph, kernels, options).plan();
}

}  // namespace netkiln::wasm
