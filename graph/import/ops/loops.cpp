// Loop, Scan and SequenceMap. A short loop is unrolled, so that GPUs can run it too.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/bodies.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/random.hpp"
#include "graph/import/ops/stacks.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

constexpr int64_t kUnrolledTrips = 32;

/// What the three have in common.
struct Iteration {
  Dim trips;
  Items carried;
  size_t stacked;  ///< The number of results that collect a slice from each trip.
  /// Lowers one trip in a scope: from its int64 number and the carried values, to (go on, carried..., slices...).
  std::function<Items(Scope&, Value, const Items&)> trip;
  Axes lists;  ///< The carried sequences to which each trip only appends one element.
};

Value truth(Builder& b) { return b.map({}, typed(1, DType::Bool)); }

std::vector<Shape> shapes_of(const Values& values) {
  std::vector<Shape> shapes;
  for (const Value value : values) shapes.push_back(value->shape);
  return shapes;
}

/// Opens each of `shapes` that a trip turns out to change, and says whether there was one.
bool open_changed_sizes(const Builder& b, const Values& first, const Values& after_trip, std::vector<Shape>& shapes) {
  bool opened = false;
  for (size_t k = 0; k < shapes.size(); ++k) {
    const Value before = first[k];
    const Value after = after_trip[k];
    if (after->type != before->type || after->rank() != before->rank()) {
      refuse("a carried value changes its type or rank, from {}{} to {}{}", before->type, to_string(shapes[k]),
             after->type, to_string(after->shape));
    }
    for (size_t axis = 0; axis < after->rank(); ++axis) {
      if (shapes[k][axis] != before->shape[axis] || shapes[k][axis] == after->shape[axis]) continue;
      shapes[k][axis] = b.unknown_size();
      opened = true;
    }
  }
  return opened;
}

/// Lowers the body until the carried values come out as they go in. `shapes` are then those of their tensors.
Body settled_body(Context& c, Iteration& loop, int64_t first_trip, std::vector<Shape>& shapes, const Dim& marker) {
  for (Item& item : loop.carried) item = ready_to_hand_over(c.b, item, {}, marker);
  shapes = shapes_of(tensors_of(loop.carried));
  const auto lower = [&](Scope& inner) {
    Builder& b = inner.b();
    const Value number = b.input("", DType::Int64, {});
    Values inputs;
    for (const Value tensor : tensors_of(loop.carried))
      inputs.push_back(b.input("", tensor->type, shapes[inputs.size()]));
    if (const Value seed = inner.seed()) inner.set_seed(seed_of_trip(b, seed, number));
    return loop.trip(inner, b.map({}, element_of(number) + first_trip), with_tensors(loop.carried, inputs));
  };
  std::vector<bool> has_learnt(loop.carried.size());
  while (true) {
    const Body body = build_body(c.scope(), lower, joined({Items(1), loop.carried}), marker);
    bool learnt = false;
    bool changed = false;
    for (size_t k = 0; k < loop.carried.size(); ++k) {
      const Item& after = body.outputs[1 + k];
      changed |= take_raggedness(loop.carried[k], after);
      if (has_learnt[k] || !learns_from(loop.carried[k], after)) continue;
      loop.carried[k] = ready_to_hand_over(c.b, loop.carried[k], after, marker);
      learnt = has_learnt[k] = true;
    }
    if (learnt) {
      shapes = shapes_of(tensors_of(loop.carried));
    } else if (!open_changed_sizes(c.b, tensors_of(loop.carried), sublist(tensors_of(body.outputs), 1), shapes) &&
               !changed) {
      return body;
    }
  }
}

/// The trips from `first_trip` on, as a Loop. `loop` holds the values that are carried into that trip. Gives
/// nothing if one of the last `even` slices may change its shape from trip to trip.
std::optional<Items> run_time_loop(Context& c, Iteration loop, int64_t first_trip, const Dim& trips, size_t even = 0) {
  const Dim marker = c.b.unknown_size();
  const auto outside = [&](Shape shape) {
    for (Dim& size : shape) size = is_newer(size, marker) ? c.b.unknown_size() : size;
    return shape;
  };
  std::vector<Shape> shapes;
  const Body body = settled_body(c, loop, first_trip, shapes, marker);
  for (const Item& slice : sublist(body.outputs, body.outputs.size() - even)) {
    if (outside(slice.tensor()->shape) != slice.tensor()->shape) return std::nullopt;
  }
  for (const std::string& warning : body.warnings) c.scope().warn(warning);
  const Values operands = tensors_of(loop.carried);
  Items outputs = sublist(body.outputs, 1);
  std::vector<TensorType> results;
  for (size_t k = 0; k < shapes.size(); ++k) results.push_back({operands[k]->type, outside(shapes[k])});
  for (size_t k = 0; k < loop.carried.size(); ++k) take_raggedness(outputs[k], loop.carried[k]);
  const Value go_on = body.outputs[0].tensor();
  const Dim count = go_on->is_known() && is_number(go_on->element(0), 1) ? trips : c.b.unknown_size();
  for (const Item& slice : sublist(outputs, loop.carried.size())) {
    results.push_back({slice.tensor()->type, joined<Dim>({{count}, outside(slice.tensor()->shape)})});
  }
  return with_tensors(outputs,
                      c.b.add(Loop{trips, shapes.size(), body.graph}, joined({operands, body.captured}), {}, results));
}

/// The same, with what is appended to lists collected as slices where it can be. A list that is carried is copied in
/// every trip.
Items collecting_loop(Context& c, const Iteration& loop, int64_t first_trip, const Dim& trips) {
  Iteration collecting = loop;
  for (const size_t k : loop.lists) collecting.carried[k] = {truth(c.b)};  // This only keeps the list's place.
  collecting.trip = [&](Scope& scope, Value number, Items state) {
    for (const size_t k : loop.lists) state[k] = {.sequence = Values{}};
    Items results = loop.trip(scope, number, state);
    for (const size_t k : loop.lists) {
      const Item list = std::exchange(results[1 + k], {truth(scope.b())});
      results.push_back({std::get<Values>(list.sequence.value()).at(0), list.half});
    }
    return results;
  };
  std::optional<Items> results = run_time_loop(c, collecting, first_trip, trips, loop.lists.size());
  if (!results) return run_time_loop(c, loop, first_trip, trips).value();
  for (const size_t k : std::views::reverse(loop.lists)) {
    const Item slices = results->back();
    results->pop_back();
    const Stack added = unstacked(c.b, slices.value);
    const Stack before =
        as_stack(c.b, loop.carried[k].sequence.value(), {slices.value->type, sublist(slices.value->shape, 1)});
    (*results)[k] = {.half = slices.half, .sequence = one_after_the_other(c.b, {before, added})};
  }
  return *results;
}

/// Returns (carried..., stacked...). Trips are unrolled for as long as it is known that they happen.
Items iterate(Context& c, Iteration loop) {
  const int64_t most_trips =
      std::ranges::any_of(loop.carried, [](const Item& item) { return item.sequence.has_value(); }) ? limits::kSize
                                                                                                    : kUnrolledTrips;
  const bool unrolls = loop.trips.is_constant() && loop.trips.value() <= most_trips &&
                       c.scope().may_unroll(loop.trips.value() * (std::ssize(c.graph("body").nodes) + 1));
  const size_t carried = loop.carried.size();
  std::vector<Items> stacks(loop.stacked);
  Dim go_on = 1;
  int64_t done = 0;
  for (; unrolls && go_on == 1 && done < loop.trips.value(); ++done) {
    const Items results = loop.trip(c.scope(), c.b.map({}, typed(done, DType::Int64)), loop.carried);
    go_on = done + 1 == loop.trips ? 0 : c.b.sizes(results[0].tensor())[0];
    loop.carried = sublist(results, 1, 1 + carried);
    for (size_t k = 0; k < loop.stacked; ++k) {
      const Item& slice = results[1 + carried + k];
      stacks[k].push_back({unsqueeze(c.b, slice.tensor(), 0), slice.half});
    }
  }
  Items results = loop.carried;
  // Without a single trip, only the body can say what the stacked results look like.
  if (const Dim left = go_on * (loop.trips - done); left != 0 || (done == 0 && loop.stacked > 0)) {
    const Items rest = collecting_loop(c, loop, done, left);
    results = sublist(rest, 0, carried);
    for (size_t k = 0; k < loop.stacked; ++k) stacks[k].push_back(rest[carried + k]);
  }
  for (const Items& stack : stacks) {
    Values parts;
    for (const Item& part : stack) parts.push_back(part.value);
    // A loop that makes no trip gives 0 for the sizes that only a trip would tell.
    if (parts.size() > 1)
      parts.back() = checked_reshape(c.b, parts.back(), with_element(parts[0]->shape, 0, parts.back()->shape[0]));
    results.push_back({c.b.concat(parts, 0), stack[0].half});
  }
  return results;
}

/// Whether a Loop's body does nothing with carried value `k` but append to it, once.
bool only_appends(const SourceGraph& body, size_t k) {
  Names reads;
  for (const SourceNode& node : body.nodes) std::ranges::copy(node.reads(), std::back_inserter(reads));
  for (const SourcePort& output : body.outputs) reads.push_back(output.name);
  const Names ends{body.inputs[2 + k].name, body.outputs[1 + k].name};
  const auto appends = [&](const SourceNode& node) {
    return node.op == "SequenceInsert" && node.inputs.size() == 2 && node.inputs[0] == ends[0] &&
           node.outputs == Names{ends[1]};
  };
  return std::ranges::any_of(body.nodes, appends) &&
         std::ranges::all_of(ends, [&](const std::string& name) { return std::ranges::count(reads, name) == 1; });
}

Items loop_operator(Context& c) {
  const SourceGraph& body = c.graph("body");
  const Items carried = sublist(c.items(), 2);
  require(body.inputs.size() == 2 + carried.size() && body.outputs.size() >= 1 + carried.size(),
          "with {} carried values, its body needs {} inputs and at least {} outputs", carried.size(),
          2 + carried.size(), 1 + carried.size());

  Dim trips = c.has_input(0) ? max(min(c.size(0), limits::kSize), 0) : limits::kSize;
  if (c.has_input(1)) trips *= c.size(1);
  const auto trip = [&](Scope& scope, Value number, const Items& state) {
    Builder& b = scope.b();
    const auto as_declared = [&](Value scalar, const SourcePort& port) -> Item {
      return {b.reshape(scalar, Shape(port.shape.value_or(Shape{}).size(), 1))};
    };
    Items results = scope.lower(
        body, joined<Item>({{as_declared(number, body.inputs[0]), as_declared(truth(b), body.inputs[1])}, state}));
    require(results[0].tensor()->type == DType::Bool, "its body's first output must be a bool");
    // As in ONNX Runtime, the body can end a loop that was given no condition.
    results[0] = {checked_reshape(b, results[0].value, {})};
    return results;
  };
  Axes lists = axis_range(0, carried.size());
  std::erase_if(lists, [&](size_t k) { return !carried[k].sequence || !only_appends(body, k); });
  return iterate(c, {trips, carried, body.outputs.size() - 1 - carried.size(), trip, lists});
}

/// Scan over `inputs`, which are the initial states and then the scanned tensors.
Items scan(Context& c, const Items& inputs) {
  const SourceGraph& body = c.graph("body");
  const size_t scanned = c.positive("num_scan_inputs");
  require(scanned <= inputs.size() && body.outputs.size() + scanned >= inputs.size(),
          "num_scan_inputs doesn't fit its inputs and its body");
  const size_t states = inputs.size() - scanned;
  const size_t stacked = body.outputs.size() - states;
  const Ints input_axes = c.integers("scan_input_axes", scanned, 0);
  const Ints backward = c.integers(c.version() < 9 ? "directions" : "scan_input_directions", scanned, 0);
  Axes axes;
  Dim length;
  for (size_t k = 0; k < scanned; ++k) {
    const Value x = inputs[states + k].tensor();
    const Dim& size = x->shape[axes.emplace_back(to_axis(input_axes[k], x->rank()))];
    length = k == 0 ? size : c.b.unify(length, size, "the lengths of the scanned inputs");
  }
  const auto trip = [&](Scope& scope, Value number, Items items) {
    const Expr step = cast(element_of(number), DType::Int32);
    for (size_t k = 0; k < scanned; ++k) {
      const Item& whole = inputs[states + k];
      const Value x = &scope == &c.scope() ? whole.value : scope.capture(whole.value);
      const Shape shape = without_element(x->shape, axes[k]);
      const Index at = coordinates(shape);
      const Index index =
          joined<Expr>({sublist(at, 0, axes[k]), {backward[k] != 0 ? length - 1 - step : step}, sublist(at, axes[k])});
      items.push_back({scope.b().map(shape, load(x, index)), whole.half});
    }
    return joined<Item>({{{truth(scope.b())}}, scope.lower(body, items)});
  };
  Items results = iterate(c, {length, sublist(inputs, 0, states), stacked, trip});
  const Ints output_axes = c.integers("scan_output_axes", stacked, 0);
  const Ints prepends = c.integers("scan_output_directions", stacked, 0);
  for (size_t k = 0; k < stacked; ++k) {
    Value& y = results[states + k].value;
    if (prepends[k] != 0) y = slice(c.b, y, 0, y->shape[0] - 1, y->shape[0], -1);
    y = move_axis(c.b, y, 0, to_axis(output_axes[k], y->rank()));
  }
  return results;
}

/// In version 8, every input and output has a batch axis in front.
Items batched_scan(Context& c) {
  require(!c.has_input(0), "sequence_lens is not supported");
  const int64_t batch = c.input_of_rank_at_least(1, 1)->shape[0].value();
  require(batch > 0 && c.scope().may_unroll(batch * (std::ssize(c.graph("body").nodes) + 1)),
          "a batch of {} is not supported in opset 8", batch);
  Items results;
  std::vector<Values> rows;
  for (int64_t n = 0; n < batch; ++n) {
    Items inputs;
    for (size_t k = 1; k < c.items().size(); ++k) {
      c.b.unify(c.input_of_rank_at_least(k, 1)->shape[0], batch, "the batch sizes");
      inputs.push_back({pick(c.b, c.input(k), 0, n), c.items()[k].half});
    }
    results = scan(c, inputs);
    rows.resize(results.size());
    for (size_t k = 0; k < results.size(); ++k) rows[k].push_back(unsqueeze(c.b, results[k].tensor(), 0));
  }
  for (size_t k = 0; k < results.size(); ++k) results[k].value = c.b.concat(rows[k], 0);
  return results;
}

Items sequence_map(Context& c) {
  const SourceGraph& body = c.graph("body");
  std::optional<Dim> length;
  for (const Item& input : c.items()) {
    if (input.sequence)
      length = c.b.unify(length.value_or(length_of(*input.sequence)), length_of(*input.sequence),
                         "the lengths of the sequences");
  }
  if (!length) refuse("expected a sequence, not a tensor");
  const auto trip = [&](Scope& scope, Value number, const Items& lists) {
    Items inputs;
    for (const Item& input : c.items()) {
      const Item item = &scope == &c.scope() ? input : scope.capture(input);
      inputs.push_back(item.sequence ? call_operator(scope, "SequenceAt", {item, {number}})[0] : item);
    }
    Items results{{truth(scope.b())}};
    for (const Item& element : scope.lower(body, inputs)) {
      results.push_back(call_operator(scope, "SequenceInsert", {lists[results.size() - 1], element})[0]);
    }
    return results;
  };
  return iterate(
      c, {*length, Items(body.outputs.size(), {.sequence = Values{}}), 0, trip, axis_range(0, body.outputs.size())});
}

}  // namespace

void add_loops(OperatorTable& table) {
  table.add("SequenceMap", sequence_map);
  table.add("Loop", loop_operator);
  table.add("Scan", [](Context& c) { return c.version() < 9 ? batched_scan(c) : scan(c, c.items()); });
}

}  // namespace netkiln::importer
