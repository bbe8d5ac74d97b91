#include "backends/wasm/program.hpp"

#include <algorithm>

#include "backends/common/shape_program.hpp"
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

class Planner {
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
    const int64_t weights_start = round_up(table_bytes_, 64).value();
    for (const auto& [value, offset] : weights_.offsets) addresses_[value] = weights_start + offset;

    open_stage(Json::array());
    for (const Node* node : weights_.prepare) add_steps(*node);
    const Json prepare = close_stage(weights_start + weights_.bytes_at_load, {}, {{"kind", "return"}});
    const int64_t states_start = weights_start + weights_.kept_bytes;
    for (const auto& [value, offset] : states_.offsets) addresses_[value] = states_start + offset;
    const Json stages = plan_stages(graph_, states_start + states_.bytes);
    require(static_bytes_ < INT32_MAX - (64 << 20),
            "the model needs {} MB, more than the 2 GiB that WebAssembly addresses here", static_bytes_ / 1000000);

    artifact_.plan = {{"registers", shapes_.register_count()},
                      {"weightsAt", weights_start + weights_.file_offset},
                      {"heapBytes", static_bytes_},
                      {"grows", grows_},
                      {"prepare", prepare},
                      {"stages", stages}};
    artifact_.files["weights.bin"] = std::move(weights_.file);
    artifact_.kernel_count = kernels_.kernels().size();
    artifact_.weight_bytes = weights_.kept_bytes;
    artifact_.working_bytes = states_.bytes + blocks_.at(&graph_).memory.ends.back();
    return std::move(artifact_);
  }

 private:
  struct Block {
    Storage storage;
    MemoryPlan memory;
    size_t received;  ///< How many of the inputs are copied in. The others are outer tensors, read where they lie.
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
    blocks_[&graph] = {std::move(storage), std::move(memory), received};
  }

  const Dim& address_of(Value value) const { return addresses_.at(underlying(value)); }

  Json placed(Json port, Value value) {
    port["at"] = shapes_.size(address_of(value));
    return port;
  }

  Json receive(const Values& values) {
    Json ports = Json::array();
    for (const Value value : values) ports.push_back(shapes_.receive(value));
    return ports;
  }

  void open_stage(Json received) {
    stage_ = {{"receive", std::move(received)}, {"table", table_end_}, {"steps", Json::array()}};
  }

  /// Guards come first, and places only after all sizes are bound.
  void open_stage(Json received, const Values& values, std::vector<Guard>& guards) {
    shapes_.add_guards(guards);
    for (size_t k = 0; k < values.size(); ++k) received[k] = placed(received[k], values[k]);
    open_stage(std::move(received));
  }

  Json close_stage(const Dim& heap_end, const Values& sent, Json next) {
    stage_["memory"] = shapes_.size(max(heap_end, std::exchange(reach_, 0)) + kOverreach);
    stage_["send"] = Json::array();
    for (const Value value : sent) stage_["send"].push_back(placed(shapes_.send(value), value));
    stage_["next"] = std::move(next);
    stage_.update(shapes_.finish_stage());
    grows_ = grows_ || !heap_end.is_constant();
    if (heap_end.is_constant()) static_bytes_ = std::max(static_bytes_, heap_end.value() + kOverreach);
    return std::exchange(stage_, {});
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

  void add_steps(const Node& node) {
    cover_empty_sources(node.formula);
    for (const Expr& formula : formulas_in(node.primitive)) cover_empty_sources(formula);
    for (const Launch& launch : launches_.at(&node)) {
      Json step = Json::array({launch.kernel, shapes_.size(launch.tiles), shapes_.size(slices_of(launch, node))});
      for (const auto& argument : launch.arguments) {
        const auto* value = std::get_if<Value>(&argument);
        step.push_back(shapes_.size(value != nullptr ? address_of(*value) : std::get<Dim>(argument)));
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
        .at_load = runs_at_load(node)};
    for (const Launch& launch : launches) step.operations += launch.operations;
    const size_t time = artifact_.steps.size();
    const auto describe_tensor = [&](Value value) {
      value = underlying(value);
      const auto [entry, is_new] = described_.try_emplace(value, artifact_.tensors.size());
      const size_t first = value->producer != nullptr ? time : 0;
      if (is_new)
        artifact_.tensors.push_back(
            {value->type, value->shape, value->fixed, address_of(value), value->bytes(), first, time});
      artifact_.tensors[entry->second].last = time;
      return entry->second;
    };
    std::ranges::transform(node.inputs, std::back_inserter(step.inputs), describe_tensor);
    std::ranges::transform(node.outputs, std::back_inserter(step.outputs), describe_tensor);
    artifact_.steps.push_back(std::move(step));
  }

  /// A subgraph's stages. Its inputs from `first_outer` on are these outer tensors.
  Json plan_nested(const Graph& graph, const Values& outer, const Dim& base) {
    const size_t first_outer = blocks_.at(&graph).received;
    for (size_t k = 0; k < outer.size(); ++k)
      addresses_[graph.inputs[first_outer + k].value] = Dim(address_of(outer[k]));
    const ShapeProgram::Known known = shapes_.known();
    Json stages = plan_stages(graph, base);
    shapes_.forget_all_but(known);
    return stages;
  }

  /// Ends the open stage at a node that needs the runtime's help.
  Json close_stage_at(const Node& node, const Dim& heap_end) {
    if (const auto* check = node.as<Check>())
      return close_stage(heap_end, node.operands, {{"kind", "check"}, {"message", check->message}});
    if (const auto* read = node.as<ReadSizes>()) {
      Json stage = close_stage(heap_end, node.operands, {{"kind", "read"}, {"into", Json::array()}});
      for (const Dim& symbol : read->symbols) stage["next"]["into"].push_back(shapes_.bind(symbol));
      return stage;
    }
    if (const auto* branch = node.as<If>()) {
      Json stage = close_stage(heap_end, {}, {{"kind", "if"}, {"condition", shapes_.size(branch->condition)}});
      const size_t middle = branch->then->inputs.size();
      stage["next"]["whenTrue"] = plan_nested(*branch->then, sublist(node.operands, 0, middle), heap_end);
      stage["next"]["whenFalse"] = plan_nested(*branch->otherwise, sublist(node.operands, middle), heap_end);
      return stage;
    }
    const Loop& loop = *node.as<Loop>();
    Json stage = close_stage(heap_end, sublist(node.operands, 0, loop.carried),
                             {{"kind", "loop"}, {"trips", shapes_.size(loop.trips)}});
    stage["next"]["body"] = plan_nested(*loop.body, sublist(node.operands, loop.carried), heap_end);
    return stage;
  }

  Json plan_stages(const Graph& graph, const Dim& base) {
    const Block& block = blocks_.at(&graph);
    for (const auto& [value, location] : block.storage.locations) {
      addresses_[value] = base + block.memory.offsets[location.buffer] + location.offset;
    }
    const auto values_of = [](const std::vector<Port>& ports) {
      Values values;
      std::ranges::transform(ports, std::back_inserter(values), &Port::value);
      return values;
    };
    const bool is_model = &graph == &graph_;
    const Values received = values_of(sublist(graph.inputs, 0, block.received));
    std::vector<Guard> guards = graph.guards;
    open_stage(is_model ? shapes_.receive_feeds(graph) : receive(received), received, guards);

    Json stages = Json::array();
    size_t epoch = 0;
    for (const auto& node : graph.nodes) {
      if (runs_at_load(*node)) continue;
      add_steps(*node);
      const bool needs_runtime = starts_epoch(*node) || node->as<Check>() != nullptr;
      if (needs_runtime && !(is_model && reads_feed(*node))) {
        stages.push_back(close_stage_at(*node, base + block.memory.end(epoch)));
        open_stage(receive(node->outputs), node->outputs, guards);
      }
      if (starts_epoch(*node)) ++epoch;
    }
    invariant(guards.empty(), "a guard's symbols are never bound");
    stages.push_back(close_stage(base + block.memory.end(epoch), values_of(graph.outputs), {{"kind", "return"}}));
    return stages;
  }

  const Graph& graph_;
  KernelWriter& kernels_;
  bool profile_;
  WeightLayout weights_;
  StateLayout states_;
  std::unordered_map<const Graph*, Block> blocks_;
  std::unordered_map<const Node*, std::vector<Launch>> launches_;
  std::unordered_map<Value, Dim> addresses_;
  std::unordered_map<Value, size_t> described_;
  ShapeProgram shapes_;
  Json stage_;
  Dim reach_;  ///< How far the open stage may read.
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
