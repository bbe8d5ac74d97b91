// Greedy suppression, for many boxes at once. With the candidates in order of their scores, a box is dropped once a
// better one that overlaps it is kept, and kept once all of those are dropped. A few rounds of that settle most boxes,
// and a Loop goes on until enough are.

#include "backends/gpu/lower.hpp"
#include "backends/gpu/sorting.hpp"

namespace netkiln::gpu {
namespace {

/// In this order, the largest among the better boxes that overlap one says what it becomes.
enum Status : uint8_t { kDropped, kOpen, kKept };

/// Only so many boxes from the first open one on are looked at, since the limit may be reached before the others.
constexpr int64_t kWindow = 512;
/// Between two looks of the runtime at whether to go on.
constexpr int kRounds = 4;

/// Whether box coordinate(1) overlaps box counter(0) too much.
Expr overlaps(Value boxes, Value overlap) {
  const auto corner = [&](const Expr& box, int k) { return load(boxes, {coordinate(0), box, k}); };
  const auto area = [&](const Expr& box) {
    return (corner(box, 2) - corner(box, 0)) * (corner(box, 3) - corner(box, 1));
  };
  const Expr own = coordinate(1);
  const Expr other = counter(0);
  const auto shared = [&](int k) {
    return min(corner(own, k + 2), corner(other, k + 2)) - max(corner(own, k), corner(other, k));
  };
  const Expr both = shared(0) * shared(1);
  const Expr either = area(other) + area(own) - both;
  // A GPU's quotient may be a little off, so one that equals the threshold is found by multiplying.
  const Expr is_over = (both / either > element_of(overlap)) & ~equal(element_of(overlap) * either, both);
  return (shared(0) > 0) & (shared(1) > 0) & is_over;
}

/// Takes (iteration, status, first open box, boxes, overlap, limit) to (go on, status, first open box). A group that is
/// done has -kWindow for its first open box.
Graph rounds(const Dim& groups, const Dim& count) {
  Builder b;
  b.input("", DType::Int64, {});
  Value status = b.input("", DType::Int32, {groups, count, 1});
  const Value first_open = b.input("", DType::Int32, {groups, 1, 1});
  const Value boxes = b.input("", DType::Float32, {groups, count, 4});
  const Value overlap = b.input("", DType::Float32, {});
  const Value limit = b.input("", DType::Int32, {});
  const Expr box = coordinate(1);
  const auto is = [&](int wanted) { return equal(element_of(status), wanted); };
  for (int round = 0; round < kRounds; ++round) {
    const Expr is_due = is(kOpen) & (box < load(first_open, {coordinate(0), 0, 0}) + kWindow);
    const Expr rival = select(overlaps(boxes, overlap), load(status, {coordinate(0), counter(0), 0}), int{kDropped});
    const Expr strongest = max(fold(Op::Max, 0, select(is_due, box, 0), rival), int{kDropped});
    status = b.map(status->shape, select(is_due, int{kKept} - strongest, element_of(status)));
  }
  const auto along_boxes = [&](Op combine, const Expr& term) {
    return b.reduce(b.map(status->shape, term), {combine, 1, 2});
  };
  const Value open = along_boxes(Op::Min, select(is(kOpen), box, count));
  const Value kept = along_boxes(Op::Add, cast(is(kKept) & (box < load(open, {coordinate(0), 0, 0})), DType::Int32));
  const Value goes_on = b.map(open->shape, (element_of(open) < count) & (element_of(kept) < element_of(limit)));
  b.output("", DType::Bool, b.reshape(b.reduce(goes_on, {Op::Max, 0, 1}), {}));
  b.output("", DType::Int32, status);
  b.output("", DType::Int32, b.map(open->shape, select(element_of(goes_on), element_of(open), -kWindow)));
  return std::move(b).finish();
}

/// For rows of running totals: the position at which row coordinate(0) passes `ordinal`.
Expr position_of(Value totals, const Expr& ordinal) {
  const Dim length = totals->shape[1];
  return clamp_index(count_leading(length, [&](const Expr& k) { return load(totals, {coordinate(0), k}) <= ordinal; }),
                     length);
}

Expr last_of(Value totals) {
  const Dim length = totals->shape[1];
  return select(Expr(length) > 0, load(totals, {coordinate(0), clamp_index(length - 1, length)}), 0);
}

}  // namespace

Values lower_suppress(Builder& b, const Node& node) {
  const Shape& shape = node.operands[1]->shape;
  const Dim groups = shape[0] * shape[1];
  const Value scores = b.reshape(node.operands[1], {groups, shape[2]});
  const Value limit = node.operands[2];
  const Expr group = coordinate(0);

  // Most boxes fall below the least score, so the others are gathered first, into rows as long as the longest.
  const Expr least = element_of(node.operands[4]);
  const Expr is_candidate =
      ~unary(Op::IsNan, element_of(scores)) & (unary(Op::IsNan, least) | (element_of(scores) > least));
  const Value totals = b.prefix(b.map(scores->shape, cast(is_candidate, DType::Int32)), {Op::Add, 1});
  const Value counts = b.map({groups}, last_of(totals));
  const Dim count = max(b.sizes(b.reduce(counts, {Op::Max, 0, 1}))[0], 0);
  const Expr is_there = coordinate(1) < load(counts, {group});
  const Value candidates = b.map({groups, count}, position_of(totals, coordinate(1)));
  // What fills up a row comes last among equals, so it stays behind.
  const Value ranks = b.top_k(
      b.map(candidates->shape, select(is_there, load(scores, {group, element_of(candidates)}), -HUGE_VAL)), count, {});
  const Value order = b.map(candidates->shape, load(candidates, {group, element_of(ranks)}));
  const Value boxes =
      b.map({groups, count, 4},
            load(node.operands[0], {group / shape[1], load(order, {group, coordinate(1)}), coordinate(2)}));

  const Value open = b.map({groups, count, 1}, select(is_there, int{kOpen}, int{kDropped}));
  const Value first_open = b.map({groups, 1, 1}, 0);
  const Value status = b.add(Loop{count, 2, std::make_shared<Graph>(rounds(groups, count))},
                             {open, first_open, boxes, node.operands[3], limit}, {},
                             {{DType::Int32, open->shape}, {DType::Int32, first_open->shape}})[0];

  const Expr is_kept = equal(load(status, {group, coordinate(1), 0}), int{kKept});
  const Value kept = b.prefix(b.map(order->shape, cast(is_kept, DType::Int32)), {Op::Add, 1});
  const Value kept_counts = b.map({groups}, min(last_of(kept), element_of(limit)));
  const Value listed = b.map(scores->shape, load(order, {group, position_of(kept, coordinate(1))}));
  return {b.reshape(listed, shape), b.reshape(kept_counts, node.outputs[1]->shape)};
}

}  // namespace netkiln::gpu
