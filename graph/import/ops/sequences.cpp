// Sequences whose length is known at conversion. They are lists of values here, and back ends never see one.

#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

const Values& sequence_input(const Context& c, size_t k = 0) {
  const std::optional<Values>& sequence = c.items().at(k).sequence;
  if (!sequence) refuse("expected a sequence, not a tensor");
  return *sequence;
}

Items as_sequence(Values elements, bool half) { return {{nullptr, half, std::move(elements)}}; }

/// Input k as a position among `places`. A negative one counts from the end of the sequence.
size_t position_input(const Context& c, size_t k, size_t places) {
  const int64_t length = std::ssize(sequence_input(c));
  const int64_t given = c.size(k).value();
  const int64_t position = given < 0 ? given + length : given;
  require(position >= 0 && std::cmp_less(position, places), "position {} is out of range for a sequence of {}", given,
          length);
  return position;
}

Value stacked(Builder& b, Values parts, size_t axis) {
  for (Value& part : parts) {
    require(part->rank() >= axis, "the elements of the sequence have different ranks");
    part = unsqueeze(b, part, axis);
  }
  return b.concat(parts, axis);
}

Items split_to_sequence(Context& c) {
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  Shape sizes;
  if (c.has_input(1) && c.input(1)->rank() > 0) {
    sizes = c.sizes(1);
  } else {
    const int64_t total = x->shape[axis].value();
    const int64_t chunk = c.has_input(1) ? c.size(1).value() : 1;
    require(chunk > 0 && total / chunk <= limits::kListLength, "cannot split {} into parts of {}", total, chunk);
    sizes.assign(total / chunk, chunk);
    if (total % chunk != 0) sizes.emplace_back(total % chunk);
  }
  Values parts = split_along(c.b, x, axis, sizes);
  if (!c.has_input(1) && !c.flag("keepdims")) {
    for (Value& part : parts) part = squeeze(c.b, part, axis);
  }
  return as_sequence(parts, c.items()[0].half);
}

Items concat_from_sequence(Context& c) {
  const Values& parts = sequence_input(c);
  require(!parts.empty(), "the sequence is empty");
  const size_t rank = parts[0]->rank();
  return {{c.flag("new_axis") ? stacked(c.b, parts, c.axis(rank + 1)) : c.b.concat(parts, c.axis(rank)),
           c.items()[0].half}};
}

Items sequence_at(Context& c) {
  const Values& elements = sequence_input(c);
  const bool half = c.items()[0].half;
  if (c.input(1)->fixed || elements.empty()) return {{elements[position_input(c, 1, elements.size())], half}};
  const Value all = stacked(c.b, elements, 0);
  const Expr position = element_of(checked_positions(c.b, checked_reshape(c.b, c.input(1), {}), elements.size()));
  const Shape shape = sublist(all->shape, 1);
  return {{c.b.map(shape, load(all, joined<Expr>({{position}, coordinates(shape)}))), half}};
}

Items sequence_insert(Context& c) {
  const Values& elements = sequence_input(c);
  const size_t position = c.has_input(2) ? position_input(c, 2, elements.size() + 1) : elements.size();
  return as_sequence(joined<Value>({sublist(elements, 0, position), {c.input(1)}, sublist(elements, position)}),
                     c.items()[1].half);
}

Items sequence_erase(Context& c) {
  const Values& elements = sequence_input(c);
  require(!elements.empty(), "the sequence is empty");
  const size_t position = c.has_input(1) ? position_input(c, 1, elements.size()) : elements.size() - 1;
  return as_sequence(without_element(elements, position), c.items()[0].half);
}

Items sequence_map(Context& c) {
  const SourceGraph& body = c.graph("body");
  const size_t length = sequence_input(c).size();
  require(c.scope().may_unroll(static_cast<int64_t>(length) * (std::ssize(body.nodes) + 1)),
          "a sequence of {} is too long", length);
  std::vector<Values> outputs(body.outputs.size());
  Items results(outputs.size());
  for (size_t n = 0; n < length; ++n) {
    Items inputs = c.items();
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (!inputs[k].sequence) continue;
      require(sequence_input(c, k).size() == length, "the sequences have different lengths");
      inputs[k] = {sequence_input(c, k)[n], inputs[k].half};
    }
    results = c.scope().lower(body, inputs);
    for (size_t k = 0; k < outputs.size(); ++k) outputs[k].push_back(results[k].tensor());
  }
  for (size_t k = 0; k < outputs.size(); ++k) results[k] = {nullptr, results[k].half, outputs[k]};
  return results;
}

}  // namespace

void add_sequences(OperatorTable& table) {
  table.add("SequenceEmpty", [](Context&) { return as_sequence({}, false); });
  table.add("SequenceConstruct", [](Context& c) { return as_sequence(c.inputs(), c.items()[0].half); });
  table.add("SequenceLength",
            [](Context& c) { return c.b.from_elements({}, DType::Int64, {sequence_input(c).size()}); });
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
  table.add("SequenceMap", sequence_map);
  table.add("SplitToSequence", split_to_sequence, OnGpu::IfSizesKnown);
  table.add("ConcatFromSequence", concat_from_sequence);
}

}  // namespace netkiln::importer
