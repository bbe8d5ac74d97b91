// Matrix products.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

Expr times(const Expr& x, double factor) { return factor == 1 ? x : cast(as_float(x) * factor, x->type); }

Value gemm(Context& c) {
  Value left = c.version() < 29 ? c.input_of_rank(0, 2) : c.input_of_rank_at_least(0, 1);
  if (c.flag("transA") && left->rank() > 1) left = move_axis(c.b, left, left->rank() - 1, left->rank() - 2);
  const Value right = transpose(c.b, c.input_of_rank(1, 2), c.flag("transB") ? Axes{1, 0} : Axes{0, 1});
  const Value y = broadcast_matmul(c.b, left, right);
  Expr result = times(element_of(y), c.real("alpha"));
  if (c.has_input(2) && c.real("beta") != 0) {
    const Value bias = c.b.map(c.input(2)->shape, times(element_of(c.input(2)), c.real("beta")));
    result = result + stretched_element(c.b, bias, y->shape);
  }
  return c.b.map(y->shape, result);
}

/// Each row reads its own matrices, so nothing would be gained by tiles of several rows.
Value grouped_matmul(Context& c) {
  Builder& b = c.b;
  const Value x = c.input_of_rank(0, 2);
  const Value w = transpose(b, c.input_of_rank(1, 3), c.flag("transB") ? Axes{0, 2, 1} : Axes{0, 1, 2});
  const Shape shape{b.unify(x->shape[0], c.input_of_rank(2, 2)->shape[0], "the numbers of rows"), c.input(2)->shape[1],
                    w->shape[2]};
  const Dim depth = b.unify(x->shape[1], w->shape[1], "the inner sizes of the product");
  const Index at = coordinates(shape);
  const Expr group = load(checked_positions(b, c.input(2), w->shape[0]), {at[0], at[1]});
  Expr sum = fold(Op::Add, 0, depth, load(x, {at[0], counter(0)}) * load(w, {group, counter(0), at[2]}));
  if (c.has_input(3))
    sum = sum + load(with_shape(b, c.input(3), {w->shape[0], w->shape[2]}, "the bias"), {group, at[2]});
  return b.map(shape, sum);
}

Value linear(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 1);
  const Value y =
      cast(c.b, c.b.matmul(c.b.reshape(x, {x->shape[0], product(x->shape, 1)}), c.input_of_rank(1, 2)), x->type);
  return c.has_input(2) ? c.b.map(y->shape, element_of(y) + stretched_element(c.b, c.input(2), y->shape)) : y;
}

Axes other_axes(Value x, const Axes& axes) {
  Axes others = axis_range(0, x->rank());
  std::erase_if(others, [&](size_t axis) { return std::ranges::count(axes, axis) > 0; });
  return others;
}

Value tensordot(Context& c) {
  const Axes summed_left = to_axes(c.get<Ints>("axes_a"), c.input(0)->rank());
  const Axes summed_right = to_axes(c.get<Ints>("axes_b"), c.input(1)->rank());
  const size_t summed = summed_left.size();
  require(summed == summed_right.size(), "axes_a has {} axes, but axes_b has {}", summed, summed_right.size());
  const Value left = transpose(c.b, c.input(0), joined({other_axes(c.input(0), summed_left), summed_left}));
  const Value right = transpose(c.b, c.input(1), joined({summed_right, other_axes(c.input(1), summed_right)}));
  const size_t kept = left->rank() - summed;
  for (size_t k = 0; k < summed; ++k) c.b.unify(left->shape[kept + k], right->shape[k], "the sizes of paired axes");
  const Value y = c.b.matmul(c.b.reshape(left, {product(left->shape, 0, kept), product(left->shape, kept)}),
                             c.b.reshape(right, {product(right->shape, 0, summed), product(right->shape, summed)}));
  return c.b.reshape(cast(c.b, y, left->type), joined({sublist(left->shape, 0, kept), sublist(right->shape, summed)}));
}

/// One step of Gaussian elimination on matrices [B, n, n], with the largest element of the first column as the pivot.
/// Multiplies `determinant` [B] by the pivot, and returns the matrices [B, n - 1, n - 1] that are left.
Value eliminate(Builder& b, Value x, Value& determinant) {
  const Dim& size = x->shape[1];
  const Shape batch{x->shape[0]};
  const Expr matrix = coordinate(0);
  const Expr candidate = unary(Op::Abs, load(x, {matrix, counter(0), 0}));
  const Value largest = b.map(batch, fold(Op::Max, 0, size, candidate));
  const Value rows =
      b.map(batch, fold(Op::Min, 0, size, select(candidate < element_of(largest), size - 1, counter(0))));
  const Expr row = load(rows, {matrix});
  const Expr pivot = load(x, {matrix, row, 0});
  determinant = b.map(batch, element_of(determinant) * select(equal(row, 0), pivot, -pivot));

  // The pivot's row has changed places with the first.
  const Expr from = select(equal(coordinate(1) + 1, row), 0, coordinate(1) + 1);
  const Expr factor = select(equal(pivot, 0), 0, load(x, {matrix, from, 0}) / pivot);
  const Expr column = coordinate(2) + 1;
  return b.map({x->shape[0], size - 1, size - 1},
               load(x, {matrix, from, column}) - factor * load(x, {matrix, row, column}));
}

Value det(Context& c) {
  constexpr int64_t kLargest = 256;  // Each row costs a few kernels.
  Value x = c.input_of_rank_at_least(0, 2);
  const Shape batch = sublist(x->shape, 0, x->rank() - 2);
  const int64_t size = c.b.unify(x->shape[x->rank() - 2], x->shape.back(), "the rows and columns").value();
  require(size <= kLargest, "matrices of more than {} rows are not supported", kLargest);
  x = c.b.reshape(x, {product(batch), size, size});
  Value determinant = c.b.map({product(batch)}, typed(1, x->type));
  for (int64_t step = 0; step < size; ++step) x = eliminate(c.b, x, determinant);
  return c.b.reshape(determinant, batch);
}

}  // namespace

void add_products(OperatorTable& table) {
  table.add("MatMul", [](Context& c) { return broadcast_matmul(c.b, c.input(0), c.input(1)); });
  table.add("Gemm", gemm);
  table.add("GroupedMatMul", grouped_matmul);
  table.add("Det", det);
  table.add("Linear", linear).schema = make_schema("x w b?", 1);
  table.add("Tensordot", tensordot).schema =
      make_schema("a b", 1, {{"axes_a", required(Kind::Integers)}, {"axes_b", required(Kind::Integers)}});
}

}  // namespace netkiln::importer
