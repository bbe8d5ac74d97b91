#include "graph/import/source.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "graph/import/limits.hpp"
#include "graph/import/spelling.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

/// Stands in for the node that defines an input or a constant.
constexpr size_t kGiven = SIZE_MAX;
using Definitions = std::unordered_map<std::string, size_t>;

/// A name that a graph reads but doesn't define.
struct OuterName {
  std::string name;
  std::string reader;
};

Definitions definitions_in(const SourceGraph& graph) {
  Definitions definitions;
  const auto define = [&](const std::string& name, size_t node) {
    require(definitions.emplace(name, node).second, "the name '{}' is defined twice", name);
  };
  for (const SourcePort& input : graph.inputs) define(input.name, kGiven);
  for (const SourceConstant& constant : graph.constants) define(constant.name, kGiven);
  for (size_t k = 0; k < graph.nodes.size(); ++k) {
    for (const std::string& output : graph.nodes[k].outputs) {
      if (!output.empty()) define(output, k);
    }
  }
  return definitions;
}

/// Depth first, so that an order that can already run is kept. `needs` is used up.
std::vector<SourceNode> in_running_order(std::vector<SourceNode> nodes, std::vector<std::vector<size_t>> needs) {
  enum class State : uint8_t { Waiting, Open, Placed };
  std::vector<State> states(nodes.size(), State::Waiting);
  std::vector<SourceNode> sorted;
  sorted.reserve(nodes.size());
  for (size_t first = 0; first < nodes.size(); ++first) {
    if (states[first] == State::Placed) continue;
    for (std::vector<size_t> path{first}; !path.empty();) {
      const size_t node = path.back();
      states[node] = State::Open;
      if (needs[node].empty()) {
        states[node] = State::Placed;
        sorted.push_back(std::move(nodes[node]));
        path.pop_back();
        continue;
      }
      const size_t needed = needs[node].back();
      needs[node].pop_back();
      if (states[needed] == State::Open) {
        refuse("the graph has a cycle: {} depends on its own result", nodes[needed].label());
      }
      if (states[needed] == State::Waiting) path.push_back(needed);
    }
  }
  return sorted;
}

std::vector<OuterName> sort_graph(SourceGraph& graph, int depth, int64_t& node_count) {
  require(depth <= limits::kGraphDepth, "subgraphs are nested more than {} deep", limits::kGraphDepth);
  node_count += std::ssize(graph.nodes);
  require(node_count <= limits::kNodes, "the model has more than {} nodes", limits::kNodes);

  const Definitions definitions = definitions_in(graph);
  std::vector<OuterName> outer;
  std::unordered_set<std::string> seen;
  std::vector<std::vector<size_t>> needs(graph.nodes.size());
  for (size_t k = 0; k < graph.nodes.size(); ++k) {
    const SourceNode& node = graph.nodes[k];
    const auto read = [&](const std::string& name, const std::string& inner_reader) {
      const auto definition = definitions.find(name);
      if (definition == definitions.end()) {
        if (seen.insert(name).second) outer.push_back({name, node.label() + inner_reader});
      } else if (definition->second != kGiven) {
        needs[k].push_back(definition->second);
      }
    };
    for (const std::string& input : node.inputs) {
      if (!input.empty()) read(input, "");
    }
    for (SourceGraph* subgraph : node.subgraphs()) {
      for (const OuterName& inner : sort_graph(*subgraph, depth + 1, node_count)) read(inner.name, ": " + inner.reader);
    }
  }
  for (const SourcePort& output : graph.outputs) {
    if (!definitions.contains(output.name)) outer.push_back({output.name, "the list of outputs"});
  }
  if (depth == 0 && !outer.empty()) {
    Names known;
    for (const auto& [name, node] : definitions) known.push_back(name);
    std::ranges::sort(known);
    refuse("{}: '{}' is not an input, a constant or a node's output{}", outer[0].reader, outer[0].name,
           did_you_mean(outer[0].name, known));
  }
  graph.nodes = in_running_order(std::move(graph.nodes), std::move(needs));
  return outer;
}

}  // namespace

std::string_view describe(Kind kind) {
  static constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kWords{
      "an integer",        "a number", "a string", "a list of integers",     "a list of numbers",
      "a list of strings", "a tensor", "a graph",  "of an unsupported kind", "a reference to a function's attribute"};
  return kWords.at(static_cast<size_t>(kind));
}

std::string SourceNode::label() const {
  if (!name.empty()) return fmt::format("{} '{}'", op, name);
  const auto output = std::ranges::find_if_not(outputs, &std::string::empty);
  return output == outputs.end() ? op : fmt::format("{} (output '{}')", op, *output);
}

std::vector<SourceGraph*> SourceNode::subgraphs() const {
  std::vector<SourceGraph*> graphs;
  for (const auto& [key, attribute] : attributes) {
    if (const auto* graph = std::get_if<Subgraph>(&attribute)) graphs.push_back(graph->get());
  }
  return graphs;
}

Names SourceNode::reads() const {
  Names names = inputs;
  for (const SourceGraph* graph : subgraphs()) {
    for (const SourceNode& node : graph->nodes) std::ranges::move(node.reads(), std::back_inserter(names));
    for (const SourcePort& output : graph->outputs) names.push_back(output.name);
  }
  std::erase(names, "");
  return names;
}

void for_each_graph(const SourceGraph& graph, const std::function<void(const SourceGraph&)>& visit) {
  visit(graph);
  for (const SourceNode& node : graph.nodes) {
    for (const SourceGraph* subgraph : node.subgraphs()) for_each_graph(*subgraph, visit);
  }
}

Dim open_dimension(const std::string& name, const std::string& input, size_t axis) {
  // Exporters write these for "any size", and don't mean that all such sizes are equal.
  static constexpr std::array<std::string_view, 8> kPlaceholders{"",     "?",       "*",   "-1",
                                                                 "None", "dynamic", "unk", "unknown"};
  const bool unnamed = std::ranges::find(kPlaceholders, name) != kPlaceholders.end();
  return Dim::symbol(unnamed ? fmt::format("{}:{}", input, axis) : name);
}

void sort_nodes(SourceGraph& graph) {
  int64_t node_count = 0;
  sort_graph(graph, 0, node_count);
}

}  // namespace netkiln::importer
