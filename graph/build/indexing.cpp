#include "graph/build/indexing.hpp"

#include "graph/ir/limits.hpp"

namespace netkiln {

Expr without_clamps(Expr position) {
  while ((position->op == Op::Min || position->op == Op::Max) && as_dim(position->operands[1])) {
    position = Expr(position->operands[0]);
  }
  return position;
}

bool may_read_nothing(const Expr& load) {
  for (size_t axis = 0; axis < load->operands.size(); ++axis) {
    // A position that steps through the axis unclamped exists only if the axis has elements.
    const Expr& position = load->operands[axis];
    const bool walks = depends_on(position, kCoordinateBits) && as_affine(position, limits::kInternalRank);
    if (!walks && load->source->shape[axis].lowest() <= 0) return true;
  }
  return false;
}

Axes spanning_axes(const Shape& shape) {
  Axes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

std::vector<AxisGroup> reshape_groups(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  AxisGroup rest{spanning_axes(from), spanning_axes(to)};
  const auto first_group = [&]() -> AxisGroup {
    for (size_t i = 1; i < rest.from.size(); ++i) {
      for (size_t j = 1; j < rest.to.size(); ++j) {
        AxisGroup group{sublist(rest.from, 0, i), sublist(rest.to, 0, j)};
        if (product(at_axes(from, group.from)) == product(at_axes(to, group.to))) return group;
      }
    }
    return rest;
  };
  while (!rest.from.empty() || !rest.to.empty()) {
    const AxisGroup& group = groups.emplace_back(first_group());
    rest = {sublist(rest.from, group.from.size()), sublist(rest.to, group.to.size())};
  }
  return groups;
}

Expr before_reshape(const Expr& element, Value original) {
  const Shape& shape = element->source->shape;
  Index index = coordinates(Shape(original->rank(), 1));
  for (const AxisGroup& group : reshape_groups(original->shape, shape)) {
    if (group.from.size() != 1) return {};
    index[group.from[0]] = flat_position(at_axes(element->operands, group.to), at_axes(shape, group.to));
  }
  return load(original, index);
}

}  // namespace netkiln
