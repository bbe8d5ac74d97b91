#include "backends/common/stage_planner.hpp"

#include <algorithm>

#include "backends/common/storage.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

Values values_of(const std::vector<Port>& ports) {
  Values values;
  std::ranges::transform(ports, std::back_inserter(values), &Port::value);
  return values;
}

}  // namespace

Json StagePlanner::plan_load(const std::vector<const Node*>& nodes) {
  stage_ = {{"receive", Json::array()}};
  for (const Node* node : nodes) add_steps(*node);
  return close_stage({}, {}, {{"kind", "return"}});
}

Json StagePlanner::receive(const Values& values) {
  Json ports = Json::array();
  for (const Value value : values) ports.push_back(shapes_.receive(value));
  return ports;
}

Json StagePlanner::send(Value value) {
  Json port = shapes_.send(value);
  locate(port, value);
  return port;
}

/// Guards come first, and places only after all sizes are bound.
void StagePlanner::open_stage(Json received, const Values& values, std::vector<Guard>& guards) {
  shapes_.add_guards(guards);
  for (size_t k = 0; k < values.size(); ++k) locate(received[k], values[k]);
  stage_ = {{"receive", std::move(received)}};
}

Json StagePlanner::close_stage(const Span& span, const Values& sent, Json next) {
  stage_["send"] = Json::array();
  for (const Value value : sent) stage_["send"].push_back(send(value));
  stage_["next"] = std::move(next);
  stage_.update(finish_stage(span));
  stage_.update(shapes_.finish_stage());
  return std::exchange(stage_, {});
}

Json StagePlanner::close_stage_at(const Node& node, const Span& span) {
  if (const auto* read = node.as<ReadSizes>()) {
    Json stage = close_stage(span, node.operands, {{"kind", "read"}, {"into", Json::array()}});
    for (const Dim& symbol : read->symbols) stage["next"]["into"].push_back(shapes_.bind(symbol));
    stage["decides"] = true;
    return stage;
  }
  if (const auto* branch = node.as<If>()) {
    Json stage = close_stage(span, {}, {{"kind", "if"}, {"condition", shapes_.size(branch->condition)}});
    const size_t middle = branch->then->inputs.size();
    const size_t then = add_scope(node, "then");
    const size_t otherwise = add_scope(node, "else");
    stage["next"]["whenTrue"] = plan_scope(then, *branch->then, sublist(node.operands, 0, middle), span);
    stage["next"]["whenFalse"] = plan_scope(otherwise, *branch->otherwise, sublist(node.operands, middle), span);
    return stage;
  }
  const Loop& loop = *node.as<Loop>();
  Json stage = close_stage(span, sublist(node.operands, 0, loop.carried),
                           {{"kind", "loop"}, {"trips", shapes_.size(loop.trips)}});
  Json body = plan_scope(add_scope(node, "body", loop.trips), *loop.body, sublist(node.operands, loop.carried), span);
  const Value goes_on = loop.body->outputs[0].value;
  if (!goes_on->constant || goes_on->constant->integer(0) == 0) body.back()["decides"] = true;
  stage["next"]["body"] = std::move(body);
  return stage;
}

size_t StagePlanner::add_scope(const Node& node, const std::string& kind, const Dim& trips) {
  scopes_.push_back({origin_of(node), kind, scope_, trips});
  return scopes_.size() - 1;
}

Json StagePlanner::plan_scope(size_t scope, const Graph& graph, const Values& captured, const Span& around) {
  scope_ = scope;
  Json stages = plan_stages(graph, captured, around);
  scope_ = scopes_[scope].parent;
  return stages;
}

Json StagePlanner::plan_stages(const Graph& graph, const Values& captured, const Span& around) {
  const ShapeProgram::Known outside = shapes_.known();
  const bool is_model = around.graph == nullptr;
  enter(graph, captured, around);
  const Values received = values_of(sublist(graph.inputs, 0, graph.inputs.size() - captured.size()));
  std::vector<Guard> guards = graph.guards;
  open_stage(is_model ? shapes_.receive_feeds(graph) : receive(received), received, guards);

  Json stages = Json::array();
  Span span{&graph};
  for (const auto& node : graph.nodes) {
    if (runs_at_load(*node)) continue;
    add_steps(*node);
    if (const auto* check = node->as<Check>()) {
      stage_["checks"].push_back(send(node->operands[0]));
      stage_["checks"].back()["message"] = check->message;
    }
    if (!starts_epoch(*node)) continue;
    if (!is_model || !reads_feed(*node)) {
      stages.push_back(close_stage_at(*node, span));
      open_stage(receive(node->outputs), node->outputs, guards);
    }
    ++span.epoch;
  }
  invariant(guards.empty(), "a guard's symbols are never bound");
  stages.push_back(close_stage(span, values_of(graph.outputs), {{"kind", "return"}}));
  shapes_.forget_all_but(outside);
  return stages;
}

std::string source_of(Value value, const Graph& model) {
  if (const Node* node = value->producer) return subgraphs_of(*node).empty() ? "" : "result of " + origin_of(*node);
  if (value->constant) return "";
  return std::ranges::count(model.inputs, value, &Port::value) > 0 ? "input" : "carried by the loop";
}

std::vector<const Node*> nodes_at_load(const Graph& graph) {
  std::vector<const Node*> nodes;
  for (const auto& node : graph.nodes) {
    if (runs_at_load(*node)) nodes.push_back(node.get());
    for (const Graph* subgraph : subgraphs_of(*node))
      std::ranges::copy(nodes_at_load(*subgraph), std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace netkiln
