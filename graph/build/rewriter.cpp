#include "graph/build/rewriter.hpp"

#include <algorithm>
#include <utility>

#include "graph/ir/error.hpp"

namespace netkiln {

Graph Rewriter::run(const Graph& graph, const Rule& rule, const Ports& ports) {
  Rewriter rewriter(graph);
  rewriter.changes_shapes_ = ports.changes_shapes;
  for (const Guard& guard : graph.guards) rewriter.guard(guard.condition, guard.message);
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    const auto& [name, type, value] = graph.inputs[k];
    rewriter.assign(value, ports.input ? ports.input(rewriter, k) : rewriter.input(name, type, value->shape));
  }
  rewriter.add_nodes(graph, rule);
  for (size_t k = 0; k < graph.outputs.size(); ++k) {
    const auto& [name, type, old] = graph.outputs[k];
    const Value value = rewriter.translate(old);
    if (old->producer != nullptr) rewriter.set_origins(old->producer->origins);
    rewriter.output(name, type, ports.output ? ports.output(rewriter, k, value) : value);
  }
  return std::move(rewriter).finish();
}

Values Rewriter::splice(const Graph& subgraph, const Values& inputs) {
  Uses outer_uses = std::exchange(uses_, Uses(subgraph));
  Values outer_values = std::exchange(translated_, Values(subgraph.values.size()));
  const std::vector<std::string> outer_origins = origins();
  for (const Guard& own : subgraph.guards) guard(own.condition, own.message);
  for (size_t k = 0; k < inputs.size(); ++k) assign(subgraph.inputs[k].value, inputs[k]);
  add_nodes(subgraph, [](Rewriter&, const Node&) { return Values{}; });
  Values outputs;
  for (const Port& output : subgraph.outputs) outputs.push_back(translate(output.value));
  uses_ = std::move(outer_uses);
  translated_ = std::move(outer_values);
  set_origins(outer_origins);
  return outputs;
}

void Rewriter::add_nodes(const Graph& graph, const Rule& rule) {
  for (const auto& old : graph.nodes) {
    set_origins(old->origins);
    const Node node = translate(*old, rule);
    Values results = rule(*this, node);
    if (results.empty()) {
      set_origins(old->origins);
      results = copy(node);
    }
    for (size_t k = 0; k < old->outputs.size(); ++k) assign(old->outputs[k], results.at(k));
    Tensor::unload_all();
  }
}

size_t Rewriter::use_count(Value value) const {
  const auto count = use_counts_.find(value);
  return count != use_counts_.end() ? count->second : 1;
}

Values Rewriter::copy(const Node& node) {
  std::vector<TensorType> results;
  for (const Value output : node.outputs) results.push_back({output->type, output->shape});
  return add(node.primitive, node.operands, node.formula, results);
}

void Rewriter::absorb(const Node& earlier) {
  constexpr size_t kMostOrigins = 16;
  std::vector<std::string> merged = earlier.origins;
  for (const std::string& origin : origins()) {
    if (merged.size() < kMostOrigins && std::ranges::count(merged, origin) == 0) merged.push_back(origin);
  }
  set_origins(std::move(merged));
}

Value Rewriter::translate(Value old) {
  if (translated_[old->id] == nullptr) assign(old, constant(old->constant.value()));
  return translated_[old->id];
}

Node Rewriter::translate(const Node& old, const Rule& rule) {
  Node node = old;
  for (Value& operand : node.operands) operand = translate(operand);
  const auto translate_loads = [&](Expr& formula) {
    formula = rewrite(formula, [&](const Expr& part) {
      return part->op == Op::Load ? load(translate(part->source), part->operands) : part;
    });
  };
  if (node.formula) translate_loads(node.formula);
  for (Expr* own : formulas_of(node.primitive)) translate_loads(*own);
  list_inputs(node);

  const auto rewrite_subgraph = [&](std::shared_ptr<const Graph>& graph) {
    graph = std::make_shared<Graph>(run(*graph, rule));
  };
  if (auto* loop = std::get_if<Loop>(&node.primitive)) rewrite_subgraph(loop->body);
  if (auto* branch = std::get_if<If>(&node.primitive)) {
    rewrite_subgraph(branch->then);
    rewrite_subgraph(branch->otherwise);
  }
  return node;
}

void Rewriter::assign(Value old, Value replacement) {
  invariant(old->type == replacement->type && old->rank() == replacement->rank(),
            "a pass changed a value's type or rank");
  // Sizes that a guard makes equal may be spelt differently. Readers were built for the old spelling.
  if (old->shape != replacement->shape && !changes_shapes_) replacement = reshape(replacement, old->shape);
  translated_[old->id] = replacement;
  use_counts_[replacement] += uses_.readers(old).size() + (uses_.is_output(old) ? 2 : 0);
}

}  // namespace netkiln
