// Sequences. One stays a list of values for as long as its length and the positions in it are known at conversion.

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/stacks.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

const Sequence& sequence_input(const Context& c) {
  const std::optional<Sequence>& sequence = c.items().at(0).sequence;
  if (!sequence) refuse("expected a sequence, not a tensor");
  return *sequence;
}

Items as_sequence(Sequence elements, bool half) { return {{nullptr, half, std::move(elements)}}; }

/// Input k as an int32 position among `places`, or else the last of them. A negative one counts from the end of the
/// sequence. It is a constant if the input and the length are.
Expr position_input(const Context& c, size_t k, const Dim& places) {
  const Dim length = length_of(sequence_input(c));
  c.b.guard(is_less(0, places), "the sequence is empty");
  if (!c.has_input(k)) return typed(places - 1, DType::Int32);
  const Expr given = c.input(k)->fixed ? typed(c.size(k), DType::Int64) : c.scalar(k);
  c.b.check(c.b.map({}, (given < -length) | (given >= places)),
            fmt::format("the position is out of range for a sequence of {}", length));
  return clamp_index(cast(select(given < 0, given + length, given), DType::Int32), places);
}

/// The input as a list, if it is one and the position is known.
const Values* list_at(const Context& c, const Expr& position) {
  return position->op == Op::Constant ? std::get_if<Values>(&sequence_input(c)) : nullptr;
}

/// Consecutive parts of an axis, with the int32 `lengths`.
Stack split_into_stack(Builder& b, Value x, size_t axis, Value lengths, const Dim& longest) {
  const Expr start = element_of(b.prefix(lengths, {Op::Add, 0})) - element_of(lengths);
  const Shape shape = joined({lengths->shape, with_element(x->shape, axis, longest)});
  const Index at = sublist(coordinates(shape), 1);
  const Value elements = b.map(shape, load(x, with_element(at, axis, clamp_index(start + at[axis], x->shape[axis]))));
  const Value whole = b.from_elements({x->rank()}, DType::Int32, {x->shape.begin(), x->shape.end()});
  const Expr size = select(equal(coordinate(1), axis), element_of(lengths), load(whole, {coordinate(1)}));
  return {elements, b.map({shape[0], x->rank()}, size), 1U << axis};
}

Sequence split_by_list(const Context& c, Value x, size_t axis) {
  Builder& b = c.b;
  if (c.input_of_rank(1, 1)->size().is_constant()) return split_along(b, x, axis, c.sizes(1));
  const Value lengths = cast(b, c.input(1), DType::Int32);
  const auto combined = [&](Op op) { return element_of(reduce(b, lengths, op, {0}, false)); };
  b.check(b.map({}, (combined(Op::Min) < 0) | ~equal(combined(Op::Add), x->shape[axis])),
          "the sizes don't add up to that of the axis");
  return split_into_stack(b, x, axis, lengths, max(b.sizes(b.map({}, combined(Op::Max)))[0], 0));
}

Sequence split_evenly(const Context& c, Value x, size_t axis) {
  Builder& b = c.b;
  const Dim& total = x->shape[axis];
  const Dim chunk = c.has_input(1) ? c.size(1) : 1;
  const bool squeezes = !c.has_input(1) && !c.flag("keepdims");
  b.guard(is_less(0, chunk), fmt::format("cannot split {} into parts of {}", total, chunk));
  const Dim count = ceil_div(total, chunk);
  // A list costs a node for each part, and a stack the same few whatever its length.
  constexpr int64_t kLongestList = 1024;
  if (count.is_constant() && count.value() <= kLongestList) {
    Shape sizes;
    while (std::ssize(sizes) < count.value()) sizes.push_back(min(chunk, total - chunk * sizes.size()));
    Values parts = split_along(b, x, axis, sizes);
    for (Value& part : parts) part = squeezes ? squeeze(b, part, axis) : part;
    return parts;
  }
  if (chunk != 1)
    return split_into_stack(b, x, axis, b.map({count}, min(total - coordinate(0) * chunk, chunk)), min(chunk, total));
  const Value rows = move_axis(b, x, axis, 0);
  const Value elements = squeezes ? rows : unsqueeze(b, rows, 1 + axis);
  const Shape shape = sublist(elements->shape, 1);
  const Value sizes = b.from_elements({shape.size()}, DType::Int32, {shape.begin(), shape.end()});
  return Stack{elements, expand(b, sizes, {count, shape.size()})};
}

Items split_to_sequence(Context& c) {
  const Value x = c.input(0);
  const bool is_listed = c.has_input(1) && c.input(1)->rank() > 0;
  return as_sequence((is_listed ? split_by_list : split_evenly)(c, x, c.axis(x->rank())), c.items()[0].half);
}

/// Guards that the elements agree on all axes but `free_axis`, and drops their padding there.
Value without_padding(Builder& b, const Stack& stack, std::optional<size_t> free_axis) {
  Value x = stack.elements;
  for (size_t axis = 0; axis + 1 < x->rank(); ++axis) {
    if (axis == free_axis || !is_ragged(stack, axis)) continue;
    const Dim size = size_at(b, stack, 0, axis);
    b.check(b.map({x->shape[0]}, ~equal(load(stack.sizes, {coordinate(0), axis}), size)),
            fmt::format("the sequence's elements differ in the size of axis {}", axis));
    x = slice(b, x, 1 + axis, 0, size);
  }
  return x;
}

Value concat_stack(const Context& c, const Stack& stack) {
  Builder& b = c.b;
  const size_t rank = stack.elements->rank() - 1;
  if (c.flag("new_axis")) return move_axis(b, without_padding(b, stack, {}), 0, c.axis(rank + 1));
  const size_t axis = c.axis(rank);
  const Value parts = move_axis(b, without_padding(b, stack, axis), 0, axis);
  const Shape places = sublist(parts->shape, axis, axis + 2);
  const Value all = b.reshape(parts, with_element(without_element(parts->shape, axis), axis, product(places)));
  if (!is_ragged(stack, axis)) return all;
  const Value is_filled = b.map(places, coordinate(1) < load(stack.sizes, {coordinate(0), axis}));
  return c.apply("Compress", {all, b.reshape(is_filled, {product(places)})}, {{"axis", static_cast<int64_t>(axis)}});
}

Items concat_from_sequence(Context& c) {
  const Sequence& sequence = sequence_input(c);
  const bool half = c.items()[0].half;
  c.b.guard(is_less(0, length_of(sequence)), "the sequence is empty");
  if (const auto* stack = std::get_if<Stack>(&sequence)) return {{concat_stack(c, *stack), half}};
  Values parts = std::get<Values>(sequence);
  const size_t axis = c.axis(parts[0]->rank() + (c.flag("new_axis") ? 1 : 0));
  for (Value& part : parts) {
    require(part->rank() >= axis, "the elements of the sequence have different ranks");
    if (c.flag("new_axis")) part = unsqueeze(c.b, part, axis);
  }
  return {{c.b.concat(parts, axis), half}};
}

Items sequence_at(Context& c) {
  const Expr position = position_input(c, 1, length_of(sequence_input(c)));
  const Values* list = list_at(c, position);
  return {{list != nullptr ? list->at(position->constant.integer)
                           : element_at(c.b, as_stack(c.b, sequence_input(c)), position),
           c.items()[0].half}};
}

Items sequence_insert(Context& c) {
  const Dim length = length_of(sequence_input(c));
  const Expr position = position_input(c, 2, length + 1);
  const Values added{c.input(1)};
  const bool half = c.items()[1].half;
  if (const Values* list = list_at(c, position)) {
    const auto at = static_cast<size_t>(position->constant.integer);
    return as_sequence(joined({sublist(*list, 0, at), added, sublist(*list, at)}), half);
  }
  const Stack appended = one_after_the_other(c.b, {as_stack(c.b, sequence_input(c)), as_stack(c.b, added)});
  if (!c.has_input(2)) return as_sequence(appended, half);
  const Expr k = coordinate(0);
  return as_sequence(
      rearranged(c.b, appended, length + 1, select(k < position, k, select(equal(k, position), length, k - 1))), half);
}

Items sequence_erase(Context& c) {
  const Dim length = length_of(sequence_input(c));
  const Expr position = position_input(c, 1, length);
  const bool half = c.items()[0].half;
  if (const Values* list = list_at(c, position))
    return as_sequence(without_element(*list, position->constant.integer), half);
  const Expr k = coordinate(0);
  return as_sequence(rearranged(c.b, as_stack(c.b, sequence_input(c)), length - 1, select(k < position, k, k + 1)),
                     half);
}

}  // namespace

void add_sequences(OperatorTable& table) {
  table.add("SequenceEmpty", [](Context&) { return as_sequence(Values{}, false); });
  table.add("SequenceConstruct", [](Context& c) { return as_sequence(c.inputs(), c.items()[0].half); });
  table.add("SequenceLength",
            [](Context& c) { return c.b.from_elements({}, DType::Int64, {length_of(sequence_input(c))}); });
  // An optional that a node makes from a value always holds it.
  table.add("Optional", [](Context& c) {
    require(c.has_input(0), "an empty optional is not supported");
    return c.items();
  });
  table.add("OptionalGetElement", [](Context& c) { return c.items(); });
  table.add("OptionalHasElement", [](Context& c) { return c.b.map({}, typed(c.has_input(0) ? 1 : 0, DType::Bool)); });
  table.add("SequenceAt", sequence_at);
  table.add("SequenceInsert", sequence_insert);
  table.add("SequenceErase", sequence_erase);
  table.add("SplitToSequence", split_to_sequence);
  table.add("ConcatFromSequence", concat_from_sequence);
}

}  // namespace netkiln::importer
