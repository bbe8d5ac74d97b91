#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {

Graph widen_weights(const Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& b, const Node& node) -> Values {
    if (node.as<Map>() == nullptr || !as_halves(node.output())) return {};
    return {b.constant(decode(node.formula, node.output()->shape))};
  });
}

}  // namespace netkiln
