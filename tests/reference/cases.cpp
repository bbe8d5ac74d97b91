#include "tests/reference/cases.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "graph/eval/compare.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/import/import.hpp"
#include "graph/ir/error.hpp"
#include "graph/passes/passes.hpp"
#include "tests/support/disk.hpp"

namespace netkiln::reference {
namespace {

namespace fs = std::filesystem;

struct StoredTensor {
  Path path;
  Tensor tensor;
};
using Stored = std::map<std::string, StoredTensor>;

struct DataSet {
  std::string name;
  Stored inputs, outputs;
};

std::optional<Path> model_in(const Path& folder) {
  for (const char* name : {"model.onnx", "model.tflite", "model.json"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  return std::nullopt;
}

/// A tensor without a name belongs to the input or output at its position.
Stored read_tensors(const Path& folder, std::string_view kind, const std::vector<ModelFile::Declaration>& ports) {
  Stored tensors;
  for (size_t k = 0;; ++k) {
    const Path path = folder / fmt::format("{}_{}.pb", kind, k);
    if (!fs::exists(path)) return tensors;
    const auto [name, tensor] = read_tensor_file(disk, path);
    tensors[name.empty() ? ports.at(k).name : name] = {path, tensor};
  }
}

std::vector<DataSet> read_data_sets(const Path& folder, const ModelFile& model) {
  std::vector<DataSet> sets;
  while (true) {
    const std::string name = fmt::format("test_data_set_{}", sets.size());
    if (!fs::exists(folder / name)) break;
    sets.push_back({name, read_tensors(folder / name, "input", model.inputs()),
                    read_tensors(folder / name, "output", model.outputs())});
    invariant(!sets.back().outputs.empty(), "a data set has no expected output");
  }
  invariant(!sets.empty(), "the case has no data set");
  return sets;
}

/// The first difference, if there is one. A run that is rejected is one too, since the model was accepted.
std::optional<std::string> first_difference(const Graph& graph, const std::vector<State>& states,
                                            const std::vector<DataSet>& sets, std::optional<double> tolerance) {
  verify(graph);
  // Without --state, only a TFLite file's variables are states, and their sizes are known.
  std::map<std::string, Tensor> unfed{{"", seed_feed(0)}};
  for (const State& state : states) {
    const Port& input = graph.inputs[state.input];
    unfed[input.name] = Tensor(input.value->type, to_ints(state.start));
  }
  for (const DataSet& set : sets) {
    std::vector<Tensor> feeds;
    feeds.reserve(graph.inputs.size());
    for (const Port& input : graph.inputs)
      feeds.push_back(unfed.contains(input.name) ? unfed.at(input.name) : set.inputs.at(input.name).tensor);
    std::map<std::string, Tensor> results;
    try {
      for (const Tensor& result : evaluate(graph, feeds)) results.emplace(graph.outputs[results.size()].name, result);
    } catch (const Error& error) {
      return fmt::format("{} is rejected: {}", set.name, error.what());
    }
    for (const State& state : states)
      unfed[graph.inputs[state.input].name] = results.at(graph.outputs[state.output].name);
    for (const auto& [name, expected] : set.outputs) {
      if (const auto mismatch = compare(results.at(name), expected.tensor, tolerance).mismatch) {
        return fmt::format("{}: '{}' {}", set.name, name, *mismatch);
      }
    }
  }
  return std::nullopt;
}

Outcome run_model(const Path& folder, const Path& model) {
  const auto settings = fs::exists(folder / "data.json") ? nlohmann::json::parse(std::ifstream(folder / "data.json"))
                                                         : nlohmann::json::object();
  std::optional<double> tolerance;
  if (settings.contains("tolerance_of_max")) tolerance = settings["tolerance_of_max"].get<double>();
  ModelFile file(disk, model);
  std::vector<DataSet> sets = read_data_sets(folder, file);

  Outcome outcome{Verdict::Passed, ""};
  Graph graph;
  std::vector<State> states;
  try {
    ImportedModel imported = import_model(std::move(file));
    graph = std::move(imported.graph);
    states = imported.states;
    for (DataSet& set : sets) {
      for (const auto& [name, tensor] : imported.defaults) set.inputs.try_emplace(name, Path(), tensor);
    }
  } catch (const Error&) {
    if (!settings.contains("constants")) throw;
    Bindings bindings;
    for (const std::string name : settings["constants"]) bindings.constants[name] = sets[0].inputs.at(name).path;
    graph = import_model(ModelFile(disk, model), bindings).graph;
    outcome = {Verdict::PassedWithConstants, "with --constant"};
  }
  if (const auto difference = first_difference(graph, states, sets, tolerance)) return {Verdict::Wrong, *difference};
  graph = optimize(std::move(graph));
  if (const auto difference = first_difference(graph, states, sets, tolerance)) {
    return {Verdict::Wrong, "after the passes, " + *difference};
  }
  return outcome;
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  static constexpr std::array kNames{"pass", "pass", "refused", "WRONG", "crashed"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::vector<Path> find_cases(const Path& folder) {
  if (model_in(folder)) return {fs::canonical(folder)};
  std::vector<Path> cases;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory()) std::ranges::copy(find_cases(entry.path()), std::back_inserter(cases));
  }
  std::ranges::sort(cases);
  return cases;
}

Outcome run_case(const Path& folder, bool through_json) {
  const Path scratch = fs::temp_directory_path() / fmt::format("netkiln-reference-{}", getpid());
  Outcome outcome;
  try {
    const Path model = model_in(folder).value_or(folder);
    if (through_json) write_json(model, scratch / "model.json");
    outcome = run_model(folder, through_json ? scratch / "model.json" : model);
  } catch (const Error& error) {
    outcome = {Verdict::Refused, error.what()};
  } catch (const std::exception& error) {
    outcome = {Verdict::Crashed, error.what()};
  }
  if (through_json) fs::remove_all(scratch);
  std::ranges::replace(outcome.detail, '\n', ' ');
  return outcome;
}

}  // namespace netkiln::reference
