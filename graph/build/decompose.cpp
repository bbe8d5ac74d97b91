#include "graph/build/decompose.hpp"

#include <algorithm>
#include <cmath>

#include "graph/build/tensor_ops.hpp"

namespace netkiln {
namespace {

Expr concat_formula(const Concat& concat, const Values& parts, const Index& at) {
  const Expr& position = at[concat.axis];
  const auto middle = parts.size() / 2;
  if (middle == 0)
    return load(parts[0], with_element(at, concat.axis, clamp_index(position, parts[0]->shape[concat.axis])));
  Dim split = 0;
  for (size_t k = 0; k < middle; ++k) split += parts[k]->shape[concat.axis];
  return select(position < split, concat_formula(concat, sublist(parts, 0, middle), at),
                concat_formula(concat, sublist(parts, middle), with_element(at, concat.axis, position + -split)));
}

Expr product_of(const Expr& a, const Expr& b) {
  return cast(a, product_type(a->type)) * cast(b, product_type(b->type));
}

Expr matmul_formula(Value a, Value b, const Index& at) {
  const Index right = sublist(with_element(at, at.size() - 2, counter(0)), at.size() - b->rank());
  return fold(Op::Add, 0, a->shape.back(),
              product_of(load(a, with_element(at, at.size() - 1, counter(0))), load(b, right)));
}

Expr conv_formula(const Conv& conv, Value x, Value w, const Index& at) {
  const Index taps = window_counters(conv.window);
  const Tap tap = window_tap(conv.window, spatial_of(x), sublist(at, 1), taps);
  const int loop = static_cast<int>(conv.window.rank());
  const Dim group_channels = w->shape[w->rank() - 2];
  const Expr group = conv.groups == 1 ? 0 : at.back() / floor_div(w->shape.back(), conv.groups);
  const Expr pixel = load(x, joined<Expr>({{at[0]}, tap.position, {group * group_channels + counter(loop)}}));
  const Expr term = product_of(pixel, load(w, joined<Expr>({taps, {counter(loop), at.back()}})));
  return fold_window(Op::Add, conv.window, select(tap.inside, fold(Op::Add, loop, group_channels, term), 0));
}

Expr pool_formula(const Pool& pool, Value x, const Index& at) {
  const Tap tap = window_tap(pool.window, spatial_of(x), sublist(at, 1), window_counters(pool.window));
  const Expr pixel = load(x, joined<Expr>({{at[0]}, tap.position, {at.back()}}));
  const Expr counts = pool.combine == Op::Max && is_float(x->type) ? tap.inside & ~unary(Op::IsNan, pixel) : tap.inside;
  return fold_window(pool.combine, pool.window,
                     select(counts, pixel, constant(x->type, identity_of(pool.combine, x->type))));
}

Expr reduce_formula(const Reduce& reduce, Value x, Index at) {
  for (size_t axis = reduce.first; axis < reduce.last; ++axis)
    at[axis] = counter(static_cast<int>(axis - reduce.first));
  Expr body = load(x, at);
  for (size_t axis = reduce.last; axis-- > reduce.first;) {
    body = fold(reduce.combine, static_cast<int>(axis - reduce.first), x->shape[axis], body);
  }
  return body;
}

Expr softmax_formula(Builder& b, const Softmax& softmax, Value x) {
  const auto along_axis = [&](Value value, Op combine) {
    return broadcast_element(b.reduce(value, {combine, softmax.axis, softmax.axis + 1}), x->shape);
  };
  const Expr shifted = element_of(x) - along_axis(x, Op::Max);
  const Value powers = b.map(x->shape, unary(Op::Exp, shifted));
  const Expr sum = along_axis(powers, Op::Add);
  return softmax.log ? shifted - unary(Op::Log, sum) : element_of(powers) / sum;
}

Expr normalize_formula(Builder& b, const Normalize& normalize, Value x) {
  const auto sum = [&](const Expr& term) {
    return broadcast_element(b.reduce(b.map(x->shape, term), {Op::Add, normalize.axis, normalize.axis + 1}), x->shape);
  };
  const Dim length = x->shape[normalize.axis];
  Expr centred = element_of(x);
  if (normalize.kind == Normalize::Kind::Standard) centred = centred - sum(centred) / length;
  const Expr squares = sum(centred * centred);
  if (normalize.kind == Normalize::Kind::Length) return centred / (unary(Op::Sqrt, squares) + normalize.epsilon);
  return centred / unary(Op::Sqrt, squares / length + normalize.epsilon);
}

Expr attention_formula(Builder& b, const Attention& attention, const Values& operands, const Index& at) {
  const Value q = operands[0];
  const Dim group = floor_div(q->shape[2], operands[1]->shape[2]);
  // The products have their heads before their steps, each head with a copy of its keys and values.
  const auto by_head = [&](Value x, const Expr& head) {
    const Shape shape{x->shape[0], q->shape[2], x->shape[1], x->shape[3]};
    return b.map(shape, load(x, {coordinate(0), coordinate(2), head, coordinate(3)}));
  };
  const Value keys = move_axis(b, by_head(operands[1], coordinate(1) / group), 2, 3);
  const Value products = b.matmul(by_head(q, coordinate(1)), keys);
  const auto restated = [&](const Expr& formula) {
    const Expr moved = at_index(formula, {coordinate(0), coordinate(2), coordinate(1), coordinate(3)});
    return rewrite(moved, [&](const Expr& part) { return part->op == Op::Argument ? element_of(products) : part; });
  };
  Expr seen = typed(1, DType::Bool);
  if (attention.first_key) seen = seen & (coordinate(3) >= restated(attention.first_key));
  if (attention.end_key) seen = seen & (coordinate(3) < restated(attention.end_key));
  const Value scores = b.map(products->shape, select(seen, restated(attention.score), -HUGE_VAL));
  const Expr weight = element_of(b.softmax(scores, {3}));
  const Expr counts = attention.zeros_for_nan ? seen & ~unary(Op::IsNan, weight) : seen;
  const Value mixed =
      b.matmul(b.map(products->shape, select(counts, weight, 0)), by_head(operands[2], coordinate(1) / group));
  return load(mixed, {at[0], at[2], at[1], at[3]});
}

Expr scatter_formula(Builder& b, const Scatter& scatter, const Values& operands, const Index& at) {
  const Value rows = operands[1];
  const Value updates = operands[2];
  const Expr kept = load(operands[0], at);
  const Expr targets_row = equal(load(rows, {counter(0)}), at[0]);
  if (scatter.combine) {
    const Expr nothing = constant(updates->type, identity_of(*scatter.combine, updates->type));
    const Expr update = select(targets_row, load(updates, {counter(0), at[1]}), nothing);
    return binary(*scatter.combine, kept, fold(*scatter.combine, 0, rows->shape[0], update));
  }
  const Value last_update =
      b.map({operands[0]->shape[0]}, fold(Op::Max, 0, rows->shape[0], select(targets_row, counter(0), -1)));
  const Expr update = load(last_update, {at[0]});
  return select(update < 0, kept, load(updates, {max(update, 0), at[1]}));
}

/// An element's rank is the number of those that come before it.
Expr top_k_formula(Builder& b, const TopK& top_k, Value x, const Index& at) {
  const auto less = [](const Expr& p, const Expr& q) {
    return is_float(p->type) ? (p < q) | (unary(Op::IsNan, q) & ~unary(Op::IsNan, p)) : p < q;
  };
  const auto beats = [&](const Expr& p, const Expr& q) { return top_k.largest ? less(q, p) : less(p, q); };
  const Expr other = load(x, {coordinate(0), counter(0)});
  const Expr before = beats(other, element_of(x)) | (~beats(element_of(x), other) & (counter(0) < coordinate(1)));
  const Value ranks = b.map(x->shape, fold(Op::Add, 0, x->shape[1], cast(before, DType::Int32)));
  return fold(Op::Max, 0, x->shape[1], select(equal(load(ranks, {at[0], counter(0)}), at[1]), counter(0), 0));
}

}  // namespace

Value decompose(Builder& b, const Node& node) {
  if (node.outputs.size() != 1 || node.operands.empty()) return nullptr;
  const Shape& shape = node.output()->shape;
  const Index at = coordinates(shape);
  const Values& in = node.operands;
  if (const auto* p = node.as<Fourier>()) return decompose_fourier(b, *p, in[0], shape[1]);
  Expr result;
  if (const auto* p = node.as<Softmax>()) result = softmax_formula(b, *p, in[0]);
  if (const auto* p = node.as<Concat>()) result = concat_formula(*p, in, at);
  if (node.as<MatMul>() != nullptr) result = matmul_formula(in[0], in[1], at);
  if (const auto* p = node.as<Conv>()) result = conv_formula(*p, in[0], in[1], at);
  if (const auto* p = node.as<Pool>()) result = pool_formula(*p, in[0], at);
  if (const auto* p = node.as<Reduce>()) result = reduce_formula(*p, in[0], at);
  if (const auto* p = node.as<Normalize>()) result = normalize_formula(b, *p, in[0]);
  if (const auto* p = node.as<Attention>()) result = attention_formula(b, *p, in, at);
  if (const auto* p = node.as<Scatter>()) result = scatter_formula(b, *p, in, at);
  if (const auto* p = node.as<TopK>()) result = top_k_formula(b, *p, in[0], at);
  if (const auto* p = node.as<Prefix>()) {
    result = fold(p->combine, 0, at[p->axis] + 1, load(in[0], with_element(at, p->axis, counter(0))));
  }
  return result ? b.map(shape, with_epilogue(node, result)) : nullptr;
}

Value conv_as_product(Builder& b, const Node& node) {
  const Conv& conv = *node.as<Conv>();
  const Value x = node.operands[0];
  const Value w = node.operands[1];
  const Shape& shape = node.output()->shape;
  const Shape pixels = sublist(shape, 0, shape.size() - 1);
  const Dim taps = product(to_shape(conv.window.kernel));
  const Dim channels = w->shape[w->rank() - 2];
  const Dim filters = floor_div(shape.back(), conv.groups);

  const auto is_one = [](int64_t value) { return value == 1; };
  const bool pointwise = taps == 1 && spatial_of(x) == spatial_of(node.output()) &&
                         std::ranges::all_of(conv.window.strides, is_one) &&
                         conv.window.pads == Shape(conv.window.rank(), 0);
  const Value columns = pointwise ? x : im2col(b, x, conv.window, spatial_of(node.output()));
  if (conv.groups == 1) {
    const Value rows = b.reshape(columns, joined<Dim>({pixels, {taps * channels}}));
    return b.add(MatMul{}, {rows, b.reshape(w, {taps * channels, filters})}, node.formula,
                 {{node.output()->type, shape}})[0];
  }
  const Value left = move_axis(b, b.reshape(columns, {product(pixels), taps, conv.groups, channels}), 2, 0);
  const Value right = move_axis(b, b.reshape(w, {taps * channels, conv.groups, filters}), 1, 0);
  const Value products = b.matmul(b.reshape(left, {conv.groups, product(pixels), taps * channels}), right);
  return apply_epilogue(b, node, b.reshape(move_axis(b, products, 0, 1), shape));
}

Expr with_epilogue(const Node& node, const Expr& result) {
  if (!node.formula) return result;
  return rewrite(node.formula, [&](const Expr& part) { return part->op == Op::Argument ? result : part; });
}

Value apply_epilogue(Builder& b, const Node& node, Value result) {
  return b.map(result->shape, with_epilogue(node, element_of(result)));
}

}  // namespace netkiln
