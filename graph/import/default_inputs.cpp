#include "graph/import/default_inputs.hpp"

#include "graph/build/stored_weights.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

using Ports = std::vector<SourcePort>;

/// The positions of an operator's inputs that hold weights, if they are constants.
Axes weight_inputs(std::string_view op) {
  op.remove_prefix(op.rfind('.') + 1);
  if (op == "QLinearConv" || op == "QLinearMatMul" || op == "QGemm") return {0, 3};
  if (op == "LSTM" || op == "GRU" || op == "RNN" || op == "DynamicQuantizeLSTM") return {1, 2};
  if (op == "Attention" || op == "QAttention" || op.find("Conv") != std::string_view::npos) return {1};
  const bool multiplies = op.find("MatMul") != std::string_view::npos || op.find("Gemm") != std::string_view::npos ||
                          op == "Einsum" || op == "Linear";
  return multiplies ? Axes{0, 1} : Axes{};
}

bool lists_weights(const SourceGraph& model) {
  // For each tensor that is the same in every run: whether a listed constant is behind it.
  std::unordered_map<std::string, bool> fixed;
  for (const SourcePort& input : model.default_inputs) fixed[input.name] = true;
  std::unordered_set<std::string> large;
  bool found = false;
  for_each_graph(model, [&](const SourceGraph& graph) {
    for (const SourceConstant& constant : graph.constants) {
      fixed.emplace(constant.name, false);
      const auto* tensor = std::get_if<Tensor>(&constant.content);
      if (tensor != nullptr && tensor->size() >= kLargeWeights) large.insert(constant.name);
    }
    const auto is_fixed = [&](const std::string& name) { return fixed.contains(name); };
    const auto is_listed = [&](const std::string& name) { return is_fixed(name) && fixed.at(name); };
    for (const SourceNode& node : graph.nodes) {
      for (const size_t k : weight_inputs(node.op)) found |= k < node.inputs.size() && is_listed(node.inputs[k]);
      // An embedding is a product too.
      found |=
          node.op == "Gather" && !node.inputs.empty() && is_listed(node.inputs[0]) && large.contains(node.inputs[0]);
      const Names read = node.reads();
      if (!std::ranges::all_of(read, is_fixed)) continue;
      for (const std::string& output : node.outputs)
        fixed[output] = !output.empty() && std::ranges::any_of(read, is_listed);
    }
  });
  return found;
}

const Tensor* value_of(const SourceGraph& graph, const std::string& name) {
  return std::get_if<Tensor>(&std::ranges::find(graph.constants, name, &SourceConstant::name)->content);
}

SourceModel with_inputs(SourceModel model, const Ports& inputs) {
  for (const SourcePort& input : inputs) {
    model.graph.inputs.push_back(input);
    std::erase_if(model.graph.constants, [&](const SourceConstant& constant) { return constant.name == input.name; });
  }
  return model;
}

/// How many sizes and conditions come from data.
size_t sizes_read(const Graph& graph) {
  size_t count = 0;
  for (const auto& node : graph.nodes) {
    if (const auto* read = node->as<ReadSizes>()) count += read->symbols.size();
    for (const Graph* subgraph : subgraphs_of(*node)) count += sizes_read(*subgraph);
  }
  return count;
}

}  // namespace

Ports default_candidates(const SourceGraph& graph) {
  Ports candidates;
  if (graph.default_inputs.empty() || lists_weights(graph)) return candidates;
  std::unordered_set<std::string> seen;
  for (const SourcePort& input : graph.default_inputs) {
    const Tensor* value = value_of(graph, input.name);
    if (value == nullptr || !seen.insert(input.name).second) continue;
    const auto allows = [](const Dim& declared, int64_t size) { return !declared.is_constant() || declared == size; };
    const bool fits = input.shape && std::ranges::equal(*input.shape, value->dims(), allows);
    candidates.push_back({input.name, value->type(), fits ? *input.shape : to_shape(value->dims())});
  }
  return candidates;
}

ImportedModel import_with_defaults(const SourceModel& model, const Bindings& bindings,
                                   const std::function<ImportedModel(const SourceModel&)>& import_as_is) {
  Ports fed;
  Ports undecided;
  for (const SourcePort& input : default_candidates(model.graph)) {
    const bool is_named = bindings.constants.contains(input.name) || bindings.shapes.contains(input.name) ||
                          bindings.states.contains(input.name);
    (is_named ? fed : undecided).push_back(input);
  }
  ImportedModel best = fed.empty() ? import_as_is(model) : import_as_is(with_inputs(model, fed));
  // An input decides a shape if the import fails with it, or reads more sizes. Most don't, so they are tried in groups.
  constexpr int kMostTrials = 256;
  std::vector<Ports> groups{undecided};
  for (int trial = 0; trial < kMostTrials && !groups.empty() && !groups.back().empty(); ++trial) {
    const Ports group = std::move(groups.back());
    groups.pop_back();
    std::optional<ImportedModel> tried;
    try {
      tried = import_as_is(with_inputs(model, joined({fed, group})));
    } catch (const Error&) {
      tried.reset();
    }
    if (tried && sizes_read(tried->graph) <= sizes_read(best.graph)) {
      best = std::move(*tried);
      fed = joined({fed, group});
    } else if (group.size() > 1) {
      groups.push_back(sublist(group, group.size() / 2));
      groups.push_back(sublist(group, 0, group.size() / 2));
    }
  }
  for (const SourcePort& input : fed) {
    if (bindings.constants.contains(input.name) || bindings.states.contains(input.name)) continue;
    best.defaults.push_back({input.name, *value_of(model.graph, input.name)});
  }
  return best;
}

}  // namespace netkiln::importer
