#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// `x` with one axis moved, read directly from what is behind any earlier move.
Value moved(Builder& b, Value x, size_t from, size_t to) {
  const Value result = move_axis(b, x, from, to);
  return b.map(result->shape, traced_back(element_of(result), result->shape));
}

}  // namespace

Graph lay_out_caches(const Graph& graph, std::vector<State>& states) {
  std::unordered_set<Value> caches;
  for (State& state : states) {
    const Value past = graph.inputs[state.input].value;
    const Value present = graph.outputs[state.output].value;
    const Node* concat = produced_by<Concat>(present);
    const bool is_shared = std::ranges::count(states, state.output, &State::output) > 1;
    if (concat == nullptr || underlying(concat->operands[0]) != past || is_shared) continue;
    state.outer_axis = concat->as<Concat>()->axis;
    caches.insert(present);
  }
  const auto outer_axis = [&](size_t port, size_t State::* side) {
    const auto state = std::ranges::find(states, port, side);
    return state != states.end() ? state->outer_axis : 0;
  };

  const auto input = [&](Builder& b, size_t k) {
    auto [name, type, value] = graph.inputs[k];
    const size_t axis = outer_axis(k, &State::input);
    if (axis == 0) return b.input(name, type, value->shape);
    const Shape shape =
        joined<Dim>({{value->shape[axis]}, sublist(value->shape, 0, axis), sublist(value->shape, axis + 1)});
    return move_axis(b, b.input(name, type, shape), 0, axis);
  };
  const auto rule = [&](Rewriter& b, const Node& node) -> Values {
    if (node.as<Concat>() == nullptr || !caches.contains(node.output())) return {};
    const size_t axis = node.as<Concat>()->axis;
    Values parts;
    for (const Value part : node.operands) parts.push_back(moved(b, part, axis, 0));
    return {move_axis(b, b.concat(parts, 0), 0, axis)};
  };
  const auto output = [&](Builder& b, size_t k, Value value) {
    const size_t axis = outer_axis(k, &State::output);
    return axis == 0 ? value : moved(b, value, axis, 0);
  };
  return fuse_all_maps(Rewriter::run(graph, rule, {input, output}));
}

}  // namespace netkiln
