#include "graph/import/functions.hpp"

#include <algorithm>
#include <unordered_map>

#include "graph/import/limits.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

/// A small file can have a long name or list copied any number of times, so memory is counted before it is taken.
class Allowance {
 public:
  void take(size_t bytes) {
    taken_ += bytes;
    require(taken_ <= kMostBytes, "the model's nodes take more than {} MiB once its functions are inlined",
            kMostBytes >> 20);
  }

  /// A copy of a tensor or a graph shares its content.
  void take(const Attribute& attribute) {
    take(sizeof(Attributes::value_type));
    if (const auto* text = std::get_if<std::string>(&attribute)) take(text->size());
    if (const auto* integers = std::get_if<Ints>(&attribute)) take(integers->size() * sizeof(int64_t));
    if (const auto* reals = std::get_if<Reals>(&attribute)) take(reals->size() * sizeof(double));
    if (const auto* texts = std::get_if<Names>(&attribute)) {
      for (const std::string& text : *texts) take(sizeof(text) + text.size());
    }
  }

 private:
  static constexpr size_t kMostBytes = 256 << 20;
  size_t taken_ = 0;
};

/// Copies a function's body for one call.
struct Expansion {
  const SourceNode& call;
  const Function& function;
  const std::string& prefix;
  Allowance& allowance;
  std::unordered_map<std::string_view, std::string_view> parameters;

  std::vector<SourceNode> nodes() {
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      refuse("{}: the function has only {} inputs and {} outputs", call.label(), function.inputs.size(),
             function.outputs.size());
    }
    allowance.take(function.inputs.size() * sizeof(std::string));
    for (size_t k = 0; k < function.inputs.size(); ++k) {
      parameters[function.inputs[k]] = k < call.inputs.size() ? call.inputs[k] : std::string_view();
    }
    std::vector<SourceNode> body;
    for (size_t k = 0; k < call.outputs.size(); ++k) {
      const std::string& result = function.outputs[k];
      // A result that is also an input, or another result, has its name already.
      if (call.outputs[k].empty() || parameters.emplace(result, call.outputs[k]).second) continue;
      body.push_back({.op = "Identity", .inputs = {renamed(result)}, .outputs = {call.outputs[k]}});
    }
    for (const SourceNode& node : function.nodes) body.push_back(copy(node));
    return body;
  }

  std::string renamed(const std::string& name) const {
    const auto parameter = parameters.find(name);
    std::string result;
    if (!name.empty()) result = parameter == parameters.end() ? prefix + name : std::string(parameter->second);
    allowance.take(sizeof(result) + result.size());
    return result;
  }

  const Attribute* argument(const std::string& name) const {
    for (const Attributes* attributes : {&call.attributes, &function.defaults}) {
      if (const auto found = attributes->find(name); found != attributes->end()) return &found->second;
    }
    return nullptr;
  }

  Subgraph copy(const SourceGraph& original) const {
    allowance.take((original.inputs.size() + original.outputs.size() + original.constants.size()) * sizeof(SourcePort));
    auto graph = std::make_shared<SourceGraph>(original.inputs, original.outputs, original.constants);
    for (SourcePort& input : graph->inputs) input.name = renamed(input.name);
    for (SourcePort& output : graph->outputs) output.name = renamed(output.name);
    for (SourceConstant& constant : graph->constants) constant.name = renamed(constant.name);
    for (const SourceNode& node : original.nodes) graph->nodes.push_back(copy(node));
    return graph;
  }

  SourceNode copy(const SourceNode& original) const {
    SourceNode node{original.op, original.name.empty() ? "" : prefix + original.name};
    allowance.take(sizeof(node) + node.op.size() + node.name.size());
    for (const std::string& input : original.inputs) node.inputs.push_back(renamed(input));
    for (const std::string& output : original.outputs) node.outputs.push_back(renamed(output));
    for (const auto& [key, attribute] : original.attributes) {
      const auto* reference = std::get_if<Reference>(&attribute);
      const Attribute* value = reference == nullptr ? &attribute : argument(reference->name);
      allowance.take(key.size());
      allowance.take(value == nullptr ? attribute : *value);
      // A graph that the caller gives reads the caller's names.
      if (const auto* graph = std::get_if<Subgraph>(&attribute)) {
        node.attributes[key] = copy(**graph);
      } else if (value != nullptr) {
        node.attributes[key] = *value;
      }
    }
    return node;
  }
};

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
      const auto function = functions_.find(node.op);
      if (function == functions_.end()) {
        for (SourceGraph* graph : node.subgraphs()) graph->nodes = inlined(graph->nodes, depth + 1);
        result.push_back(std::move(node));
        continue;
      }
      const std::string prefix = fmt::format("{}#{}/", node.op.substr(node.op.rfind('.') + 1), ++call_count_);
      Expansion expansion{node, function->second, prefix, allowance_};
      std::ranges::move(inlined(expansion.nodes(), depth + 1), std::back_inserter(result));
    }
    return result;
  }

 private:
  const std::map<std::string, Function>& functions_;
  Allowance allowance_;
  int64_t node_count_ = 0;
  int64_t call_count_ = 0;
};

}  // namespace

std::vector<SourceNode> expand_call(const SourceNode& call, const Function& function, const std::string& prefix) {
  Allowance allowance;
  return Expansion{call, function, prefix, allowance}.nodes();
}

void inline_functions(SourceGraph& graph, const std::map<std::string, Function>& functions) {
  if (!functions.empty()) graph.nodes = Inliner(functions).inlined(std::move(graph.nodes), 0);
}

}  // namespace netkiln::importer
