#include "graph/build/decompose.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {

Graph decompose_attention(Graph graph, const std::function<bool(const Node&)>& lacks_kernel) {
  bool found = false;
  Graph decomposed = Rewriter::run(graph, [&](Rewriter& b, const Node& node) -> Values {
    if (node.as<Attention>() == nullptr || !lacks_kernel(node)) return {};
    found = true;
    return {decompose(b, node)};
  });
  return found ? fuse_all_maps(fuse_elementwise(std::move(decomposed))) : std::move(graph);
}

}  // namespace netkiln
