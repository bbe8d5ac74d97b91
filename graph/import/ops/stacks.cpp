#include "graph/import/ops/stacks.hpp"

#include "graph/import/ops/common.hpp"

namespace netkiln::importer {

Dim length_of(const Sequence& sequence) {
  const auto* stack = std::get_if<Stack>(&sequence);
  return stack != nullptr ? stack->elements->shape[0] : Dim(std::get<Values>(sequence).size());
}

Stack as_stack(Builder& b, const Sequence& sequence, const TensorType& like) {
  if (length_of(sequence) == 0) {
    return {b.map(joined({Shape{0}, like.shape}), typed(0, like.type)),
            b.map({0, like.shape.size()}, typed(0, DType::Int32))};
  }
  if (const auto* stack = std::get_if<Stack>(&sequence)) return *stack;
  std::vector<Stack> parts;
  for (const Value x : std::get<Values>(sequence)) {
    parts.push_back(
        {unsqueeze(b, x, 0), b.from_elements({1, x->rank()}, DType::Int32, {x->shape.begin(), x->shape.end()})});
  }
  return one_after_the_other(b, parts);
}

Stack unstacked(Builder& b, Value x) {
  const Dim rank = x->rank() - 1;
  return {x, expand(b, b.from_elements({1, rank}, DType::Int32, {x->shape.begin() + 1, x->shape.end()}),
                    {x->shape[0], rank})};
}

Stack one_after_the_other(Builder& b, const std::vector<Stack>& parts) {
  std::vector<Stack> filled = parts;
  std::erase_if(filled, [](const Stack& part) { return part.elements->shape[0] == 0; });
  if (filled.empty()) return parts.at(0);
  Shape largest = filled[0].elements->shape;
  uint32_t ragged = 0;
  for (const Stack& part : filled) {
    const Shape& shape = part.elements->shape;
    require(shape.size() == largest.size(),
            "a sequence whose elements differ in rank must have a length and positions that are known at conversion");
    ragged |= part.ragged;
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      if (shape[axis] != largest[axis]) ragged |= 1U << (axis - 1);
      largest[axis] = max(largest[axis], shape[axis]);
    }
  }
  Values elements;
  Values sizes;
  for (const Stack& part : filled) {
    const Shape shape = with_element(largest, 0, part.elements->shape[0]);
    elements.push_back(pad_to(b, part.elements, Shape(shape.size(), 0), shape, 0));
    sizes.push_back(part.sizes);
  }
  return {b.concat(elements, 0), b.concat(sizes, 0), ragged};
}

Stack rearranged(Builder& b, const Stack& stack, const Dim& count, const Expr& position) {
  const auto rows = [&](Value x) {
    const Shape shape = with_element(x->shape, 0, count);
    return b.map(shape, load(x, with_element(coordinates(shape), 0, clamp_index(position, x->shape[0]))));
  };
  return {rows(stack.elements), rows(stack.sizes), stack.ragged};
}

Dim size_at(Builder& b, const Stack& stack, const Expr& position, size_t axis) {
  const Dim& largest = stack.elements->shape[1 + axis];
  if (!is_ragged(stack, axis)) return largest;
  return min(max(b.sizes(b.map({}, load(stack.sizes, {position, axis})))[0], 0), largest);
}

Value element_at(Builder& b, const Stack& stack, const Expr& position) {
  Shape shape;
  while (shape.size() + 1 < stack.elements->rank()) shape.push_back(size_at(b, stack, position, shape.size()));
  return b.map(shape, load(stack.elements, joined<Expr>({{position}, coordinates(shape)})));
}

}  // namespace netkiln::importer
