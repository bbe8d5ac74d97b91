#include "graph/import/ops/rotary.hpp"

#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

/// Both operators take heads in an axis of their own, or else side by side in `heads` parts.
Value rotate_input(const Context& c, const std::function<Dim(const Dim& width)>& heads, Rotation rotation) {
  Value x = c.input(0);
  const bool has_joined_heads = x->rank() == 3;
  if (has_joined_heads) x = split_heads(c.b, x, heads(x->shape[2]));
  require(x->rank() == 4, "the input must have rank 3 or 4, not {}", x->rank());
  rotation.size = c.flag("rotary_embedding_dim") ? Dim(c.positive("rotary_embedding_dim")) : x->shape[3];
  rotation.interleaved = c.flag("interleaved");
  return c.b.reshape(rotate(c.b, x, has_joined_heads ? 1 : 2, rotation), c.input(0)->shape);
}

Value rotary_embedding(Context& c) {
  const size_t rank = c.has_input(3) ? 2 : 3;
  const Rotation rotation{c.input_of_rank(1, rank), c.input_of_rank(2, rank),
                          c.has_input(3) ? c.input_of_rank(3, 2) : nullptr};
  return rotate_input(c, [&](const Dim&) { return c.positive("num_heads"); }, rotation);
}

Value microsoft_rotary_embedding(Context& c) {
  require(!c.flag("is_packed_batching"), "is_packed_batching is not supported");
  const Value x = c.input_of_rank_at_least(0, 3);
  const Value cosines = c.input_of_rank(2, 2);
  const Value positions =
      c.input(1)->rank() < 2 ? positions_from(c.b, c.scalar(1), x->shape[x->rank() - 2]) : c.input_of_rank(1, 2);
  const auto heads = [&](const Dim& width) {
    return c.flag("num_heads") ? c.positive("num_heads")
                               : divide_evenly(c.b, width, cosines->shape[1] * 2, "the hidden size");
  };
  return rotate_input(c, heads, {cosines, c.input_of_rank(3, 2), positions});
}

}  // namespace

Value positions_from(Builder& b, const Expr& first, const Dim& steps) {
  require(is_integer(first->type), "positions must be integers, not {}", first->type);
  return b.map({1, steps}, first + cast(coordinate(1), first->type));
}

Value rotate(Builder& b, Value x, size_t step_axis, const Rotation& rotation) {
  b.guard(is_at_most(rotation.size, x->shape[3]), "rotary_embedding_dim is larger than a head");
  const Dim pairs = divide_evenly(b, rotation.size, 2, "the rotated size");
  const Shape tokens{x->shape[0], x->shape[step_axis]};
  const auto at_token = [&](Value y, const Index& rest) {
    return at_index(stretched_element(b, y, joined({tokens, sublist(y->shape, 2)})),
                    joined({{coordinate(0), coordinate(step_axis)}, rest}));
  };
  const auto angle = [&](Value cache, const Expr& pair) {
    b.unify(cache->shape.back(), pairs, "the cache's last size and half of the rotated size");
    if (rotation.positions == nullptr) return at_token(cache, {pair});
    require(is_integer(rotation.positions->type), "positions must be integers, not {}", rotation.positions->type);
    return load(cache, {at_token(checked_positions(b, rotation.positions, cache->shape[0]), {}), pair});
  };
  const auto turned = [&](const Expr& own, const Expr& partner, const Expr& is_first, const Expr& pair) {
    return own * angle(rotation.cosines, pair) + select(is_first, -partner, partner) * angle(rotation.sines, pair);
  };

  if (!rotation.interleaved && rotation.size == x->shape[3]) {
    // With an axis for the two halves, every load is of neighbours.
    const Shape halves = joined<Dim>({sublist(x->shape, 0, 3), {2, pairs}});
    const auto of_half = [&](const Expr& half) {
      return load(x, {coordinate(0), coordinate(1), coordinate(2), half * pairs + coordinate(4)});
    };
    return b.reshape(b.map(halves, turned(of_half(coordinate(3)), of_half(1 - coordinate(3)), equal(coordinate(3), 0),
                                          coordinate(4))),
                     x->shape);
  }
  const Index at = coordinates(x->shape);
  const Expr k = rotation.size == x->shape[3] ? at[3] : clamp_index(at[3], rotation.size);
  const Expr is_first = rotation.interleaved ? equal(k % 2, 0) : k < pairs;
  const Dim distance = rotation.interleaved ? 1 : pairs;
  const Expr partner = load(x, with_element(at, 3, select(is_first, k + distance, k - distance)));
  const Expr result = turned(element_of(x), partner, is_first, rotation.interleaved ? k / 2 : k % pairs);
  return b.map(x->shape, k == at[3] ? result : select(at[3] < rotation.size, result, element_of(x)));
}

void add_rotary(OperatorTable& table) {
  table.add("RotaryEmbedding", rotary_embedding);
  table.add("com.microsoft.RotaryEmbedding", microsoft_rotary_embedding).schema =
      make_schema("input position_ids cos_cache sin_cache", 1,
                  {{"interleaved", by_default(0)},
                   {"is_packed_batching", by_default(0)},
                   {"num_heads", by_default(0)},
                   {"rotary_embedding_dim", by_default(0)},
                   {"scale", optional(Kind::Real)}});
}

}  // namespace netkiln::importer
