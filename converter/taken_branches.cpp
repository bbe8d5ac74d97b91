#include "converter/taken_branches.hpp"

#include <algorithm>
#include <unordered_map>

#include "graph/build/rewriter.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/eval/evaluate.hpp"

namespace netkiln {
namespace {

Values taken_branch(Rewriter& b, const Node& node, bool is_then) {
  const If& branches = *node.as<If>();
  const size_t middle = branches.then->inputs.size();
  const Values results = is_then ? b.splice(*branches.then, sublist(node.operands, 0, middle))
                                 : b.splice(*branches.otherwise, sublist(node.operands, middle));
  // Where the branches' sizes differ, the If bound a symbol, which later nodes use.
  Shape symbols;
  Exprs sizes;
  for (size_t k = 0; k < results.size(); ++k) {
    for (size_t axis = 0; axis < results[k]->rank(); ++axis) {
      if (node.outputs[k]->shape[axis] == results[k]->shape[axis]) continue;
      symbols.push_back(node.outputs[k]->shape[axis]);
      sizes.emplace_back(results[k]->shape[axis]);
    }
  }
  if (!symbols.empty()) b.add(ReadSizes{symbols}, {b.from_elements({sizes.size()}, DType::Int32, sizes)}, {}, {});
  return results;
}

}  // namespace

Graph with_taken_branches(const Graph& graph, const std::vector<Tensor>& feeds) {
  Graph flat = copy_of(graph);
  const auto is_if = [](const auto& node) { return node->template as<If>() != nullptr && !node->outputs.empty(); };
  // Each round brings the next level of branches to the top.
  while (std::ranges::any_of(flat.nodes, is_if)) {
    std::unordered_map<Dim, bool> holds;
    evaluate(flat, feeds, [&](const Node& node, const Evaluation& evaluation) {
      if (const If* branches = node.as<If>()) holds[branches->condition] = evaluation.size(branches->condition) != 0;
      return evaluation.run();
    });
    flat = Rewriter::run(flat, [&](Rewriter& b, const Node& node) {
      const auto found = is_if(&node) ? holds.find(node.as<If>()->condition) : holds.end();
      return found != holds.end() ? taken_branch(b, node, found->second) : Values{};
    });
  }
  return flat;
}

}  // namespace netkiln
