#include "graph/import/import.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "graph/import/bindings.hpp"
#include "graph/import/content.hpp"
#include "graph/import/default_inputs.hpp"
#include "graph/import/errors.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/ops/random.hpp"
#include "graph/import/states.hpp"
#include "graph/import/unsupported.hpp"

namespace netkiln::importer {
namespace {

bool has_half_weights(const SourceModel& model) {
  int64_t surplus = 0;
  const auto count = [&](const Tensor* tensor) {
    if (tensor == nullptr || !is_float(tensor->type())) return;
    surplus += tensor->type() == DType::Float16 ? tensor->size() : -tensor->size();
  };
  for_each_graph(model.graph, [&](const SourceGraph& graph) {
    for (const SourceConstant& constant : graph.constants) count(std::get_if<Tensor>(&constant.content));
    for (const SourceNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) count(std::get_if<Tensor>(&attribute));
    }
  });
  return surplus > 0;
}

void add_output(Builder& b, const SourcePort& port, const Item& item, std::map<std::string, Labels>& labels) {
  const std::string& name = port.public_name();
  if (item.texts != nullptr || item.keys != nullptr) {
    labels[name] = item.texts != nullptr ? Labels{*item.texts, true} : Labels{*item.keys};
    return b.output(name, item.declared_type(), item.tensor());
  }
  if (port.unsupported) refuse("{} is not supported", port.unsupported->what);
  const DType type = port.type.value_or(item.declared_type());
  require(computed_as(type) == item.tensor()->type, "the file declares it as {}, but it is {}", type,
          item.declared_type());
  b.output(name, type, item.tensor());
}

std::map<std::string, Levels> levels_of(const std::vector<SourcePort>& ports) {
  std::map<std::string, Levels> found;
  for (const SourcePort& port : ports) {
    if (port.levels) found[port.public_name()] = *port.levels;
  }
  return found;
}

bool has_random_operators(const SourceModel& model) {
  return std::ranges::any_of(nodes_by_operator(model),
                             [](const auto& entry) { return operator_table().all().at(entry.first).is_random; });
}

ImportedModel build_graph(const SourceModel& model, const std::vector<BoundInput>& inputs,
                          NamedSizes* sizes = nullptr) {
  std::map<std::string, Labels> labels;
  const auto body = [&](Scope& scope) {
    Builder& b = scope.b();
    Items items;
    for (const BoundInput& input : inputs) {
      const Value value = within(fmt::format("input '{}'", input.name), [&] {
        return input.constant ? b.constant(*input.constant) : b.input(input.name, input.type, input.shape);
      });
      items.push_back({.value = value, .half = input.type == DType::Float16, .is_state = input.is_state});
    }
    if (has_random_operators(model)) scope.set_seed(b.input("", DType::Int32, {kSeedWords}));
    const Items results = scope.lower(model.graph, items);
    std::set<std::string> names;  // Results are handed out by name, so one that is listed twice is given once.
    for (size_t k = 0; k < results.size(); ++k) {
      const SourcePort& port = model.graph.outputs[k];
      if (!names.insert(port.public_name()).second) continue;
      within(fmt::format("output '{}'", port.public_name()), [&] { add_output(b, port, results[k], labels); });
    }
  };
  Scope::Built built = Scope::build_model(model.opset, body, sizes);
  return {.graph = std::move(built.graph), .labels = labels, .warnings = built.warnings};
}

/// The graph with different symbols for sizes that share only their name. If the trial ends early, none differ.
ImportedModel build_with_sizes_apart(const SourceModel& model, const std::vector<BoundInput>& inputs) {
  std::vector<BoundInput> apart = inputs;
  NamedSizes sizes{.everywhere = Namesakes(apart)};
  if (model.names_are_sizes || !sizes.everywhere.any_apart()) return build_graph(model, inputs);
  try {
    build_graph(model, apart, &sizes);
  } catch (const Error&) {
    return build_graph(model, inputs);
  }
  sizes.is_trial = false;
  for (BoundInput& input : apart) {
    for (Dim& size : input.shape) size = sizes.everywhere.merged(size);
  }
  return build_graph(model, apart, &sizes);
}

ImportedModel import_bound(const SourceModel& model, Bindings bindings, const FileReader* files) {
  bindings.states.insert(model.states.begin(), model.states.end());
  std::vector<BoundInput> inputs = bind_inputs(model.graph.inputs, bindings, files);
  const auto states = match_states(model.graph, bindings);
  for (BoundInput& input : inputs) input.is_state = states.contains(input.name);
  ImportedModel imported = build_with_sizes_apart(model, inputs);
  imported.has_half_weights = has_half_weights(model);
  imported.is_seeded = has_random_operators(model);
  imported.states = states_of(imported.graph, states);
  imported.last_outputs = last_outputs(imported.graph, imported.states, bindings);
  for (const BoundInput& input : inputs) {
    if (input.constant) imported.bound_inputs.push_back({input.name, *input.constant});
  }
  return imported;
}

}  // namespace

ImportedModel import_source(const SourceModel& model, const Bindings& bindings, const FileReader* files,
                            const Path& path) {
  require_supported_operators(model, path);
  require(!model.graph.outputs.empty(), "the model has no outputs");
  ImportedModel imported = import_with_defaults(
      model, bindings, [&](const SourceModel& version) { return import_bound(version, bindings, files); });
  imported.input_levels = levels_of(model.graph.inputs);
  imported.output_levels = levels_of(model.graph.outputs);
  if (model.opset > limits::kNewestOpset) {
    imported.warnings.push_back(
        fmt::format("opset {} is newer than netkiln knows, so the operators are read as those of opset {}. Check the "
                    "results with --verify DIR",
                    model.opset, limits::kNewestOpset));
  }
  return imported;
}

}  // namespace netkiln::importer
