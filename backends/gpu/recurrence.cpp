// A shader can't read what it writes, so each step in time takes three Maps: the products beside a copy of the states,
// the new states, and that step's rows of y. A GRU that resets before its last product takes two more.

#include "backends/gpu/launch.hpp"
#include "backends/gpu/lower.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::gpu {
namespace {

enum Operand : uint8_t { kInput, kWeights, kInitial, kParameters };
enum Output : uint8_t { kSequence, kStates, kProducts, kGated, kLastProduct };

/// Row `gate` of hidden * r, for a Map of [..., B, H].
Expr hidden_product(Value hidden, Value r, const Expr& gate, const Expr& is_wanted) {
  const auto [length, term] = in_fours(r->shape[0], [&](const Index& at, const Expr& k) {
    return load(hidden, {0, at[1], k}) * load(r, {k, gate, at[2]});
  });
  return fold(Op::Add, 0, select(is_wanted, length, 0), term({0, coordinate(1), coordinate(2)}, counter(0)));
}

}  // namespace

Values with_scratch(Builder& b, const Node& node) {
  const Value states = node.outputs[kStates];
  const auto planes = [&](const Dim& count) {
    return TensorType{states->type, {count, states->shape[1], states->shape[2]}};
  };
  std::vector<TensorType> results{{states->type, node.output()->shape},
                                  planes(states->shape[0]),
                                  planes(node.operands[kWeights]->shape[1] + states->shape[0])};
  if (node.as<Recurrent>()->gated_hidden) results.resize(kLastProduct + 1, planes(1));
  return sublist(b.add(node.primitive, node.operands, {}, results), 0, 2);
}

Work recurrence_of(const Node& node, const Target& target) {
  const Recurrent& recurrent = *node.as<Recurrent>();
  const Values& in = node.operands;
  const Values& out = node.outputs;
  const Dim gates = in[kWeights]->shape[1];
  const Dim batch = out[kStates]->shape[1];
  Repetition loop{.times = in[kInput]->shape[0], .time = Dim::unknown(0, limits::kSize, origin_of(node))};
  const Dim time = recurrent.reverse ? loop.times - 1 - loop.time : loop.time;
  const Expr plane = coordinate(0);
  const Expr item = coordinate(1);
  const Expr unit = coordinate(2);
  const auto with_loads = [&](const Expr& formula) {
    return rewrite(formula, [&](const Expr& part) {
      if (part->op != Op::Argument) return part;
      const int k = part->id % Recurrent::kGroup;
      if (part == Recurrent::input(k, part->type)) return load(in[kInput], {time, item, k, unit});
      if (part == Recurrent::parameter(k, part->type)) return load(in[kParameters], {k, unit});
      if (part == Recurrent::state(k, part->type)) return load(out[kProducts], {gates + k, item, unit});
      return load(out[recurrent.gated_hidden && gates == k + 1 ? kLastProduct : kProducts], {k, item, unit});
    });
  };
  const auto add = [&](Output output, const Expr& formula) {
    loop.body.push_back(map_launch(target, out[output], at_index(formula, coordinates(out[output]->shape))));
  };

  const Expr product =
      hidden_product(out[kStates], in[kWeights], plane, plane < gates - (recurrent.gated_hidden ? 1 : 0));
  add(kProducts, select(plane < gates, product, load(out[kStates], {max(plane + -gates, 0), item, unit})));
  if (recurrent.gated_hidden) {
    add(kGated, with_loads(recurrent.gated_hidden));
    add(kLastProduct, hidden_product(out[kGated], in[kWeights], gates - 1, 1));
  }
  Expr next = with_loads(recurrent.next[0]);
  for (size_t k = 1; k < recurrent.next.size(); ++k) next = select(plane < k, next, with_loads(recurrent.next[k]));
  add(kStates, next);
  const Index at = coordinates(out[kSequence]->shape);
  loop.body.push_back(map_launch(target, out[kSequence], load(out[kStates], {0, at[1], at[2]}), time * batch, batch));
  return {{map_launch(target, out[kStates], element_of(in[kInitial]))}, loop};
}

}  // namespace netkiln::gpu
