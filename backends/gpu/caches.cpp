// A cache stays in its home from run to run, and a run writes only the rows that it appends.

#include <algorithm>

#include "backends/common/storage.hpp"
#include "backends/gpu/lower.hpp"

namespace netkiln::gpu {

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
    if (underlying(part) == underlying(node.operands[0])) return {};
    Index at = coordinates(node.output()->shape);
    at[0] = max(at[0] + -node.operands[0]->shape[0], 0);
    const Call call{.kernel = "append", .formulas = {{"element", load(part, at)}}, .operations = part->size()};
    return b.add(call, {node.operands[0]}, {}, {{part->type, node.output()->shape}});
  });
}

}  // namespace netkiln::gpu
