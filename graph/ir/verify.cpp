#include <unordered_set>

#include "graph/ir/error.hpp"
#include "graph/ir/graph.hpp"

namespace netkiln {
namespace {

void verify_formula(const Node& node) {
  const bool is_map = node.as<Map>() != nullptr;
  if (!node.formula) return invariant(!is_map, "a Map has no formula");
  const Value output = node.output();
  invariant(node.formula->type == output->type, "a formula's type is not its output's");
  invariant(!depends_on(node.formula, kCounterBits), "a counter is used outside its fold");
  invariant((node.formula->variables & kCoordinateBits) >> output->rank() == 0, "a coordinate has no axis");
  if (is_map) return invariant(!depends_on(node.formula, kArgumentBit), "a Map has an argument");

  invariant(takes_epilogue(node.primitive), "this primitive takes no epilogue");
  invariant(!depends_on(node.formula, kFoldBit), "an epilogue has a fold");
  for (const Expr& load : loads_of(node.formula)) {
    invariant(epilogue_access(load, output->shape).has_value(), "an epilogue loads in a way that only a Map may");
  }
}

}  // namespace

void require_sizes_within_limit(const Graph& graph) {
  for (const auto& node : graph.nodes) {
    for (const Graph* subgraph : subgraphs_of(*node)) require_sizes_within_limit(*subgraph);
    try {
      for (const Value output : node->outputs) checked_size(output->type, static_sizes(output->shape));
    } catch (const Error& error) {
      refuse("{}{}", node->origins.empty() ? "" : node->origins.front() + ": ", error.what());
    }
  }
}

void verify(const Graph& graph) {
  require_sizes_within_limit(graph);
  std::unordered_set<Value> defined;
  for (const auto& value : graph.values) {
    invariant(value->type != DType::Float16, "a value is float16");
    if (value->constant) defined.insert(value.get());
  }
  for (const Port& input : graph.inputs) defined.insert(input.value);
  for (const auto& node : graph.nodes) {
    for (const Value input : node->inputs) invariant(defined.contains(input), "a value is read before it is made");
    verify_formula(*node);
    for (const Graph* subgraph : subgraphs_of(*node)) verify(*subgraph);
    for (const Value output : node->outputs) {
      invariant(output->producer == node.get() && defined.insert(output).second, "a value is made twice");
    }
  }
  for (const Port& output : graph.outputs) invariant(defined.contains(output.value), "an output is never made");
}

}  // namespace netkiln
