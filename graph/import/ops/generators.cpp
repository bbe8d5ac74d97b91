// Operators that make a tensor from a few numbers.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

Tensor constant_value(const Context& c) {
  require(c.node().attributes.size() == 1, "it needs exactly one attribute, such as 'value'");
  return std::visit(
      Overloaded{[](const Tensor& tensor) { return tensor; },
                 [](int64_t value) { return Tensor::of_integers(DType::Int64, {}, {value}); },
                 [](double value) { return Tensor::of_reals(DType::Float32, {}, {value}); },
                 [](const Ints& values) { return Tensor::of_integers(DType::Int64, {std::ssize(values)}, values); },
                 [](const Reals& values) { return Tensor::of_reals(DType::Float32, {std::ssize(values)}, values); },
                 [](const auto&) -> Tensor { refuse("strings are not supported"); }},
      c.node().attributes.begin()->second);
}

Items constant_operator(Context& c) {
  const Tensor tensor = constant_value(c);
  return {{c.b.constant(tensor), tensor.type() == DType::Float16}};
}

Items constant_of_shape(Context& c) {
  const auto value = c.get<Tensor>("value", Tensor(DType::Float32, {}));
  require(value.size() == 1, "the attribute 'value' must have one element, not {}", value.size());
  return {map_as(c.b, c.sizes(0), constant(computed_as(value.type()), value.get(0)), value.type())};
}

Items eye_like(Context& c) {
  const DType type = c.has("dtype") ? onnx_type(c.integer("dtype")) : c.items()[0].declared_type();
  const Expr diagonal = equal(coordinate(1) - coordinate(0), std::clamp(c.integer("k"), -limits::kSize, limits::kSize));
  return {map_as(c.b, c.input_of_rank(0, 2)->shape, diagonal, type)};
}

/// The number of elements of a Range. It stays a formula of sizes where it can, so that equal lengths are provably so.
Dim range_length(Context& c) {
  const Expr start = c.scalar(0);
  const Expr limit = c.scalar(1);
  const Expr delta = c.scalar(2);
  c.b.check(c.b.map({}, equal(delta, 0)), "delta cannot be 0");
  const auto whole = [](const Expr& x) -> std::optional<Dim> {
    if (x->op == Op::Cast) return as_dim(x->operands[0]);
    if (x->op == Op::Constant && cast(cast(x, DType::Int64), x->type) == x) return as_dim(cast(x, DType::Int64));
    return as_dim(x);
  };
  const auto first = whole(start);
  const auto last = whole(limit);
  const auto step = whole(delta);
  if (first && last && step) return max(ceil_div(*last - *first, *step), 0);

  const Expr span = limit - start;
  // Division truncates, so an integer span is first moved to just before the next multiple.
  const Expr count = is_float(span->type) ? unary(Op::Ceil, span / delta)
                                          : (span + delta - select(delta < 0, -1, typed(1, span->type))) / delta;
  return max(c.b.sizes(c.b.map({}, cast(count, DType::Int64)))[0], 0);
}

Value range(Context& c) {
  return c.b.map({range_length(c)}, cast(coordinate(0), c.input(0)->type) * c.scalar(2) + c.scalar(0));
}

Value one_hot(Context& c) {
  const Value indices = c.input(0);
  const Dim depth = c.size(1);
  const Value values = with_shape(c.b, c.input(2), {2}, "the off and on values");
  const size_t axis = c.axis(indices->rank() + 1);
  const Shape shape = joined<Dim>({sublist(indices->shape, 0, axis), {depth}, sublist(indices->shape, axis)});
  const Expr given = load(indices, without_element(coordinates(shape), axis));
  const Expr index = cast(given, given->type == DType::Int32 ? DType::Int32 : DType::Int64);
  const Expr on = equal(select(index < 0, index + depth, index), cast(coordinate(axis), index->type));
  return c.b.map(shape, select(on, load(values, {1}), load(values, {0})));
}

}  // namespace

void add_generators(OperatorTable& table) {
  table.add("Constant", constant_operator);
  table.add("ConstantOfShape", constant_of_shape);
  table.add("EyeLike", eye_like);
  table.add("Range", range);
  table.add("OneHot", one_hot);
}

}  // namespace netkiln::importer
