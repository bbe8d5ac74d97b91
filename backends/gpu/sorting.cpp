// A merge sort. In each pass, every result finds its element in the two runs by a binary search.

#include "backends/gpu/sorting.hpp"

#include "backends/gpu/launch.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::gpu {
namespace {

/// The formula for `items` with each two sorted runs of this length merged.
Expr merged(Value items, const Expr& run) {
  const Index at = coordinates(items->shape);
  const Expr length = items->shape[1];
  const auto key = [&](const Expr& position) { return load(items, {at[0], position, 0}); };
  const Expr rank = bit_cast(bit_cast(at[1], DType::Uint32) & bit_cast(run * 2 - 1, DType::Uint32), DType::Int32);
  const Expr left = at[1] - rank;
  const Expr right = min(left + run, length);
  const Expr end = min(right + run, length);

  // Of the `rank` elements before this one, so many are from the left run. Runs that are in order need no search.
  const Expr most = min(rank, right - left);
  const Expr is_in_order = (right >= end) | (key(right - 1) <= key(min(right, length - 1)));
  const Expr least = select(is_in_order, most, max(rank - (end - right), 0));
  const Expr taken = least + count_leading(most - least, [&](const Expr& more) {
                       return key(left + least + more) <= key(right + rank - least - more - 1);
                     });
  const Expr first = left + taken;
  const Expr second = right + rank - taken;
  const Expr takes_first =
      (second >= end) | ((first < right) & (key(min(first, length - 1)) <= key(min(second, length - 1))));
  return load(items, {at[0], select(takes_first, first, second), at[2]});
}

}  // namespace

Expr count_leading(const Expr& extent, const std::function<Expr(const Expr&)>& holds) {
  return fold(Op::Add, kSearchLoop, extent, cast(holds(counter(kSearchLoop)), DType::Int32));
}

Value sorted_rows(Builder& b, const Shape& shape, const Expr& key) {
  const Value items = b.map({shape[0], shape[1], 2}, select(coordinate(2) < 1, key, coordinate(1)));
  const TensorType sorted{DType::Int32, items->shape};
  // The second result is scratch.
  return b.add(Call{.kernel = "sort", .operations = items->size() * 100}, {items}, {}, {sorted, sorted})[0];
}

Work sorting_of(const Node& node, const Target& target) {
  const Value sorted = node.outputs[0];
  const Value scratch = node.outputs[1];
  const Dim length = sorted->shape[1];
  Repetition passes{.time = Dim::unknown(0, 15, origin_of(node))};
  for (int64_t run = 2; run < std::min(length.highest(), limits::kSize / 8); run *= 4)
    passes.times += is_less(run, length);
  const auto run = [&](int pass) { return binary(Op::ShiftLeft, typed(1, DType::Int32), passes.time * 2 + pass); };
  passes.body = {map_launch(target, scratch, merged(sorted, run(1))),
                 map_launch(target, sorted, merged(scratch, run(2)))};
  return {{map_launch(target, sorted, merged(node.operands[0], typed(1, DType::Int32)))}, passes};
}

}  // namespace netkiln::gpu
