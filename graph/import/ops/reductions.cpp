// Operators that combine the elements along axes.

#include <algorithm>
#include <cmath>

#include "graph/import/operators.hpp"
#include "graph/import/ops/activations.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

using Formula = std::function<Expr(const Expr&)>;

/// The axes and attributes of one of the Reduce operators.
struct Reduction {
  explicit Reduction(Context& c) : b(c.b), x(c.input(0)), keep(c.flag("keepdims")) {
    for (const int64_t axis : c.integers_or_input("axes", 1).value_or(Ints{})) {
      if (std::ranges::count(axes, to_axis(axis, x->rank())) == 0) axes.push_back(to_axis(axis, x->rank()));
    }
    if (axes.empty() && !c.flag("noop_with_empty_axes")) axes = axis_range(0, x->rank());
  }

  Value apply(Value value, const Formula& formula) const { return b.map(value->shape, formula(element_of(value))); }
  Value combine(Op op, Value terms) const { return reduce(b, terms, op, axes, keep); }
  Value sum(const Formula& term) const { return combine(Op::Add, apply(x, term)); }
  /// A function that only floats have, applied to a result of any type.
  Value finish(Op op, Value total) const {
    return apply(total, [&](const Expr& e) { return cast(unary(op, as_float(e)), x->type); });
  }

  Builder& b;
  Value x;
  bool keep;
  Axes axes;
};

Expr square(const Expr& x) { return x * x; }

Value mean(const Reduction& r) {
  Dim count = 1;
  for (const size_t axis : r.axes) count *= r.x->shape[axis];
  // The mean of integers fits their type, though their sum may not.
  DType wide = r.x->type;
  if (is_integer(wide)) wide = is_signed_integer(wide) ? DType::Int64 : DType::Uint64;
  const Value total = r.sum([&](const Expr& x) { return cast(x, wide); });
  return r.apply(total, [&](const Expr& sum) { return cast(sum / count, r.x->type); });
}

Value log_sum_exp(const Reduction& r) {
  const Value x = r.apply(r.x, as_float);
  // Subtracting the largest element keeps exp() in range. An infinite one would make NaN of itself.
  const Value shift = r.apply(reduce(r.b, x, Op::Max, r.axes, true),
                              [](const Expr& peak) { return select(unary(Op::Abs, peak) < HUGE_VAL, peak, 0); });
  const Value sum =
      r.combine(Op::Add, r.b.map(x->shape, unary(Op::Exp, element_of(x) - broadcast_element(shift, x->shape))));
  const Expr result = unary(Op::Log, element_of(sum)) + element_of(r.b.reshape(shift, sum->shape));
  return r.b.map(sum->shape, cast(result, r.x->type));
}

/// The int32 position of the largest or smallest element along an axis, which stays as 1. NaN wins, as in NumPy.
Value best_position(Builder& b, Value x, size_t axis, Op best, bool last) {
  const Dim& size = x->shape[axis];
  const Expr value = element_of(x);
  Expr wins = equal(value, broadcast_element(b.reduce(x, {best, axis, axis + 1}), x->shape));
  if (is_float(x->type)) wins = wins | unary(Op::IsNan, value);
  const Value positions = b.map(x->shape, select(wins, coordinate(axis), last ? 0 : size - 1));
  return b.reduce(positions, {last ? Op::Max : Op::Min, axis, axis + 1});
}

Value arg_best(Context& c, Op best) {
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  c.b.guard(is_less(0, x->shape[axis]), "the axis has no elements to choose from");
  const Value position = cast(c.b, best_position(c.b, x, axis, best, c.flag("select_last_index")), DType::Int64);
  return c.flag("keepdims") ? position : squeeze(c.b, position, axis);
}

/// Softmax and its kin. Before opset 13 they work on all axes from "axis" on, taken as one.
Value along_softmax_axis(Context& c, const std::function<Value(Value, size_t)>& operation) {
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  if (c.version() >= 13 || product(x->shape, axis + 1) == 1) return operation(x, axis);
  const Value rows = c.b.reshape(x, joined<Dim>({sublist(x->shape, 0, axis), {product(x->shape, axis)}}));
  return c.b.reshape(operation(rows, axis), x->shape);
}

Value hardmax(Context& c) {
  return along_softmax_axis(c, [&](Value x, size_t axis) {
    const Expr best = broadcast_element(best_position(c.b, x, axis, Op::Max, false), x->shape);
    return c.b.map(x->shape, cast(equal(coordinate(axis), best), x->type));
  });
}

Value cumulative(Context& c, Op combine) {
  Value x = c.input(0);
  const size_t axis = to_axis(c.known_integer(1), x->rank());
  const Dim size = x->shape[axis];
  const auto oriented = [&](Value value) {
    return c.flag("reverse") ? slice(c.b, value, axis, size - 1, size, -1) : value;
  };
  x = c.b.prefix(oriented(x), {combine, axis});
  if (c.flag("exclusive")) {
    x = pad_to(c.b, x, with_element(Shape(x->rank(), 0), axis, 1), x->shape,
               constant(x->type, identity_of(combine, x->type)));
  }
  return oriented(x);
}

/// Each prefix needs a shift of its own to keep exp() in range, so this is a recurrence of one unit without weights.
Value log_cumulative_sum_exp(Context& c) {
  Builder& b = c.b;
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  const Value steps = move_axis(b, x, axis, 0);
  const Dim lines = product(steps->shape, 1);
  const Expr larger = max(Recurrent::state(0, x->type), Recurrent::input(0, x->type));
  const Expr smaller = min(Recurrent::state(0, x->type), Recurrent::input(0, x->type));
  const Expr next = select(unary(Op::Abs, larger) < HUGE_VAL, larger + softplus(smaller - larger), larger);
  const auto filled = [&](const Shape& shape, double value) { return b.map(shape, typed(value, x->type)); };
  const Value y = b.recurrent({.next = {next}}, b.reshape(steps, {steps->shape[0], lines, 1, 1}), filled({1, 1, 1}, 0),
                              filled({1, lines, 1}, -HUGE_VAL), filled({0, 1}, 0))[0];
  return move_axis(b, b.reshape(y, steps->shape), 0, axis);
}

}  // namespace

void add_reductions(OperatorTable& table) {
  using R = const Reduction&;
  const auto add = [&](const std::string& name, Value (*lower)(R)) {
    table.add(name, [=](Context& c) { return lower(Reduction(c)); });
  };
  add("ReduceSum", [](R r) { return r.combine(Op::Add, r.x); });
  add("ReduceProd", [](R r) { return r.combine(Op::Mul, r.x); });
  add("ReduceMin", [](R r) { return r.combine(Op::Min, r.x); });
  add("ReduceMax", [](R r) { return r.combine(Op::Max, r.x); });
  add("ReduceMean", mean);
  add("ReduceSumSquare", [](R r) { return r.sum(square); });
  add("ReduceL1", [](R r) { return r.sum([](const Expr& x) { return unary(Op::Abs, x); }); });
  add("ReduceL2", [](R r) { return r.finish(Op::Sqrt, r.sum(square)); });
  add("ReduceLogSum", [](R r) { return r.finish(Op::Log, r.combine(Op::Add, r.x)); });
  add("ReduceLogSumExp", log_sum_exp);

  table.add("ArgMax", [](Context& c) { return arg_best(c, Op::Max); });
  table.add("ArgMin", [](Context& c) { return arg_best(c, Op::Min); });
  table.add("CumSum", [](Context& c) { return cumulative(c, Op::Add); });
  table.add("CumProd", [](Context& c) { return cumulative(c, Op::Mul); });
  for (const bool log : {false, true}) {
    table.add(log ? "LogSoftmax" : "Softmax", [log](Context& c) {
      return along_softmax_axis(c, [&](Value x, size_t axis) { return c.b.softmax(x, {axis, log}); });
    });
  }
  table.add("LogCumSumExp", log_cumulative_sum_exp);
  table.add("Hardmax", hardmax);
  table.add_function("NegativeLogLikelihoodLoss");
  table.add_function("SoftmaxCrossEntropyLoss");
}

}  // namespace netkiln::importer
