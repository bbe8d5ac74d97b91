#include "graph/import/ops/bodies.hpp"

#include "graph/import/ops/stacks.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

const Stack* stack_in(const Item& item) { return item.sequence ? std::get_if<Stack>(&*item.sequence) : nullptr; }
Stack* stack_in(Item& item) { return item.sequence ? std::get_if<Stack>(&*item.sequence) : nullptr; }

}  // namespace

bool is_newer(const Dim& size, const Dim& marker) {
  return std::ranges::any_of(size.symbols(),
                             [&](const Dim& symbol) { return symbol.atom().order > marker.atom().order; });
}

Values tensors_of(const Items& items) {
  Values tensors;
  for (const Item& item : items) {
    const Stack* stack = stack_in(item);
    tensors.push_back(stack != nullptr ? stack->elements : item.tensor());
    if (stack != nullptr) tensors.push_back(stack->sizes);
  }
  return tensors;
}

Items with_tensors(Items items, const Values& tensors) {
  size_t next = 0;
  for (Item& item : items) {
    Stack* stack = stack_in(item);
    (stack != nullptr ? stack->elements : item.value) = tensors.at(next++);
    if (stack != nullptr) stack->sizes = tensors.at(next++);
    item.is_state = false;
  }
  return items;
}

Item ready_to_hand_over(Builder& b, Item item, const Item& like, const Dim& marker) {
  require(item.texts == nullptr && item.keys == nullptr, "strings and maps cannot leave a run-time branch or loop");
  if (!item.sequence) return item;
  TensorType element{DType::Float32, {}};
  if (const Stack* other = stack_in(like); other != nullptr && length_of(*item.sequence) == 0) {
    element.type = other->elements->type;
    for (const Dim& size : std::views::drop(other->elements->shape, 1))
      element.shape.push_back(is_newer(size, marker) ? 0 : size);
    item.half = like.half;
  }
  item.sequence = as_stack(b, *item.sequence, element);
  return item;
}

bool learns_from(const Item& item, const Item& like) {
  const Stack* own = stack_in(item);
  const Stack* other = stack_in(like);
  if (own == nullptr || other == nullptr || length_of(*own) != 0 || length_of(*other) == 0) return false;
  return own->elements->rank() != other->elements->rank() || own->elements->type != other->elements->type;
}

bool take_raggedness(Item& item, const Item& other) {
  require(item.sequence.has_value() == other.sequence.has_value(), "one of its values is both a tensor and a sequence");
  Stack* own = stack_in(item);
  if (own == nullptr) return false;
  const uint32_t both = own->ragged | stack_in(other)->ragged;
  return std::exchange(own->ragged, both) != both;
}

Body build_body(Scope& scope, const std::function<Items(Scope&)>& lower, const Items& likes, const Dim& marker) {
  Items outputs;
  Scope::Built built = scope.build_subgraph([&](Scope& inner) {
    outputs = lower(inner);
    for (size_t k = 0; k < outputs.size(); ++k)
      outputs[k] = ready_to_hand_over(inner.b(), outputs[k], k < likes.size() ? likes[k] : Item{}, marker);
    for (const Value tensor : tensors_of(outputs)) inner.b().output("", tensor->type, tensor);
  });
  return {std::make_shared<const Graph>(std::move(built.graph)), built.captured, outputs, built.warnings};
}

}  // namespace netkiln::importer
