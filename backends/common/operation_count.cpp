#include "backends/common/operation_count.hpp"

#include <algorithm>

namespace netkiln {

Dim operation_count(const Node& node) {
  if (node.outputs.empty()) return 0;
  if (const auto* call = node.as<Call>()) return call->operations;
  const Dim results = node.output()->size();
  if (node.as<MatMul>() != nullptr) return results * node.operands[0]->shape.back() * 2;
  if (node.as<Conv>() != nullptr)
    return results * product(node.operands[1]->shape, 0, node.operands[1]->rank() - 1) * 2;
  if (node.as<Attention>() != nullptr) return (results + node.operands[0]->size()) * node.operands[1]->shape[1] * 2;
  if (node.as<Recurrent>() != nullptr) return results * product(node.operands[1]->shape, 1) * 2;
  if (const auto* pool = node.as<Pool>()) return results * product(to_shape(pool->window.kernel));
  // A typical length has ten halvings, of five operations for each point.
  if (node.as<Fourier>() != nullptr) return product(node.operands[0]->shape, 0, 3) * 50;
  if (node.as<Suppress>() != nullptr) return results;
  if (node.as<Map>() == nullptr) return node.operands.empty() ? results : node.operands[0]->size();

  int64_t steps = 0;
  int64_t repeats = 1;
  for (const Expr& part : nodes_of(node.formula)) {
    if (traits_of(part->op).is_computed() && part->type != DType::Int32) ++steps;
    if (part->op != Op::Fold || part->operands[0]->op != Op::Constant) continue;
    repeats = std::min<int64_t>(repeats * part->operands[0]->constant.integer, 1 << 20);
  }
  return results * (std::max<int64_t>(steps, 1) * repeats);
}

}  // namespace netkiln
