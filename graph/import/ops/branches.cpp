// If. A known condition is folded, so that GPUs can run it too.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/bodies.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

const char* branch_name(bool then) { return then ? "then_branch" : "else_branch"; }

/// The one branch that is converted, with a guard that a run takes it.
Items only_branch(Context& c, const Dim& condition, bool then, const std::string& message) {
  c.b.guard(then ? condition : 1 - condition, message);
  return c.scope().lower(c.graph(branch_name(then)), {});
}

/// A tensor has one rank, so only one of two branches that differ in it can stay. Exporters write such an If for
/// "squeeze this axis if it is 1", which it nearly always is. Any other lower rank is more likely a special case.
Items keep_one_branch(Context& c, const Dim& condition, size_t then_rank, size_t else_rank) {
  const bool then_is_lower = then_rank < else_rank;
  const std::vector<SourceNode>& lower = c.graph(then_is_lower ? "then_branch" : "else_branch").nodes;
  const bool squeezes = std::ranges::find(lower, "Squeeze", &SourceNode::op) != lower.end();
  const bool then = (then_is_lower == squeezes) != c.scope().choose();
  return only_branch(
      c, condition, then,
      fmt::format("its branches give ranks {} and {}, so only {} was converted, but these inputs take the other. "
                  "For them, convert the model with --dim, --shape or --constant",
                  then_rank, else_rank, branch_name(then)));
}

Items if_operator(Context& c) {
  for (const bool then : {true, false}) {
    const size_t count = c.graph(branch_name(then)).outputs.size();
    require(count == c.output_count(), "it has {} outputs, but its {} has {}", c.output_count(), branch_name(then),
            count);
  }
  const Dim condition = c.scope().combine_sizes(c.size(0));
  if (condition.is_constant()) return c.scope().lower(c.graph(branch_name(condition != 0)), {});

  const Dim marker = c.b.unknown_size();
  bool is_then = true;
  const auto branch = [&](bool then, const Items& likes) {
    is_then = then;
    return build_body(
        c.scope(), [&](Scope& inner) { return inner.lower_branch(c.graph(branch_name(then))); }, likes, marker);
  };
  Body then;
  Body otherwise;
  try {
    then = branch(true, {});
    otherwise = branch(false, then.outputs);
  } catch (const Unfit& error) {
    const std::string problem =
        fmt::format("its {} can't run at the sizes that the model was converted for", branch_name(is_then));
    const Items results =
        only_branch(c, condition, !is_then,
                    fmt::format("these inputs take a branch that was left out: {}: {}", problem, error.what()));
    c.scope().warn(
        fmt::format("{}: {}, so a run that takes it is rejected: {}", c.node().label(), problem, error.what()));
    return results;
  }
  for (size_t k = 0; k < c.output_count(); ++k) {
    if (learns_from(then.outputs[k], otherwise.outputs[k])) then = branch(true, otherwise.outputs);
  }
  c.scope().join_branches(c.graph("then_branch"), c.graph("else_branch"));

  Items outputs = then.outputs;
  for (size_t k = 0; k < outputs.size(); ++k) take_raggedness(outputs[k], otherwise.outputs[k]);
  std::vector<TensorType> results;
  for (size_t k = 0; k < then.graph->outputs.size(); ++k) {
    const Value first = then.graph->outputs[k].value;
    const Value second = otherwise.graph->outputs[k].value;
    require(first->type == second->type, "its branches give different types, {} and {}", first->type, second->type);
    if (first->rank() != second->rank()) return keep_one_branch(c, condition, first->rank(), second->rank());
    Shape shape = first->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != second->shape[axis]) shape[axis] = c.b.unknown_size();
    }
    results.push_back({first->type, shape});
  }
  for (const std::string& warning : joined({then.warnings, otherwise.warnings})) c.scope().warn(warning);
  const If branches{condition, then.graph, otherwise.graph};
  return with_tensors(outputs, c.b.add(branches, joined({then.captured, otherwise.captured}), {}, results));
}

}  // namespace

void add_branches(OperatorTable& table) { table.add("If", if_operator); }

}  // namespace netkiln::importer
