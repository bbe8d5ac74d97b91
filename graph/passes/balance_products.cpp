#include <algorithm>
#include <cmath>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// A much wider matrix is an output layer, whose weights an embedding may share.
constexpr int64_t kWidest = 8;
constexpr double kLargestFactor = 16;

/// The length of each row of the matrix, as a multiple of the median one. Nothing if there is no such length.
std::optional<Tensor> row_factors(const Tensor& matrix) {
  const int64_t columns = matrix.dims()[1];
  std::vector<double> squares(matrix.dims()[0]);
  for (int64_t k = 0; const double weight : matrix.data<float>()) squares[k++ / columns] += weight * weight;
  if (!std::ranges::all_of(squares, [](double square) { return std::isfinite(square); })) return std::nullopt;
  std::vector<double> sorted = squares;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  if (median == 0) return std::nullopt;
  for (double& square : squares) square = std::clamp(std::sqrt(square / median), 1 / kLargestFactor, kLargestFactor);
  return Tensor::of_reals(DType::Float32, {matrix.dims()[0]}, squares);
}

}  // namespace

Graph balance_products(const Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& b, Node node) -> Values {
    if (node.as<MatMul>() == nullptr || produced_by<Normalize>(underlying(node.operands[0])) == nullptr) return {};
    const Value x = node.operands[0];
    const Value weights = node.operands[1];
    if (!weights->constant || weights->type != DType::Float32 || weights->rank() != 2 || !is_large_weight(weights))
      return {};
    const bool is_shared = b.old_uses().only_reader(node.output()->producer->operands[1]) == nullptr;
    if (is_shared || weights->shape[1].value() > kWidest * weights->shape[0].value()) return {};
    const auto found = row_factors(*weights->constant);
    if (!found) return {};
    const Value factors = b.constant(*found);
    node.operands = {b.map(x->shape, element_of(x) * load(factors, {coordinate(x->rank() - 1)})),
                     b.constant(decode(element_of(weights) / load(factors, {coordinate(0)}), weights->shape))};
    return b.copy(node);
  });
}

}  // namespace netkiln
