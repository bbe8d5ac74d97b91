#include "backends/common/weight_uses.hpp"

#include "graph/build/stored_weights.hpp"

namespace netkiln {
namespace {

/// Two copies of fewer cost nothing to speak of.
constexpr int64_t kFewestElements = 1024;

bool counts(Value x) { return x->fixed && x->rank() > 1 && x->size().value() >= kFewestElements && stored_formula(x); }

}  // namespace

bool has_weights(const Node& node) {
  const bool multiplies = node.as<MatMul>() != nullptr || node.as<Conv>() != nullptr || node.as<Recurrent>() != nullptr;
  return multiplies && node.operands[1]->fixed;
}

void WeightUses::count(const Graph& graph) {
  for (const auto& node : graph.nodes) {
    for (const Graph* subgraph : subgraphs_of(*node)) count(*subgraph);
    if (node->outputs.empty() || node->output()->fixed) continue;
    for (const Value input : node->inputs) {
      if (!counts(input)) continue;
      Readers& readers = readers_[fingerprint(input)];
      ++readers.all;
      if (node->as<MatMul>() == nullptr || input != node->operands[1]) continue;
      ++readers.products;
      multiplied_elements_ += input->size().value();
    }
  }
}

WeightUses::Readers WeightUses::readers_of(Value weights) const {
  const auto found = counts(weights) ? readers_.find(fingerprint(weights)) : readers_.end();
  return found != readers_.end() ? found->second : Readers{};
}

}  // namespace netkiln
