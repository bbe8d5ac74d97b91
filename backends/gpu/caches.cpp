// A cache stays in its home from run to run, and a run writes only the rows that it appends.

#include <algorithm>

#include "backends/common/storage.hpp"
#include "backends/gpu/lower.hpp"

namespace netkiln::gpu {
namespace {

bool is_among(Value x, const Values& values) { return std::ranges::count(values, underlying(x), underlying) > 0; }

}  // namespace

Graph append_to_caches(const Graph& graph, const std::vector<State>& states) {
  Values caches;
  for (const State& state : states) {
    const Value output = underlying(graph.outputs[state.output].value);
    // What is appended has to be whole rows.
    const bool keeps_rows =
        output->rank() > 1 && columns_of(graph.inputs[state.input].value->shape) == output->shape.back();
    if (keeps_rows && is_cache(graph, state)) caches.push_back(output);
  }
  return Rewriter::run(graph, [&](Rewriter& b, const Node& node) -> Values {
    if (node.as<Concat>() == nullptr || std::ranges::count(caches, node.output()) == 0) return {};
    const Value part = b.concat(sublist(node.operands, 1), 0);
    if (is_among(node.operands[0], {part})) return {};
    return b.add(Call{.kernel = "append", .operations = part->size()}, {node.operands[0], part}, {},
                 {{part->type, node.output()->shape}});
  });
}

Graph fuse_appends(const Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& b, const Node& node) -> Values {
    if (!is_call(node, "append")) return {};
    const Value past = node.operands[0];
    const Value part = node.operands[1];
    Expr element = element_of(part);
    const Node* map = produced_by<Map>(part);
    if (map != nullptr && !part->fixed && b.has_one_use(part) && !is_among(past, map->inputs)) {
      element = map->formula;
      b.absorb(*map);
    }
    Index at = coordinates(node.output()->shape);
    at[0] = at[0] + -past->shape[0];
    Call call = *node.as<Call>();
    call.formulas = {{"element", at_index(element, at)}};
    return b.add(call, {past}, {}, {{part->type, node.output()->shape}});
  });
}

}  // namespace netkiln::gpu
