// If, Loop and Scan. A known condition is folded and a short loop unrolled, so that GPUs can run them too.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/random.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

constexpr int64_t kUnrolledTrips = 32;

Dim run_time_size() { return Dim::unknown(0, limits::kSize); }

/// A subgraph, and which of its outputs the model declares as float16.
struct Body {
  Scope::Built built;
  std::vector<bool> halves;

  Value output(size_t k) const { return built.graph->outputs[k].value; }
};

Body build_body(Scope& scope, const std::function<Items(Scope&)>& lower) {
  Body body;
  body.built = scope.build_subgraph([&](Scope& inner) {
    body.halves.clear();
    for (const Item& item : lower(inner)) {
      require(!item.sequence, "a sequence that depends on a run-time branch or loop is not supported");
      inner.b().output("", item.tensor()->type, item.tensor());
      body.halves.push_back(item.half);
    }
  });
  return body;
}

Items declared_like(const Values& values, const std::vector<bool>& halves) {
  Items items;
  for (const Value value : values) items.push_back({value, halves[items.size()]});
  return items;
}

/// A tensor has one rank, so only one of two branches that differ in it can stay. Exporters write such an If for
/// "squeeze this axis if it is 1", which it nearly always is. Any other lower rank is more likely a special case.
Items keep_one_branch(Context& c, const Dim& condition, size_t then_rank, size_t else_rank) {
  const bool then_is_lower = then_rank < else_rank;
  const std::vector<SourceNode>& lower = c.graph(then_is_lower ? "then_branch" : "else_branch").nodes;
  const bool squeezes = std::ranges::find(lower, "Squeeze", &SourceNode::op) != lower.end();
  const bool then = (then_is_lower == squeezes) != c.scope().choose();
  c.b.guard(then ? condition : 1 - condition,
            fmt::format("its branches give ranks {} and {}, so only {} was converted, but these inputs take the other. "
                        "For them, convert the model with --dim, --shape or --constant",
                        then_rank, else_rank, then ? "then_branch" : "else_branch"));
  return c.scope().lower(c.graph(then ? "then_branch" : "else_branch"), {});
}

Items if_operator(Context& c) {
  for (const char* name : {"then_branch", "else_branch"}) {
    const size_t count = c.graph(name).outputs.size();
    require(count == c.output_count(), "it has {} outputs, but its {} has {}", c.output_count(), name, count);
  }
  const Dim condition = c.scope().combine_sizes(c.size(0));
  if (condition.is_constant()) return c.scope().lower(c.graph(condition != 0 ? "then_branch" : "else_branch"), {});

  const auto branch = [&](const char* name) {
    return build_body(c.scope(), [&](Scope& inner) { return inner.lower_branch(c.graph(name)); });
  };
  const Body then = branch("then_branch");
  const Body otherwise = branch("else_branch");
  c.scope().join_branches(c.graph("then_branch"), c.graph("else_branch"));
  std::vector<TensorType> results;
  for (size_t k = 0; k < c.output_count(); ++k) {
    const Value first = then.output(k);
    const Value second = otherwise.output(k);
    require(first->type == second->type, "its branches give different types, {} and {}", first->type, second->type);
    if (first->rank() != second->rank()) return keep_one_branch(c, condition, first->rank(), second->rank());
    Shape shape = first->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != second->shape[axis]) shape[axis] = run_time_size();
    }
    results.push_back({first->type, shape});
  }
  const If branches{condition, then.built.graph, otherwise.built.graph};
  return declared_like(c.b.add(branches, joined({then.built.captured, otherwise.built.captured}), {}, results),
                       then.halves);
}

/// What Loop and Scan have in common.
struct Iteration {
  Dim trips;
  Items carried;
  size_t stacked;  ///< The number of results that collect a slice from each trip.
  /// Lowers one trip in a scope: from its int64 number and the carried values, to (go on, carried..., slices...).
  std::function<Items(Scope&, Value, const Items&)> trip;
};

/// Lowers the body with these shapes for the carried values, and opens each size that a trip turns out to change.
Body settled_body(Context& c, const Iteration& loop, int64_t first_trip, std::vector<Shape>& shapes) {
  while (true) {
    Body body = build_body(c.scope(), [&](Scope& inner) {
      Builder& b = inner.b();
      const Value number = b.input("", DType::Int64, {});
      Items carried;
      for (const Item& item : loop.carried)
        carried.push_back({b.input("", item.value->type, shapes[carried.size()]), item.half});
      if (const Value seed = inner.seed()) inner.set_seed(seed_of_trip(b, seed, number));
      return loop.trip(inner, b.map({}, element_of(number) + first_trip), carried);
    });
    bool settled = true;
    for (size_t k = 0; k < shapes.size(); ++k) {
      const Value before = loop.carried[k].value;
      const Value after = body.output(1 + k);
      if (after->type != before->type || after->rank() != before->rank()) {
        refuse("a carried value changes its type or rank, from {}{} to {}{}", before->type, to_string(shapes[k]),
               after->type, to_string(after->shape));
      }
      for (size_t axis = 0; axis < after->rank(); ++axis) {
        if (shapes[k][axis] != before->shape[axis] || shapes[k][axis] == after->shape[axis]) continue;
        shapes[k][axis] = run_time_size();
        settled = false;
      }
    }
    if (settled) return body;
  }
}

/// The trips from `first_trip` on, as a Loop. `loop` holds the values that are carried into that trip.
Items run_time_loop(Context& c, const Iteration& loop, int64_t first_trip, const Dim& trips) {
  // A symbol made after this one is bound inside the body, and means nothing outside it.
  const Dim marker = run_time_size();
  const auto age = [](const Dim& symbol) { return symbol.atom().order; };
  const auto outside = [&](Shape shape) {
    for (Dim& size : shape) {
      const auto is_inner = [&](const Dim& symbol) { return age(symbol) > age(marker); };
      if (std::ranges::any_of(size.symbols(), is_inner)) size = run_time_size();
    }
    return shape;
  };
  Values operands;
  std::vector<Shape> shapes;
  for (const Item& item : loop.carried) {
    require(!item.sequence, "a loop that carries a sequence needs a small number of trips that is known at conversion");
    shapes.push_back(operands.emplace_back(item.tensor())->shape);
  }
  const Body body = settled_body(c, loop, first_trip, shapes);

  std::vector<TensorType> results;
  for (size_t k = 0; k < shapes.size(); ++k) results.push_back({operands[k]->type, outside(shapes[k])});
  const Value go_on = body.output(0);
  const Dim count = go_on->is_known() && is_number(go_on->element(0), 1) ? trips : run_time_size();
  for (size_t k = 0; k < loop.stacked; ++k) {
    const Value slice = body.output(1 + shapes.size() + k);
    results.push_back({slice->type, joined<Dim>({{count}, outside(slice->shape)})});
  }
  const Values outputs =
      c.b.add(Loop{trips, shapes.size(), body.built.graph}, joined({operands, body.built.captured}), {}, results);
  return declared_like(outputs, sublist(body.halves, 1));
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
    const Items rest = run_time_loop(c, loop, done, left);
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

Value truth(Builder& b) { return b.map({}, typed(1, DType::Bool)); }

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
  return iterate(c, {trips, carried, body.outputs.size() - 1 - carried.size(), trip});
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

}  // namespace

void add_control_flow(OperatorTable& table) {
  table.add("If", if_operator, OnGpu::IfSizesKnown);
  table.add("Loop", loop_operator, OnGpu::IfSizesKnown);
  table.add(
      "Scan", [](Context& c) { return c.version() < 9 ? batched_scan(c) : scan(c, c.items()); }, OnGpu::IfSizesKnown);
}

}  // namespace netkiln::importer
