#include "graph/import/functions.hpp"

#include <algorithm>
#include <unordered_map>

#include "graph/import/limits.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

/// Copies a function's body for one call.
struct Expansion {
  const SourceNode& call;
  const Function& function;
  const std::string& prefix;
  std::unordered_map<std::string, std::string> parameters;

  void rename(std::string& name) const {
    if (name.empty()) return;
    const auto parameter = parameters.find(name);
    name = parameter == parameters.end() ? prefix + name : parameter->second;
  }

  const Attribute* argument(const std::string& name) const {
    for (const Attributes* attributes : {&call.attributes, &function.defaults}) {
      if (const auto found = attributes->find(name); found != attributes->end()) return &found->second;
    }
    return nullptr;
  }

  Subgraph copy(const SourceGraph& original) const {
    auto graph = std::make_shared<SourceGraph>(original);
    for (SourcePort& input : graph->inputs) rename(input.name);
    for (SourcePort& output : graph->outputs) rename(output.name);
    for (SourceConstant& constant : graph->constants) rename(constant.name);
    for (SourceNode& node : graph->nodes) node = copy(node);
    return graph;
  }

  SourceNode copy(const SourceNode& original) const {
    SourceNode node{original.op, original.name, original.inputs, original.outputs, {}};
    if (!node.name.empty()) node.name = prefix + node.name;
    for (std::string& input : node.inputs) rename(input);
    for (std::string& output : node.outputs) rename(output);
    for (const auto& [key, attribute] : original.attributes) {
      if (const auto* reference = std::get_if<Reference>(&attribute)) {
        if (const Attribute* given = argument(reference->name)) node.attributes[key] = *given;
      } else if (const auto* graph = std::get_if<Subgraph>(&attribute)) {
        node.attributes[key] = copy(**graph);
      } else {
        node.attributes[key] = attribute;
      }
    }
    return node;
  }
};

/// What a copy of the node costs, in the places that can be long: its names and lists.
int64_t parts_of(const SourceNode& node) {
  size_t parts = node.name.size() / 32;
  for (const Names* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) parts += 1 + name.size() / 32;
  }
  for (const auto& [name, attribute] : node.attributes) {
    std::visit(
        [&](const auto& value) {
          if constexpr (requires { value.begin(); }) parts += value.size() * sizeof(value[0]) / 32;
        },
        attribute);
    ++parts;
  }
  return static_cast<int64_t>(parts);
}

class Inliner {
 public:
  explicit Inliner(const std::map<std::string, Function>& functions) : functions_(functions) {}

  std::vector<SourceNode> inlined(std::vector<SourceNode> nodes, int depth) {
    require(depth <= limits::kGraphDepth, "functions and subgraphs are nested more than {} deep, or recursive",
            limits::kGraphDepth);
    node_count_ += std::ssize(nodes);
    require(node_count_ <= limits::kNodes, "the model has more than {} nodes once its functions are inlined",
            limits::kNodes);
    std::vector<SourceNode> result;
    for (SourceNode& node : nodes) {
      part_count_ += parts_of(node);
      require(part_count_ <= limits::kFields, "the model has more than {} parts once its functions are inlined",
              limits::kFields);
      const auto function = functions_.find(node.op);
      if (function == functions_.end()) {
        for (SourceGraph* graph : node.subgraphs()) graph->nodes = inlined(graph->nodes, depth + 1);
        result.push_back(std::move(node));
        continue;
      }
      const std::string prefix = fmt::format("{}#{}/", node.op.substr(node.op.rfind('.') + 1), ++call_count_);
      std::ranges::move(inlined(expand_call(node, function->second, prefix), depth + 1), std::back_inserter(result));
    }
    return result;
  }

 private:
  const std::map<std::string, Function>& functions_;
  int64_t node_count_ = 0;
  int64_t part_count_ = 0;
  int64_t call_count_ = 0;
};

}  // namespace

std::vector<SourceNode> expand_call(const SourceNode& call, const Function& function, const std::string& prefix) {
  if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
    refuse("{}: the function has only {} inputs and {} outputs", call.label(), function.inputs.size(),
           function.outputs.size());
  }
  Expansion expansion{call, function, prefix, {}};
  for (size_t k = 0; k < function.inputs.size(); ++k) {
    expansion.parameters[function.inputs[k]] = k < call.inputs.size() ? call.inputs[k] : "";
  }
  std::vector<SourceNode> copies;
  for (size_t k = 0; k < call.outputs.size(); ++k) {
    if (call.outputs[k].empty()) continue;
    // A result that is also an input, or another result, has its name already.
    const auto [parameter, is_new] = expansion.parameters.emplace(function.outputs[k], call.outputs[k]);
    if (!is_new) copies.push_back({.op = "Identity", .inputs = {parameter->second}, .outputs = {call.outputs[k]}});
  }
  std::vector<SourceNode> nodes;
  nodes.reserve(function.nodes.size() + copies.size());
  for (const SourceNode& node : function.nodes) nodes.push_back(expansion.copy(node));
  std::ranges::move(copies, std::back_inserter(nodes));
  return nodes;
}

void inline_functions(SourceGraph& graph, const std::map<std::string, Function>& functions) {
  if (!functions.empty()) graph.nodes = Inliner(functions).inlined(std::move(graph.nodes), 0);
}

}  // namespace netkiln::importer
