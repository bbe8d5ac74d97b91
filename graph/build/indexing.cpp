#include "graph/build/indexing.hpp"

#include <algorithm>

#include "graph/ir/limits.hpp"

namespace netkiln {
namespace {

/// split_position() without a division, where each coordinate of `shape` provably moves along just one of the axes.
std::optional<Index> split_linearly(const Expr& position, const Shape& sizes, const Shape& shape) {
  if (sizes.size() == 1) return Index{position};
  const auto affine = as_affine(position, shape.size());
  if (!affine || affine->offset != 0) return std::nullopt;
  const Shape strides = strides_of(sizes);
  Index index(sizes.size(), typed(0, DType::Int32));
  Shape reach(sizes.size(), 0);
  for (size_t own = 0; own < shape.size(); ++own) {
    const Dim& step = affine->steps[own];
    if (step == 0) continue;
    const auto divides = [&](const Dim& stride) { return floor_div(step, stride) * stride == step; };
    const auto axis = static_cast<size_t>(std::ranges::find_if(strides, divides) - strides.begin());
    if (axis == sizes.size() || step.lowest() < 0) return std::nullopt;
    index[axis] = index[axis] + coordinate(own) * floor_div(step, strides[axis]);
    reach[axis] += (shape[own] - 1) * floor_div(step, strides[axis]);
  }
  for (size_t axis = 1; axis < sizes.size(); ++axis) {
    if (is_less(reach[axis], sizes[axis]) != 1) return std::nullopt;
  }
  return index;
}

Expr linearly_before_reshape(const Expr& element, Value original, const Shape& shape) {
  const Shape& reshaped = element->source->shape;
  Index index = coordinates(Shape(original->rank(), 1));
  for (const AxisGroup& group : reshape_groups(original->shape, reshaped)) {
    const Expr position = flat_position(at_axes(element->operands, group.to), at_axes(reshaped, group.to));
    const auto parts = split_linearly(position, at_axes(original->shape, group.from), shape);
    if (!parts) return {};
    for (size_t k = 0; k < parts->size(); ++k) index[group.from[k]] = (*parts)[k];
  }
  return load(original, index);
}

}  // namespace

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

Expr traced_back(Expr element, const Shape& shape) {
  const auto is_linear = [&](const Expr& position) { return as_affine(position, shape.size()).has_value(); };
  while (element->op == Op::Load && element->source->producer != nullptr && !element->source->fixed) {
    const Node& producer = *element->source->producer;
    Expr earlier;
    if (producer.as<Reshape>() != nullptr) earlier = linearly_before_reshape(element, producer.operands[0], shape);
    if (producer.as<Map>() != nullptr) earlier = at_index(producer.formula, element->operands);
    if (!earlier || earlier->op != Op::Load || !std::ranges::all_of(earlier->operands, is_linear)) break;
    element = earlier;
  }
  return element;
}

}  // namespace netkiln
