#include <algorithm>

#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/quantised.hpp"

namespace netkiln {
namespace {

constexpr int64_t kColumnsAtOnce = 64;

/// Whether the levels in each block of a column span 4 bits at most, whichever type they are stored in.
bool are_nibbles(Value matrix, const QuantisedWeights& weights, int64_t block) {
  if (weights.level_bytes < matrix->size().value()) return true;  // This saves decoding them all.
  const int64_t depth = matrix->shape[0].value();
  const int64_t columns = matrix->shape[1].value();
  for (int64_t first = 0; first < columns; first += kColumnsAtOnce) {
    const Tensor piece = decode(at_index(weights.levels, {coordinate(1), coordinate(0) + first}),
                                {std::min(kColumnsAtOnce, columns - first), depth});
    for (int64_t k = 0; k < piece.size();) {
      const auto own = piece.data<int32_t>().subspan(k, std::min(block, depth - k % depth));
      const auto [lowest, highest] = std::ranges::minmax(own);
      if (highest - lowest > 15) return false;
      k += std::ssize(own);
    }
  }
  return true;
}

/// How many activations share a scale in an integer product by this matrix. Nothing if there is no such product.
std::optional<int64_t> rounding_block(Value matrix) {
  const auto weights = matrix->rank() == 2 && matrix->type == DType::Float32 ? as_quantised(matrix) : std::nullopt;
  if (!weights || matrix->shape[0].value() > kDeepestProduct) return std::nullopt;
  const int64_t depth = matrix->shape[0].value();
  if (weights->block == 0 || weights->block >= depth) {
    return are_nibbles(matrix, *weights, depth) ? kRoundedBlock : depth;
  }
  const bool fits = weights->block % kRoundedBlock == 0 && are_nibbles(matrix, *weights, weights->block);
  return fits ? std::optional(kRoundedBlock) : std::nullopt;
}

}  // namespace

Graph round_activations(const Graph& graph, bool everywhere) {
  return Rewriter::run(graph, [&](Rewriter& b, Node node) -> Values {
    if (node.as<MatMul>() == nullptr || (!everywhere && !node.as<MatMul>()->may_round)) return {};
    const Value x = node.operands[0];
    const auto block = rounding_block(node.operands[1]);
    node.primitive = MatMul{.may_round = block.has_value()};
    if (block) node.operands[0] = rounded_rows(b, x->shape, element_of(x), *block);
    return b.copy(node);
  });
}

}  // namespace netkiln
