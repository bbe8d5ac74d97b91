// Checks each primitive's operands, and infers its results.

#include "graph/build/builder.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

void require_same_type(Value a, Value b) {
  require(a->type == b->type, "the operands have different types, {} and {}", a->type, b->type);
}

void require_float(Value x) { require(is_float(x->type), "expected float values, not {}", x->type); }

Shape windowed_shape(Value x, const Window& window, const Shape& spatial, const Dim& channels) {
  require(x->rank() == window.rank() + 2 && spatial.size() == window.rank(),
          "a window over {} axes needs an input of rank {}, not {}", window.rank(), window.rank() + 2, x->rank());
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    require(window.kernel[axis] > 0 && window.strides[axis] > 0 && window.dilations[axis] > 0,
            "kernel sizes, strides and dilations must be positive");
  }
  Shape shape = spatial;
  shape.insert(shape.begin(), x->shape[0]);
  shape.push_back(channels);
  return shape;
}

}  // namespace

Value Builder::add_one(Primitive primitive, Values operands, const TensorType& result) {
  return add(std::move(primitive), std::move(operands), {}, {result})[0];
}

Value Builder::map(const Shape& shape, const Expr& body) { return add(Map{}, {}, body, {{body->type, shape}})[0]; }

Value Builder::reshape(Value x, const Shape& shape) {
  const Dim surplus = x->size() - product(shape);
  if (surplus.is_constant() && surplus != 0) {
    throw Unfit(fmt::format("cannot reshape {} to {}", to_string(x->shape), to_string(shape)));
  }
  return add_one(Reshape{}, {x}, {x->type, shape});
}

Value Builder::concat(const Values& parts, size_t axis) {
  Shape shape = parts.at(0)->shape;
  shape.at(axis) = 0;
  Values filled;
  for (const Value part : parts) {
    require_same_type(parts[0], part);
    require_fit(part->rank() == shape.size(), "the parts have different ranks, {} and {}", shape.size(), part->rank());
    for (size_t k = 0; k < shape.size(); ++k) {
      shape[k] = k == axis ? shape[k] + part->shape[k]
                           : unify(shape[k], part->shape[k], fmt::format("the parts' sizes on axis {}", k));
    }
    if (part->shape[axis] != 0) filled.push_back(part);
  }
  if (filled.size() <= 1) return reshape(filled.empty() ? parts[0] : filled[0], shape);
  for (Value& part : filled) {
    Shape unified = shape;
    unified[axis] = part->shape[axis];
    part = reshape(part, unified);
  }
  return add_one(Concat{axis}, filled, {parts[0]->type, shape});
}

Value Builder::matmul(Value a, Value b, const MatMul& matmul) {
  require_same_type(a, b);
  require(a->type != DType::Bool, "cannot multiply bool matrices");
  invariant(a->rank() >= 2 && (b->rank() == 2 || b->rank() == a->rank()), "MatMul's ranks don't match");
  Shape left = a->shape;
  Shape right = b->shape;
  const size_t depth = right.size() - 2;
  left.back() = right[depth] = unify(left.back(), right[depth], "the inner sizes of the product");
  for (size_t k = 0; k < depth; ++k) left[k] = right[k] = unify(left[k], right[k], "the batch sizes");
  Shape shape = left;
  shape.back() = right.back();
  return add_one(matmul, {reshape(a, left), reshape(b, right)}, {product_type(a->type), shape});
}

Value Builder::conv(Value x, Value w, const Conv& conv, const Shape& output_spatial) {
  require_same_type(x, w);
  require(w->rank() == x->rank(), "the weights have rank {}, and the input rank {}", w->rank(), x->rank());
  const Shape shape = windowed_shape(x, conv.window, output_spatial, w->shape.back());
  require(conv.groups > 0 && shape.back().value() % conv.groups == 0, "{} filters don't divide into {} groups",
          shape.back(), conv.groups);
  Shape input = x->shape;
  input.back() = unify(input.back(), w->shape[w->rank() - 2].value() * Dim(conv.groups),
                       "the input's channels and those that the weights expect");
  return add_one(conv, {reshape(x, input), w}, {product_type(x->type), shape});
}

Value Builder::pool(Value x, const Pool& pool, const Shape& output_spatial) {
  require(x->rank() > 2, "pooling needs an input of rank 3 or more, not {}", x->rank());
  return add_one(pool, {x}, {x->type, windowed_shape(x, pool.window, output_spatial, x->shape.back())});
}

Value Builder::reduce(Value x, const Reduce& reduce) {
  require(x->type != DType::Bool || reduce.combine == Op::Min || reduce.combine == Op::Max,
          "cannot add or multiply bool values");
  Shape shape = x->shape;
  for (size_t axis = reduce.first; axis < reduce.last; ++axis) shape.at(axis) = 1;
  return shape == x->shape ? x : add_one(reduce, {x}, {x->type, shape});
}

Value Builder::prefix(Value x, const Prefix& prefix) {
  require(x->type != DType::Bool, "cannot add or multiply bool values");
  return add_one(prefix, {x}, {x->type, x->shape});
}

Value Builder::softmax(Value x, const Softmax& softmax) {
  require_float(x);
  return add_one(softmax, {x}, {x->type, x->shape});
}

Value Builder::normalize(Value x, const Normalize& normalize) {
  require_float(x);
  return add_one(normalize, {x}, {x->type, x->shape});
}

Value Builder::attention(Value q, Value k, Value v, Attention attention) {
  require_float(q);
  for (const Value operand : {k, v}) require_same_type(q, operand);
  invariant(q->rank() == 4 && k->rank() == 4 && v->rank() == 4, "Attention's ranks are wrong");
  const Dim batch = unify(unify(q->shape[0], k->shape[0], "the batch sizes"), v->shape[0], "the batch sizes");
  const Dim keys = unify(k->shape[1], v->shape[1], "the numbers of keys and values");
  const Dim groups = unify(k->shape[2], v->shape[2], "the numbers of the keys' and the values' heads");
  const Dim depth = unify(q->shape[3], k->shape[3], "the sizes of a query and a key");
  const Dim queries = q->shape[1];
  const Dim heads = q->shape[2];
  require(heads == groups || (groups.value() > 0 && heads.value() % groups.value() == 0),
          "{} heads don't divide among {} heads of keys", heads, groups);
  Primitive primitive = std::move(attention);
  for (Expr* formula : formulas_of(primitive))
    *formula = at_index(*formula, coordinates({batch, queries, heads, keys}));
  return add_one(primitive,
                 {reshape(q, {batch, queries, heads, depth}), reshape(k, {batch, keys, groups, depth}),
                  reshape(v, {batch, keys, groups, v->shape[3]})},
                 {q->type, {batch, queries, heads, v->shape[3]}});
}

Values Builder::recurrent(const Recurrent& recurrent, Value x, Value r, Value initial, Value parameters) {
  require_float(x);
  for (const Value operand : {r, initial, parameters}) require_same_type(x, operand);
  invariant(x->rank() == 4 && r->rank() == 3 && initial->rank() == 3 && parameters->rank() == 2,
            "Recurrent's ranks are wrong");
  const Dim units = r->shape[0].value();
  for (const Value operand : {x, r, initial, parameters}) unify(operand->shape.back(), units, "the hidden sizes");
  const Dim batch = unify(x->shape[1], initial->shape[1], "the batch sizes of the input and the initial state");
  const Shape state{recurrent.next.size(), batch, units};
  return add(recurrent, {reshape(x, {x->shape[0], batch, x->shape[2], units}), r, reshape(initial, state), parameters},
             {}, {{x->type, {x->shape[0], batch, units}}, {x->type, state}});
}

Value Builder::scatter(Value data, Value rows, Value updates, const Scatter& scatter) {
  require_same_type(data, updates);
  invariant(data->rank() == 2 && rows->rank() == 1 && updates->rank() == 2 && rows->type == DType::Int32,
            "Scatter's operands are wrong");
  unify(rows->shape[0], updates->shape[0], "the numbers of indices and updates");
  unify(data->shape[1], updates->shape[1], "the sizes of the data's and the updates' slices");
  return add_one(scatter, {data, rows, updates}, {data->type, data->shape});
}

Value Builder::top_k(Value x, const Dim& k, const TopK& top_k) {
  invariant(x->rank() == 2, "TopK takes rows");
  guard(is_at_most(k, x->shape[1]), fmt::format("cannot take {} of {} elements", k, x->shape[1]));
  return add_one(top_k, {x}, {DType::Int32, {x->shape[0], k}});
}

Values Builder::suppress(Value boxes, Value scores, Value limit, Value overlap, Value least) {
  for (const Value x : {boxes, scores, overlap, least})
    require(x->type == DType::Float32, "boxes and scores must be float32");
  invariant(boxes->rank() == 3 && scores->rank() == 3 && limit->type == DType::Int32, "Suppress's operands are wrong");
  return add(Suppress{}, {boxes, scores, limit, overlap, least}, {},
             {{DType::Int32, scores->shape}, {DType::Int32, {scores->shape[0], scores->shape[1]}}});
}

Value Builder::fourier(Value x, const Dim& terms, const Fourier& fourier) {
  require_float(x);
  invariant(x->rank() == 4, "Fourier's rank is wrong");
  require(x->shape[3] == 1 || x->shape[3] == 2, "the last axis must be 1 for real values or 2 for complex ones, not {}",
          x->shape[3]);
  guard(is_less(0, x->shape[1]), "a transform cannot have the length 0");
  return add_one(fourier, {x}, {x->type, {x->shape[0], terms, x->shape[2], 2}});
}

}  // namespace netkiln
