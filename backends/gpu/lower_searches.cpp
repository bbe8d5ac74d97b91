// Scatter and TopK, by sorting. Short ones compare everything with everything, which takes fewer launches.

#include "backends/gpu/float_bits.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/gpu/sorting.hpp"
#include "graph/build/decompose.hpp"

namespace netkiln::gpu {
namespace {

constexpr int64_t kLongestUnsorted = 64;

/// An int32 that compares as TopK compares the element.
Expr sorting_key(const Expr& x) {
  if (is_float(x->type)) return select(is_nan(x), INT32_MAX, ordered(x));
  if (word_of(x->type) != Word::Unsigned) return cast(x, DType::Int32);
  return bit_cast(binary(Op::Xor, cast(x, DType::Uint32), int64_t{1} << 31), DType::Int32);
}

}  // namespace

Value lower_scatter(Builder& b, const Node& node) {
  const Value data = node.operands[0];
  const Value rows = node.operands[1];
  const Dim count = rows->shape[0];
  if (count.highest() <= kLongestUnsorted) return decompose(b, node);

  // The updates of row r lie from starts[r] up to starts[r + 1] among the sorted ones.
  const Value sorted = sorted_rows(b, {1, count}, load(rows, {coordinate(1)}));
  const Value starts =
      b.map({data->shape[0] + 1},
            count_leading(count, [&](const Expr& k) { return load(sorted, {0, k, 0}) < coordinate(0); }));
  const Expr start = load(starts, {coordinate(0)});
  const Expr end = load(starts, {coordinate(0) + 1});
  const auto update = [&](const Expr& k) { return load(node.operands[2], {load(sorted, {0, k, 1}), coordinate(1)}); };
  if (const auto combine = node.as<Scatter>()->combine) {
    const Expr all = fold(*combine, 0, end - start, update(start + counter(0)));
    return b.map(data->shape, select(start < end, binary(*combine, element_of(data), all), element_of(data)));
  }
  return b.map(data->shape, select(start < end, update(clamp_index(end - 1, count)), element_of(data)));
}

Value lower_top_k(Builder& b, const Node& node) {
  const Value x = node.operands[0];
  if (x->shape[1].highest() <= kLongestUnsorted) return decompose(b, node);
  const Expr key = sorting_key(element_of(x));
  const Value sorted = sorted_rows(b, x->shape, node.as<TopK>()->largest ? ~key : key);
  return b.map(node.output()->shape, load(sorted, {coordinate(0), coordinate(1), 1}));
}

}  // namespace netkiln::gpu
