#pragma once

#include "backends/common/shape_program.hpp"
#include "graph/build/builder.hpp"

// A plan is a list of stages. A stage is steps that run without the runtime's help, and ends where a size has to be
// read, a branch chosen or a loop run. See Stage in runtime-js/src/manifest.ts.

namespace netkiln {

/// Cuts a lowered graph into stages. A back end adds where its tensors lie, and what its steps are.
class StagePlanner {
 public:
  virtual ~StagePlanner() = default;

 protected:
  /// The part of a graph between two nodes that bind symbols. Without a graph, it is the work at load.
  struct Span {
    const Graph* graph = nullptr;
    size_t epoch = 0;
  };

  /// The one stage that computes these fixed nodes.
  Json plan_load(const std::vector<const Node*>& nodes);
  Json plan_model(const Graph& model) { return plan_stages(model, {}, {}); }

  /// Comes before a graph's stages. Its last inputs are the tensors `captured`, which it reads where they lie.
  virtual void enter(const Graph& graph, const Values& captured, const Span& around) = 0;
  virtual void add_steps(const Node& node) = 0;
  /// Adds to a port where its tensor lies.
  virtual void locate(Json& port, Value value) = 0;
  /// The back end's own members of the stage, such as the steps added since the last one.
  virtual Json finish_stage(const Span& span) = 0;

  ShapeProgram& shapes() { return shapes_; }
  /// The branch or body whose steps are being added, as a position in scopes().
  std::optional<size_t> scope() const { return scope_; }
  const std::vector<PlannedScope>& scopes() const { return scopes_; }

 private:
  Json receive(const Values& values);
  Json send(Value value);
  void open_stage(Json received, const Values& values, std::vector<Guard>& guards);
  Json close_stage(const Span& span, const Values& sent, Json next);
  Json close_stage_at(const Node& node, const Span& span);
  Json plan_stages(const Graph& graph, const Values& captured, const Span& around);
  size_t add_scope(const Node& node, const std::string& kind, const Dim& trips = 1);
  Json plan_scope(size_t scope, const Graph& graph, const Values& captured, const Span& around);

  ShapeProgram shapes_;
  std::vector<PlannedScope> scopes_;
  std::optional<size_t> scope_;
  Json stage_;
};

/// Where a tensor comes from if no kernel writes it, such as "input". Empty for weights and for what kernels write.
std::string source_of(Value value, const Graph& model);

/// The fixed nodes of a graph and its subgraphs, in an order that can run.
std::vector<const Node*> nodes_at_load(const Graph& graph);

}  // namespace netkiln
