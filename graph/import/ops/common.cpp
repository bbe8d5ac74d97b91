#include "graph/import/ops/common.hpp"

#include <algorithm>

#include "graph/build/folding.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {

Item map_as(Builder& b, const Shape& shape, const Expr& body, DType declared_type) {
  if (declared_type != DType::Float16) return {b.map(shape, cast(body, declared_type))};
  // A float64 is rounded before it is narrowed, so that it is rounded only once.
  const Expr real = is_float(body->type) ? body : cast(body, DType::Float32);
  return {b.map(shape, cast(unary(Op::RoundToHalf, real), DType::Float32)), true};
}

Expr as_float(const Expr& x) {
  return is_float(x->type) ? x : cast(x, bytes_of(x->type) <= 2 ? DType::Float32 : DType::Float64);
}

Expr saturated_to(const Expr& x, DType type) {
  const auto limit = [&](Scalar bound) { return cast(constant(type, bound), x->type); };
  return cast(clamp(x, limit(lowest_of(type)), limit(highest_of(type))), type);
}

Value aligned_at(Builder& b, Value x, size_t axis, size_t rank) {
  if (axis + x->rank() > rank) refuse("{} doesn't fit at axis {} of rank {}", to_string(x->shape), axis, rank);
  return b.reshape(x, joined({x->shape, Shape(rank - axis - x->rank(), 1)}));
}

Expr along_axis(Builder& b, Value list, size_t axis, const Dim& size, std::string_view what) {
  if (list->size() == 1) return load(list, Index(list->rank(), 0));
  return load(with_shape(b, b.reshape(list, {list->size()}), {size}, what), {coordinate(axis)});
}

Expr stretched_element(Builder& b, Value x, const Shape& shape) {
  expand(b, x, shape);  // For its guards. Nothing reads the copy, so it is dropped.
  return broadcast_element(x, shape);
}

Value with_shape(Builder& b, Value x, const Shape& shape, std::string_view what) {
  if (x->shape == shape) return x;
  const std::string message = fmt::format("{} must have shape {}, not {}", what, to_string(shape), to_string(x->shape));
  require_fit(x->rank() == shape.size(), "{}", message);
  for (size_t axis = 0; axis < shape.size(); ++axis) b.guard(is_equal(x->shape[axis], shape[axis]), message);
  return b.reshape(x, shape);
}

Value checked_reshape(Builder& b, Value x, const Shape& shape) {
  if (x->size() != product(shape)) {
    b.guard(is_equal(x->size(), product(shape)),
            fmt::format("cannot reshape {} to {}", to_string(x->shape), to_string(shape)));
  }
  return b.reshape(x, shape);
}

Dim divide_evenly(Builder& b, const Dim& size, const Dim& parts, std::string_view what) {
  const Dim quotient = floor_div(size, parts);
  b.guard(is_equal(quotient * parts, size), fmt::format("{}, {}, is not a multiple of {}", what, size, parts));
  return quotient;
}

Value split_heads(Builder& b, Value x, const Dim& heads) {
  return b.reshape(x, {x->shape[0], x->shape[1], heads, divide_evenly(b, x->shape[2], heads, "the hidden size")});
}

Value as_three_axes(Builder& b, Value x, size_t first, size_t last) {
  return b.reshape(x, {product(x->shape, 0, first), product(x->shape, first, last), product(x->shape, last)});
}

Values split_along(Builder& b, Value x, size_t axis, const Shape& sizes) {
  const std::string message = fmt::format("cannot split an axis of size {} into {}", x->shape[axis], to_string(sizes));
  Dim total = 0;
  for (const Dim& size : sizes) {
    b.guard(is_at_most(0, size), message);
    total += size;
  }
  b.guard(is_equal(total, x->shape[axis]), message);
  Values parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(b, x, axis, start, size));
    start += size;
  }
  return parts;
}

Value checked_positions(Builder& b, Value indices, const Dim& size) {
  const Expr narrow = cast(element_of(indices), DType::Int32);
  // The index is compared with the size, which a small type may not hold.
  const Expr index = bytes_of(indices->type) < 4 ? narrow : element_of(indices);
  const Expr position = select(narrow < 0, narrow + size, narrow);
  const std::optional<Tensor> known = cheaply_known_tensor(indices);
  if (!known) {
    b.check(b.map(indices->shape, (index < -size) | (index >= size)),
            fmt::format("an index is out of range for an axis of size {}", size));
    return b.map(indices->shape, clamp_index(position, size));
  }
  bool any_negative = false;
  int64_t farthest = 0;
  const auto reach = [](int64_t value) { return std::min(value < 0 ? ~value : value, limits::kSize); };
  for (int64_t k = 0; k < known->size(); ++k) {
    const int64_t value = known->integer(k);
    any_negative |= value < 0;
    if (reach(value) > reach(farthest)) farthest = value;
  }
  if (known->size() > 0) {
    b.guard(is_less(reach(farthest), size),
            fmt::format("the index {} is out of range for an axis of size {}", farthest, size));
  }
  return b.map(indices->shape, any_negative ? position : narrow);
}

}  // namespace netkiln::importer
