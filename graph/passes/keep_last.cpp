// Going backward, this finds the values of which only the last position along one axis is ever read. Going forward, it
// computes just that position of each.

#include <algorithm>
#include <map>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// The axis along which only a value's last position is needed, or nothing if all of it is.
using Need = std::optional<size_t>;
/// By an output's position.
using OutputAxes = std::map<size_t, size_t>;

Shape with_one(Shape shape, size_t axis) {
  shape[axis] = 1;
  return shape;
}

Need need_of_load(const Expr& element, const Shape& shape, size_t axis) {
  const auto& index = element->operands;
  const auto own = static_cast<size_t>(std::ranges::find(index, coordinate(axis)) - index.begin());
  return own < index.size() && element->source->shape[own] == shape[axis] ? Need(own) : std::nullopt;
}

/// What the last position of a node's result needs of each operand. Nothing at all if the node can't be narrowed.
std::optional<std::vector<Need>> needs_of_operands(const Node& node, size_t axis) {
  const Shape& shape = node.output()->shape;
  const std::vector<Need> same(node.operands.size(), axis);
  if (node.as<Map>() != nullptr) return same;
  if (node.formula) return std::nullopt;
  if (node.as<Reshape>() != nullptr) {
    for (const AxisGroup& group : reshape_groups(node.operands[0]->shape, shape)) {
      if (group.to == Axes{axis} && group.from.size() == 1) return std::vector<Need>{group.from[0]};
    }
  }
  if (node.as<MatMul>() != nullptr && axis + 1 < shape.size()) {
    return axis + 2 < shape.size() && node.operands[1]->rank() > 2 ? same : std::vector<Need>{axis, std::nullopt};
  }
  if (const auto* p = node.as<Concat>(); p != nullptr && p->axis != axis) return same;
  if (const auto* p = node.as<Softmax>(); p != nullptr && p->axis != axis) return same;
  if (const auto* p = node.as<Normalize>(); p != nullptr && p->axis != axis) return same;
  if (const auto* p = node.as<Reduce>(); p != nullptr && (axis < p->first || axis >= p->last)) return same;
  return std::nullopt;
}

/// Where its branches give different sizes, an If binds a symbol that others may need.
bool narrows_in_branches(const Node& node, size_t output, size_t axis) {
  const auto* branches = node.as<If>();
  return branches != nullptr && branches->then->outputs[output].value->shape[axis] == node.outputs[output]->shape[axis];
}

class Narrower {
 public:
  Narrower(const Graph& graph, OutputAxes outputs) : graph_(graph), outputs_(std::move(outputs)) {
    for (size_t k = 0; k < graph.outputs.size(); ++k) {
      add_need(graph.outputs[k].value, outputs_.contains(k) ? Need(outputs_.at(k)) : std::nullopt);
    }
    for (const auto& node : std::views::reverse(graph.nodes)) pass_on_needs(*node);
  }

  Graph run() const {
    const auto output = [&](Builder& b, size_t k, Value value) {
      if (!outputs_.contains(k)) return value;
      const Value old = graph_.outputs[k].value;
      // The branches of a narrowed If have this guard.
      if (produced_by<If>(old) == nullptr || !axis_of(old)) {
        b.guard(is_less(0, old->shape[outputs_.at(k)]), "--last needs an output that has at least one position");
      }
      return last_of(b, value, outputs_.at(k));
    };
    const auto rule = [&](Rewriter& b, const Node& node) { return narrowed(b, node); };
    return Rewriter::run(graph_, rule, {.output = output, .changes_shapes = true});
  }

 private:
  Need axis_of(Value x) const { return needs_.contains(x) ? needs_.at(x) : std::nullopt; }

  void add_need(Value x, Need need) {
    if (x->fixed || x->is_known() || (need && x->shape[*need] == 1)) need.reset();
    const auto [entry, is_new] = needs_.try_emplace(x, need);
    if (entry->second != need) entry->second.reset();
  }

  void pass_on_needs(const Node& node) {
    const Need axis = node.outputs.size() == 1 ? axis_of(node.output()) : std::nullopt;
    const auto needs = axis ? needs_of_operands(node, *axis) : std::nullopt;
    if (!needs) {
      for (const Value input : node.inputs) add_need(input, std::nullopt);
      for (size_t k = 0; k < node.outputs.size(); ++k) {
        Need& need = needs_[node.outputs[k]];
        if (need && !narrows_in_branches(node, k, *need)) need.reset();
      }
      return;
    }
    for (size_t k = 0; k < node.operands.size(); ++k) add_need(node.operands[k], (*needs)[k]);
    for (const Expr& element : loads_of(node.formula)) {
      add_need(element->source, need_of_load(element, node.output()->shape, *axis));
    }
  }

  static Value last_of(Builder& b, Value x, size_t axis) { return slice(b, x, axis, x->shape[axis] - 1, 1); }

  Values narrowed(Builder& b, Node node) const {
    OutputAxes axes;
    std::vector<TensorType> results;
    for (const Value output : node.outputs) {
      const Need axis = axis_of(output);
      if (axis) axes[results.size()] = *axis;
      results.push_back({output->type, axis ? with_one(output->shape, *axis) : output->shape});
    }
    if (axes.empty()) return {};
    if (auto* branch = std::get_if<If>(&node.primitive)) {
      for (auto* graph : {&branch->then, &branch->otherwise})
        *graph = std::make_shared<Graph>(Narrower(**graph, axes).run());
      return b.add(node.primitive, node.operands, {}, results);
    }
    const size_t axis = axes.at(0);
    if (node.formula) {
      Index at = coordinates(node.output()->shape);
      at[axis] = node.output()->shape[axis] - 1;
      node.formula = at_index(node.formula, at);
    }
    const std::vector<Need> needs = needs_of_operands(*node.output()->producer, axis).value();
    for (size_t k = 0; k < needs.size(); ++k) {
      if (const Need need = needs[k]) node.operands[k] = last_of(b, node.operands[k], *need);
    }
    return b.add(node.primitive, node.operands, node.formula, results);
  }

  const Graph& graph_;
  OutputAxes outputs_;
  std::unordered_map<Value, Need> needs_;
};

}  // namespace

Graph keep_last(Graph graph, const std::vector<size_t>& outputs) {
  if (outputs.empty()) return graph;
  OutputAxes axes;
  for (const size_t output : outputs) axes[output] = 1;
  return Narrower(graph, axes).run();
}

}  // namespace netkiln
