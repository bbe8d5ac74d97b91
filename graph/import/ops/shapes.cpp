// Operators that read or change a shape, and move no element.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

Value shape_operator(Context& c) {
  const Shape& shape = c.input(0)->shape;
  const int64_t rank = std::ssize(shape);
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const Shape part = sublist(shape, clamped(c.integer("start", 0)), clamped(c.integer("end", rank)));
  return c.b.from_elements({part.size()}, DType::Int64, {part.begin(), part.end()});
}

/// Whether a size was read from data, and so may turn out to be Reshape's 0 or -1.
bool comes_from_data(const Dim& size) {
  return std::ranges::any_of(size.symbols(), [](const Dim& symbol) { return symbol.lowest() < 0; });
}

/// The size that makes the products of `from` and of `rest` with it equal. Equal factors cancel first, which keeps a
/// symbolic result simple.
Dim missing_size(Shape from, const Shape& rest) {
  Dim divisor = 1;
  for (const Dim& size : rest) {
    const auto same = std::ranges::find(from, size);
    if (same == from.end()) {
      divisor *= size;
    } else {
      from.erase(same);
    }
  }
  return floor_div(product(from), divisor);
}

Value reshape(Context& c) {
  const Value x = c.input(0);
  const Shape wanted = c.has("shape") ? to_shape(c.get<Ints>("shape")) : c.sizes(1);
  require(wanted.size() <= limits::kInternalRank, "{} axes are over the limit of {}", wanted.size(), limits::kRank);
  const std::string message = fmt::format("cannot reshape {} to {}", to_string(x->shape), to_string(wanted));
  Shape shape;
  Shape is_inferred;
  Dim inferred_count = 0;
  for (Dim size : wanted) {
    const bool special = size.is_constant() || comes_from_data(size);
    inferred_count += is_inferred.emplace_back(special ? is_equal(size, -1) : 0);
    if (special) {
      c.b.guard(is_at_most(-1, size), message);
      size = select(is_inferred.back(), 1, max(size, 0));
      if (!c.flag("allowzero") && shape.size() < x->rank())
        size = select(is_equal(size, 0), x->shape[shape.size()], size);
    }
    shape.push_back(size);
  }
  c.b.guard(is_at_most(inferred_count, 1), message);
  if (inferred_count != 0) {
    require(inferred_count != 1 || product(shape) != 0, "{}", message);
    const Dim inferred = missing_size(x->shape, shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = select(is_inferred[axis], inferred, shape[axis]);
  }
  c.b.guard(is_equal(x->size(), product(shape)), message);
  return c.b.reshape(x, shape);
}

Value flatten(Context& c) {
  const Value x = c.input(0);
  const size_t axis = std::cmp_equal(c.integer("axis"), x->rank()) ? x->rank() : c.axis(x->rank());
  return c.b.reshape(x, {product(x->shape, 0, axis), product(x->shape, axis)});
}

Value squeeze_operator(Context& c) {
  const Value x = c.input(0);
  const Axes axes = to_axes(c.integers_or_input("axes", 1).value_or(Ints{}), x->rank());
  Shape shape;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    const Dim& size = x->shape[axis];
    const bool dropped = axes.empty() ? size == 1 : std::ranges::count(axes, axis) > 0;
    if (!dropped) shape.push_back(size);
    if (dropped && size != 1) {
      c.b.guard(is_equal(size, 1), fmt::format("axis {} of {} must have size 1", axis, to_string(x->shape)));
    } else if (axes.empty() && !size.is_constant()) {
      c.b.guard(1 - is_equal(size, 1),
                fmt::format("it names no axes, so its result has another rank when {} is 1; for that size, convert "
                            "the model with --shape or --dim",
                            size));
    }
  }
  return c.b.reshape(x, shape);
}

Value unsqueeze_operator(Context& c) {
  Shape shape = c.input(0)->shape;
  const Ints given = c.integers_or_input("axes", 1).value_or(Ints{});
  require(given.size() <= limits::kInternalRank, "{} axes are over the limit of {}", given.size(), limits::kRank);
  Axes axes = to_axes(given, shape.size() + given.size());
  std::ranges::sort(axes);
  for (const size_t axis : axes) shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  return c.b.reshape(c.input(0), shape);
}

}  // namespace

void add_shapes(OperatorTable& table) {
  table.add("Shape", shape_operator);
  table.add("Size", [](Context& c) { return c.b.from_elements({}, DType::Int64, {c.input(0)->size()}); });
  table.add("Reshape", reshape);
  table.add("Flatten", flatten);
  table.add("Squeeze", squeeze_operator);
  table.add("Unsqueeze", unsqueeze_operator);
}

}  // namespace netkiln::importer
