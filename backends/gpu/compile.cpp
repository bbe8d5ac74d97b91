// Writes the plan and the files for a lowered graph. See GpuPlan in runtime-js/src/gpu/plan.ts.

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "backends/common/operation_count.hpp"
#include "backends/common/shape_program.hpp"
#include "backends/common/storage.hpp"
#include "backends/gpu/homes.hpp"
#include "backends/gpu/launch.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/gpu/wide_integers.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::gpu {
namespace {

constexpr size_t kIdBytes = 4;

/// A shader without its comments, indentation and empty lines.
std::string stripped(std::string_view source) {
  std::string text;
  for (const auto part : std::views::split(source, '\n')) {
    std::string_view line(part.begin(), part.end());
    line = line.substr(0, line.find("//"));
    const size_t start = line.find_first_not_of(' ');
    if (start != std::string_view::npos) (text += line.substr(start)) += '\n';
  }
  return text;
}

class PlanWriter {
 public:
  PlanWriter(const Graph& graph, const BackendOptions& options, const Target& target)
      : graph_(graph), options_(options), target_(target), homes_(assign_homes(graph, target)) {
    for (const Dim& bytes : homes_.bytes) offsets_.push_back(offsets_.back() + bytes);
  }

  Artifact write() && {
    Json inputs = sizes_.receive_feeds(graph_);
    std::vector<Guard> guards = graph_.guards;
    sizes_.add_guards(guards);
    invariant(guards.empty(), "a guard needs a size that a GPU can't bind");

    for (const auto& node : graph_.nodes) {
      steps_before_.push_back(artifact_.steps.size());
      add_node(*node);
    }
    steps_before_.push_back(artifact_.steps.size());
    Json outputs = Json::array();
    for (const Port& output : graph_.outputs) {
      outputs.push_back(sizes_.send(output.value));
      outputs.back()["tensor"] = tensor(output.value, true);
    }
    for (size_t k = 0; k < graph_.inputs.size(); ++k) {
      const auto found = positions_.find(graph_.inputs[k].value);
      if (found != positions_.end()) inputs[k]["tensor"] = found->second;
    }
    Json tensors = describe_tensors();
    flush_sizes();

    Json plan = std::move(size_code_);
    plan.update({{"registers", sizes_.register_count()},
                 {"tensors", std::move(tensors)},
                 {"inputs", std::move(inputs)},
                 {"outputs", std::move(outputs)},
                 {"checks", std::move(checks_)},
                 {"prepare", std::move(prepare_)},
                 {"steps", std::move(steps_)}});
    if (options_.profile) plan["profile"] = true;
    add_files(std::move(plan));
    return std::move(artifact_);
  }

 private:
  void add_node(const Node& node) {
    if (const auto* check = node.as<Check>()) checks_.push_back({tensor(node.operands[0], true), check->message});
    if (node.outputs.empty() || node.as<Reshape>() != nullptr) return;
    Json& steps = node.output()->fixed ? prepare_ : steps_;
    if (node.as<Recurrent>() == nullptr) {
      return steps.push_back(step(launch_of(node, target_), node, operation_count(node)));
    }
    const Recurrence loop = recurrence_of(node, target_);
    steps.push_back(step(loop.start, node, 0));
    Json repeat{{"times", sizes_.size(loop.times)}};
    flush_sizes();
    ShapeProgram::Known outside = sizes_.known();
    repeat["counter"] = sizes_.bind(loop.time);
    for (const Launch& launch : loop.body) {
      repeat["steps"].push_back(step(launch, node, &launch == loop.body.data() ? operation_count(node) : 0));
    }
    repeat.update(sizes_.finish_stage());
    sizes_.forget_all_but(std::move(outside));
    steps.push_back(std::move(repeat));
  }

  /// Moves the code so far into the part that runs whenever shapes change.
  void flush_sizes() {
    const Json stage = sizes_.finish_stage();
    for (const auto& [key, lines] : stage.items())
      size_code_[key].insert(size_code_[key].end(), lines.begin(), lines.end());
  }

  Json step(const Launch& launch, const Node& node, const Dim& operations) {
    UniformInjector uniforms(target_);
    const size_t program = add_program(launch, target_, uniforms, programs_);
    PlannedStep planned{.kernel = programs_.kernels()[program].name,
                        .origins = node.origins,
                        .operations = operations,
                        .at_load = node.output()->fixed};
    for (const Value value : uniforms.reads()) planned.inputs.push_back(tensor(value, !planned.at_load));
    for (const Value value : uniforms.writes()) planned.outputs.push_back(tensor(value, !planned.at_load));
    for (const size_t position : planned.inputs) names_.try_emplace(position, "a constant of " + origin_of(node));

    Json json{{"program", program},
              {"reads", planned.inputs},
              {"writes", planned.outputs},
              {"words", sizes_.sizes(uniforms.words())},
              {"count", sizes_.size(size_named(launch.call, "count"))}};
    if (launch.call.kernel == "map" && size_named(launch.call, "first") != 0) {
      json["first"] = sizes_.size(size_named(launch.call, "first"));
    }
    if (options_.profile) json["label"] = {{"kernel", planned.kernel}, {"nodes", planned.origins}};
    artifact_.steps.push_back(std::move(planned));
    return json;
  }

  /// The position in the plan of the tensor that holds a value.
  size_t tensor(Value value, bool is_needed_by_runs) {
    const auto [entry, is_new] = positions_.try_emplace(underlying(value), tensors_.size());
    if (is_new) tensors_.push_back({entry->first});
    tensors_[entry->second].is_needed_by_runs |= is_needed_by_runs;
    return entry->second;
  }

  Json describe_tensors() {
    for (const auto* ports : {&graph_.outputs, &graph_.inputs}) {
      for (const Port& port : *ports) {
        const auto found = positions_.find(underlying(port.value));
        if (found != positions_.end()) names_[found->second] = fmt::format("'{}'", port.name);
      }
    }
    Json list = Json::array();
    for (const auto& [value, is_needed_by_runs] : tensors_) {
      const auto name = names_.find(list.size());
      const bool is_port = name != names_.end() && name->second.starts_with('\'');
      const auto& [home, first, last] = homes_.stays.at(value);
      Json json{{"name", value->producer != nullptr && !is_port ? "the result of " + origin_of(*value->producer)
                                                                : names_[list.size()]},
                {"type", name_of(value->type)},
                {"dims", sizes_.sizes(value->shape)},
                {"home", home}};
      if (is_layered(value, target_)) json["layered"] = true;
      if (value->fixed) json["fixed"] = is_needed_by_runs ? "kept" : "spent";
      if (value->constant) json["at"] = add_weights(*value->constant, json["name"]);
      if (value->fixed && is_needed_by_runs) artifact_.weight_bytes += stored_bytes(value);
      artifact_.tensors.push_back({value->type, value->shape, value->fixed, offsets_[home], stored_bytes(value),
                                   steps_before_[first], steps_before_[last]});
      list.push_back(std::move(json));
    }
    artifact_.working_bytes = offsets_[homes_.shared_count];
    return list;
  }

  /// In their own type and without padding: the runtime lays them out as it does feeds.
  size_t add_weights(const Tensor& tensor, const std::string& name) {
    require(fits_32_bits(tensor), "{} doesn't fit the 32 bits in which a GPU holds 64-bit integers", name);
    const size_t at = round_up(weights_.size(), bytes_of(tensor.type())).value();
    weights_.resize(at);
    weights_.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    return at;
  }

  void add_files(Json plan) {
    std::string code(kIdBytes, '\0');
    for (const auto& [name, source] : programs_.kernels()) {
      (code += stripped(source)) += '\0';
      artifact_.sources[fmt::format("{}/{}{}", target_.name, name, target_.extension)] = source;
    }
    const std::string plan_text = plan.dump(-1, ' ', false, Json::error_handler_t::replace);
    const auto id = static_cast<uint32_t>(content_hash(weights_, content_hash(code, content_hash(plan_text))));
    static_assert(std::endian::native == std::endian::little);
    for (std::string* file : {&code, &weights_})
      file->replace(0, kIdBytes, reinterpret_cast<const char*>(&id), kIdBytes);
    plan["id"] = id;
    artifact_.plan = std::move(plan);
    artifact_.files[target_.name + "-shaders.bin"] = std::move(code);
    artifact_.files[target_.name + "-weights.bin"] = std::move(weights_);
    artifact_.kernel_count = programs_.kernels().size();
  }

  struct UsedTensor {
    Value value;
    bool is_needed_by_runs = false;
  };

  const Graph& graph_;
  const BackendOptions& options_;
  const Target& target_;
  Homes homes_;
  Shape offsets_{0};  ///< For the report, which shows the homes end to end.
  ShapeProgram sizes_;
  KernelNameInjector programs_;
  std::vector<UsedTensor> tensors_;
  std::unordered_map<Value, size_t> positions_;
  std::unordered_map<size_t, std::string> names_;
  std::vector<size_t> steps_before_;  ///< For each node.
  Json size_code_{{"code", Json::array()}, {"guards", Json::array()}};
  Json prepare_ = Json::array();
  Json steps_ = Json::array();
  Json checks_ = Json::array();
  std::string weights_ = std::string(kIdBytes, '\0');
  Artifact artifact_;
};

}  // namespace

Artifact compile(Graph graph, const BackendOptions& options, const Target& target) {
  const std::vector<std::string> reasons = lacks(graph);
  constexpr size_t kMostReasons = 8;
  require(reasons.empty(), "the {} back end can't run this model, but wasm can:\n  {}{}", target.name,
          fmt::join(sublist(reasons, 0, kMostReasons), "\n  "),
          reasons.size() > kMostReasons ? "\n  and more, which --inspect lists" : "");
  options.progress(fmt::format("Writing {} shaders", target.name));
  graph = lower(graph, target);
  return PlanWriter(graph, options, target).write();
}

}  // namespace netkiln::gpu
