#pragma once

#include <functional>

#include "graph/build/builder.hpp"

namespace netkiln {

/// How passes work: they copy a graph node by node through a Builder, replacing the nodes that their rule matches.
/// What a replacement leaves unread is dropped, so a rule never deletes anything.
class Rewriter : public Builder {
 public:
  /// Gets the next node with its inputs already in the new graph, so that their producers can be inspected. Of its
  /// outputs only the types and shapes count. Returns what replaces the outputs, or nothing to keep the node.
  using Rule = std::function<Values(Rewriter&, const Node&)>;

  /// For a pass that changes what the graph takes or gives. These apply to the graph itself, not to its subgraphs.
  struct Ports {
    /// Makes input k, and returns what stands for the old one.
    std::function<Value(Builder&, size_t k)> input;
    /// Returns what is to be output k.
    std::function<Value(Builder&, size_t k, Value)> output;
    /// Whether the rule may change a value's shape. It must then also rewrite all that reads the value.
    bool changes_shapes = false;
  };

  /// Applies the rule to the graph and its subgraphs.
  static Graph run(const Graph& graph, const Rule& rule) { return run(graph, rule, {}); }
  static Graph run(const Graph& graph, const Rule& rule, const Ports& ports);

  /// Whether one node reads a value of the new graph, and nothing else needs it. A rule that recomputes the value
  /// inside that node then adds no work.
  bool has_one_use(Value value) const { return use_count(value) <= 1; }
  size_t use_count(Value value) const;
  /// Who reads an output of the node that the rule was given, in the old graph.
  const Uses& old_uses() const { return uses_; }

  Values copy(const Node& node);
  /// Copies a subgraph's guards and nodes, which then read `inputs`, and returns its outputs.
  Values splice(const Graph& subgraph, const Values& inputs);
  /// Adds the origins of a node that is being merged into the one at hand.
  void absorb(const Node& earlier);

 private:
  explicit Rewriter(const Graph& graph) : uses_(graph), translated_(graph.values.size()) {}
  void add_nodes(const Graph& graph, const Rule& rule);
  Value translate(Value old);
  Node translate(const Node& old, const Rule& rule);
  void assign(Value old, Value replacement);

  Uses uses_;
  bool changes_shapes_ = false;
  Values translated_;
  std::unordered_map<Value, size_t> use_counts_;
};

inline Graph copy_of(const Graph& graph) {
  return Rewriter::run(graph, [](Rewriter&, const Node&) { return Values{}; });
}

}  // namespace netkiln
