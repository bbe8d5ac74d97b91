#include "backends/wasm/lower_sparse.hpp"

#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/passes/quantised.hpp"

namespace netkiln::wasm {
namespace {

/// In a smaller product, turning the rows and the results costs what the zeros save.
constexpr int64_t kFewestRows = 24, kLeastWidth = 24;
/// A strip of this depth fits the level 2 cache.
constexpr int64_t kMostDepth = 4096;

bool is_mostly_zero(const Tensor& weights, double most_left) {
  const int64_t left = std::ranges::count_if(weights.data<float>(), [](float weight) { return weight != 0; });
  return left > 0 && static_cast<double>(left) <= most_left * static_cast<double>(weights.size());
}

/// As float16 if that loses nothing.
Value smallest_form(Builder& b, const Tensor& values) {
  const Tensor halves = values.converted(DType::Float16);
  if (halves.converted(DType::Float32) != values) return b.constant(values);
  const Tensor bits(DType::Uint16, values.dims());
  std::ranges::copy(halves.bytes(), bits.bytes().begin());
  return stored_weights(b, {values.size()}, unary(Op::FromHalfBits, element_of(b.constant(bits))));
}

/// The three lists of SparseColumns.
Values sparse_columns(Builder& b, const Tensor& weights) {
  const int64_t columns = weights.dims()[1];
  const auto dense = weights.data<float>();
  Ints starts{0};
  Ints depths;
  std::vector<double> values;
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t k = 0; k < weights.dims()[0]; ++k) {
      if (dense[k * columns + column] == 0) continue;
      depths.push_back(k);
      values.push_back(dense[k * columns + column]);
    }
    starts.push_back(std::ssize(depths));
  }
  return {b.constant(Tensor::of_integers(DType::Int32, {columns + 1}, starts)),
          b.constant(Tensor::of_integers(DType::Uint16, {starts.back()}, depths)),
          smallest_form(b, Tensor::of_reals(DType::Float32, {starts.back()}, values))};
}

}  // namespace

Values lower_sparse_product(Builder& b, const Node& node) {
  const Value weights = node.operands[1];
  if (!weights->fixed || weights->type != DType::Float32 || weights->rank() != 2) return {};
  const Shape& shape = node.output()->shape;
  const Dim rows = product(shape, 0, shape.size() - 1);
  const int64_t least_rows = rows.evaluate([](const Dim&) { return 1; });
  const int64_t depth = weights->shape[0].value();
  if (least_rows < kFewestRows || std::min(depth, shape.back().value()) < kLeastWidth || depth > kMostDepth) return {};
  // Integer weights are smaller as they are. A corner rules out most others, and saves decoding them.
  const Expr formula = as_quantised(weights) ? Expr() : stored_formula(weights);
  if (!formula || !is_mostly_zero(decode(formula, {kLeastWidth, kLeastWidth}), 0.5)) return {};
  const Tensor dense = decode(formula, weights->shape);
  if (!is_mostly_zero(dense, 1.0 / 3)) return {};

  const int64_t vectors = whole_blocks(least_rows, 4 * whole_blocks(least_rows, 32));
  return add_call(b, node, joined({{node.operands[0]}, sparse_columns(b, dense)}),
                  {.kernel = "sparse_gemm",
                   .sizes = {{"rows", rows}, {"depth", depth}, {"vectors", vectors}},
                   .tiles = ceil_div(rows, 4 * vectors),
                   .scratch_bytes = 16 * vectors * (depth + 68)});
}

}  // namespace netkiln::wasm
