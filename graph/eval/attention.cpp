#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/eval/scope.hpp"

namespace netkiln::eval {
namespace {

/// The softmax of a query's scores for the keys `first` up to `end`.
std::vector<double> weights_of(const Tensor& scores, int64_t first, int64_t end) {
  std::vector<double> weights;
  double peak = -HUGE_VAL;
  for (int64_t k = first; k < end; ++k) peak = std::max(peak, weights.emplace_back(scores.real(k)));
  for (double& weight : weights) weight = std::exp(weight - peak);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

Tensor attention(const Attention& attention, const std::vector<Tensor>& operands, const Scope& scope) {
  const Tensor& q = operands[0];
  const Tensor& k = operands[1];
  const Tensor& v = operands[2];
  const int64_t queries = q.dims()[1];
  const int64_t heads = q.dims()[2];
  const int64_t depth = q.dims()[3];
  const int64_t keys = k.dims()[1];
  const int64_t groups = k.dims()[2];
  const int64_t width = v.dims()[3];
  const int64_t rows = q.dims()[0] * queries * heads;
  const auto dims = [&](int64_t last) { return Ints{q.dims()[0], queries, heads, last}; };
  const auto row_of_key = [&](int64_t row, int64_t key) {
    return (row / heads / queries * keys + key) * groups + row % heads / (heads / groups);
  };

  Tensor products(q.type(), dims(keys));
  for (int64_t at = 0; at < products.size(); ++at) {
    const int64_t left = at / keys * depth;
    const int64_t right = row_of_key(at / keys, at % keys) * depth;
    double sum = 0;
    for (int64_t d = 0; d < depth; ++d) sum += q.real(left + d) * k.real(right + d);
    products.set(at, {.real = sum});
  }
  const Tensor scores = evaluate_formula(attention.score, dims(keys), scope, {{0, products}});
  const Tensor firsts = evaluate_formula(attention.first_key ? attention.first_key : Expr(0), dims(1), scope);
  const Tensor ends = evaluate_formula(attention.end_key ? attention.end_key : Expr(keys), dims(1), scope);

  Tensor result(q.type(), dims(width));
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = std::max<int64_t>(firsts.integer(row), 0);
    const auto weights = weights_of(scores, row * keys + first, row * keys + std::min(ends.integer(row), keys));
    if (weights.empty() || (attention.zeros_for_nan && std::isnan(weights[0]))) continue;
    for (int64_t column = 0; column < width; ++column) {
      double sum = 0;
      for (int64_t key = first; const double weight : weights)
        sum += weight * v.real(row_of_key(row, key++) * width + column);
      result.set(row * width + column, {.real = sum});
    }
  }
  return result;
}

}  // namespace netkiln::eval
