#pragma once

#include <functional>
#include <unordered_map>

#include "graph/build/builder.hpp"
#include "graph/import/item.hpp"
#include "graph/import/namesakes.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

/// The names in a graph of the model, while it is lowered. An inner scope sees those of the scopes around it.
class Scope {
 public:
  using Body = std::function<void(Scope&)>;

  struct Built {
    Graph graph;
    Values captured;  ///< The outer scope's values that a subgraph takes as its last inputs.
    Names warnings;
  };
  /// Makes a model's graph. A trial, which is only for `sizes` to learn from, throws Error once they are all merged.
  static Built build_model(int opset, const Body& body, NamedSizes* sizes);
  /// Makes a subgraph that sees this scope's names.
  Built build_subgraph(const Body& body);

  Builder& b() const { return work_->builder; }
  int opset() const { return opset_; }

  /// Adds a graph's nodes to the one being built, and returns its outputs.
  Items lower(const SourceGraph& graph, const Items& inputs);
  /// The same for the body of an operator, which has its own opset. Its nodes keep the operator's label.
  Items lower_body(const SourceGraph& body, int opset);
  /// The same for a branch that is chosen at run time, in the scope that build_subgraph() has made for it.
  Items lower_branch(const SourceGraph& branch);
  /// After both branches: what both have combined is combined in every run.
  void join_branches(const SourceGraph& first, const SourceGraph& second);
  /// A value of the scope on which build_subgraph() was called, in the subgraph.
  Value capture(Value outer);
  Item capture(Item outer);

  void warn(const std::string& message);

  /// A comparison of sizes combines them, as a guard does. This gives what is left of it.
  Dim combine_sizes(const Dim& condition);

  /// The words that random operators hash (see ops/random.hpp), or null if the model has none.
  Value seed();
  void set_seed(Value seed);
  /// A number that is different for each node, and for each copy of a node in an unrolled loop.
  int64_t node_serial() const { return work_->shared->lowered; }

  /// Chooses between two readings of the model, of which one may not fit the nodes that follow. The first answer is
  /// false. If building the graph then fails, it starts again with other answers.
  bool choose();
  /// Whether this many more nodes may be made by unrolling loops. If so, they are counted.
  bool may_unroll(int64_t nodes);

 private:
  /// Shared by all scopes of one model.
  struct Shared {
    int64_t lowered = 0, unrolled = 0;
    NamedSizes* sizes = nullptr;
  };
  /// One attempt at building a Graph.
  struct Work {
    Builder builder;
    Shared* shared = nullptr;
    bool is_subgraph = false;
    std::optional<Namesakes> branch_sizes;  ///< What is captured gets these.
    size_t guards_learnt = 0;
    std::vector<bool> choices;
    size_t choices_made = 0;
    Values captured;
    Names warnings;
    std::unordered_map<Value, Value> copies;
  };

  Scope(Work& work, Scope* parent, int opset) : work_(&work), parent_(parent), opset_(opset) {}
  static Built build(Shared& shared, Scope* parent, int opset, const Body& body);
  Item find(const std::string& name);
  Items lower_here(const SourceGraph& graph, const Items& inputs);
  void lower_node(const SourceNode& node);
  /// Null unless this is a trial.
  Namesakes* learner() const;
  void learn_from_guards(Namesakes& namesakes, Items& outputs);

  Work* work_;
  Scope* parent_;
  int opset_;
  bool labels_nodes_ = true;
  Value seed_ = nullptr;
  std::unordered_map<std::string, std::variant<Item, Unsupported>> names_;
};

}  // namespace netkiln::importer
