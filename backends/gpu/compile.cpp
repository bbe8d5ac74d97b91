// Writes the plan and the files for a lowered graph. See GpuPlan in runtime-js/src/gpu/plan.ts.

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "backends/common/operation_count.hpp"
#include "backends/common/stage_planner.hpp"
#include "backends/common/storage.hpp"
#include "backends/gpu/infinities.hpp"
#include "backends/gpu/launch.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/gpu/portable_math.hpp"
#include "backends/gpu/tensor_table.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::gpu {
namespace {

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

class PlanWriter : StagePlanner {
 public:
  PlanWriter(const Graph& graph, const BackendOptions& options, const Target& target)
      : graph_(graph),
        options_(options),
        target_(target),
        infinities_(graph),
        numbers_(graph, {.as_written = portable}),
        tensors_(graph, target, shapes()) {}

  Artifact write() && {
    Json plan;
    for (const State& state : options_.states) {
      tensors_.keep(graph_.inputs[state.input].value);
      plan["states"].push_back({{"input", state.input}, {"output", state.output}});
    }
    plan["prepare"] = plan_load(nodes_at_load(graph_));
    plan["stages"] = plan_model(graph_);
    artifact_.scopes = scopes();
    plan["registers"] = shapes().register_count();
    if (options_.profile) plan["profile"] = true;
    std::string weights(kIdBytes, '\0');
    plan["tensors"] = std::move(tensors_).finish(weights, artifact_);
    add_files(std::move(plan), std::move(weights));
    return std::move(artifact_);
  }

 private:
  static constexpr size_t kIdBytes = 4;

  void enter(const Graph& graph, const Values& captured, const Span& /*around*/) override {
    tensors_.enter(graph, captured);
  }

  void locate(Json& port, Value value) override {
    if (tensors_.is_needed(value)) port["tensor"] = tensors_.position_of(value, {artifact_.steps.size(), true});
  }

  Json finish_stage(const Span& /*span*/) override {
    return {{"makes", tensors_.take_new()}, {"steps", std::exchange(steps_, Json::array())}};
  }

  void add_steps(const Node& node) override {
    if (node.as<Map>() == nullptr && node.as<Call>() == nullptr && node.as<Recurrent>() == nullptr) return;
    const auto [launches, repetition] = work_of(node, target_);
    // Only one of a node's launches is said to do its operations.
    Dim operations = operation_count(node);
    for (const Launch& launch : launches) {
      steps_.push_back(step(launch, node, repetition ? 0 : std::exchange(operations, 0)));
    }
    if (!repetition) return;
    for (const Value value : joined({node.inputs, node.outputs})) tensors_.position_of(value, use_by(node));
    Json repeat{{"times", shapes().size(repetition->times)}};
    Json earlier_code = shapes().finish_stage();
    ShapeProgram::Known outside = shapes().known();
    repeat["counter"] = shapes().bind(repetition->time);
    for (const Launch& launch : repetition->body)
      repeat["steps"].push_back(step(launch, node, std::exchange(operations, 0)));
    repeat.update(shapes().finish_stage());
    shapes().forget_all_but(std::move(outside));
    shapes().resume_stage(std::move(earlier_code));
    steps_.push_back(std::move(repeat));
  }

  TensorTable::Use use_by(const Node& node) const { return {artifact_.steps.size(), !runs_at_load(node), &node}; }

  Json step(Launch launch, const Node& node, const Dim& operations) {
    if (launch.formula) launch.formula = infinities_.guarded(launch.formula, node);
    for (auto& [name, formula] : launch.call.formulas) formula = infinities_.guarded(formula, node);
    UniformInjector uniforms(target_, numbers_.of(node));
    const size_t program = add_program(launch, target_, uniforms, programs_);
    PlannedStep planned{.kernel = programs_.kernels()[program].name,
                        .origins = node.origins,
                        .operations = operations,
                        .at_load = runs_at_load(node),
                        .scope = scope()};
    for (const Value value : uniforms.reads()) planned.inputs.push_back(tensors_.position_of(value, use_by(node)));
    for (const Value value : uniforms.writes()) planned.outputs.push_back(tensors_.position_of(value, use_by(node)));

    Json json{{"program", program},
              {"reads", planned.inputs},
              {"writes", planned.outputs},
              {"words", shapes().sizes(uniforms.words())},
              {"count", shapes().size(size_named(launch.call, "count"))}};
    if (launch.call.kernel == "map" && size_named(launch.call, "first") != 0) {
      json["first"] = shapes().size(size_named(launch.call, "first"));
    }
    if (options_.profile) json["label"] = {{"kernel", planned.kernel}, {"nodes", planned.origins}};
    artifact_.steps.push_back(std::move(planned));
    return json;
  }

  void add_files(Json plan, std::string weights) {
    std::string code(kIdBytes, '\0');
    for (const auto& [name, source] : programs_.kernels()) {
      (code += stripped(source)) += '\0';
      artifact_.sources[fmt::format("{}/{}{}", target_.name, name, target_.extension)] = source;
    }
    const std::string plan_text = plan.dump(-1, ' ', false, Json::error_handler_t::replace);
    const auto id = static_cast<uint32_t>(content_hash(weights, content_hash(code, content_hash(plan_text))));
    static_assert(std::endian::native == std::endian::little);
    for (std::string* file : {&code, &weights})
      file->replace(0, kIdBytes, reinterpret_cast<const char*>(&id), kIdBytes);
    plan["id"] = id;
    artifact_.plan = std::move(plan);
    artifact_.files[target_.name + "-shaders.bin"] = std::move(code);
    artifact_.files[target_.name + "-weights.bin"] = std::move(weights);
    artifact_.kernel_count = programs_.kernels().size();
  }

  const Graph& graph_;
  const BackendOptions& options_;
  const Target& target_;
  Infinities infinities_;
  VaryingNumbers numbers_;
  TensorTable tensors_;
  KernelNameInjector programs_;
  Json steps_ = Json::array();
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
  graph = lower(graph, options.states, target);
  return PlanWriter(graph, options, target).write();
}

}  // namespace netkiln::gpu
