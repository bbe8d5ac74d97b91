// A shader computes each result by itself, so Scatter and TopK become searches. Plain ones are quadratic; these prune.

#include <cmath>

#include "backends/gpu/lower.hpp"
#include "graph/build/decompose.hpp"

namespace netkiln::gpu {
namespace {

constexpr int64_t kBlock = 64;
constexpr size_t kMostLevels = 2;

/// Finds the updates of a Scatter that hit one row. It skips blocks of updates, and blocks of blocks, whose rows all
/// lie to one side: nearly all of them where neighbouring updates hit nearby rows, as in a slice or a MaxUnpool.
class UpdateSearch {
 public:
  UpdateSearch(Builder& b, Value rows) : levels_{rows} {
    while (levels_.size() <= kMostLevels && levels_.back()->shape[0].highest() > kBlock) {
      // Column 0 is the highest row, and column 1 the complement of the lowest.
      const Value below = levels_.back();
      const Expr entry = coordinate(0) * kBlock + counter(0);
      const Expr row = below == rows ? load(rows, {entry}) : load(below, {entry, coordinate(1)});
      const Expr bound = below == rows ? select(equal(coordinate(1), 0), row, ~row) : row;
      levels_.push_back(
          b.map({ceil_div(below->shape[0], kBlock), 2}, fold(Op::Max, 0, block_length(below, coordinate(0)), bound)));
    }
  }

  /// Combines term(u) over the updates u that hit `row`.
  Expr fold_hits(const Expr& row, Op combine, const std::function<Expr(const Expr& update)>& term) const {
    const std::function<Expr(int, const Expr&, const Expr&)> scan = [&](int level, const Expr& start,
                                                                        const Expr& length) {
      const Expr entry = start + counter(level);
      if (level == 0) {
        const Expr value = term(entry);
        const Expr nothing = constant(value->type, identity_of(combine, value->type));
        return fold(combine, 0, length, select(equal(load(levels_[0], {entry}), row), value, nothing));
      }
      const Expr covers = (row <= load(levels_[level], {entry, 0})) & (~row <= load(levels_[level], {entry, 1}));
      const Expr inner_length = select(covers, block_length(levels_[level - 1], entry), 0);
      return fold(combine, level, length, scan(level - 1, entry * kBlock, inner_length));
    };
    return scan(static_cast<int>(levels_.size()) - 1, 0, levels_.back()->shape[0]);
  }

 private:
  static Expr block_length(Value entries, const Expr& block) { return min(entries->shape[0] - block * kBlock, kBlock); }

  Values levels_;
};

}  // namespace

Value lower_scatter(Builder& b, const Node& node) {
  const Value data = node.operands[0];
  const Value updates = node.operands[2];
  const UpdateSearch search(b, node.operands[1]);
  const auto update_at = [&](const Expr& update) { return load(updates, {update, coordinate(1)}); };
  if (const auto combine = node.as<Scatter>()->combine) {
    return b.map(data->shape, binary(*combine, element_of(data), search.fold_hits(coordinate(0), *combine, update_at)));
  }
  const Value last = b.map({data->shape[0], 1}, search.fold_hits(coordinate(0), Op::Max, std::identity{}));
  const Expr update = load(last, {coordinate(0), 0});
  return b.map(data->shape, select(update < 0, element_of(data), update_at(max(update, 0))));
}

Value lower_top_k(Builder& b, const Node& node) {
  const TopK& top_k = *node.as<TopK>();
  const Value x = node.operands[0];
  const Dim rows = x->shape[0];
  const Dim length = x->shape[1];
  const Dim k = node.output()->shape[1];
  const Dim piece = max(k * 4, length.is_constant() ? kBlock : 8 * kBlock);
  if (!k.is_constant() || is_at_most(length, piece * 2) == 1) return decompose(b, node);

  // The best of each piece are candidates. What fills up the last piece comes last among equals, so it never wins.
  const Scalar highest = is_float(x->type) ? Scalar{.real = NAN} : highest_of(x->type);
  const Expr filler = constant(x->type, top_k.largest ? lowest_of(x->type) : highest);
  const auto element = [&](const Expr& position) {
    return select(position < length, load(x, {coordinate(0), clamp_index(position, length)}), filler);
  };
  const auto best_of = [&](Value lists) {
    const Value best = b.top_k(lists, k, top_k);
    // A static length shrinks until this ends by itself.
    return length.is_constant() ? best : decompose(b, *best->producer);
  };
  const Dim pieces = ceil_div(length, piece);
  const Value lists = b.map({rows, pieces, piece}, element(coordinate(1) * piece + coordinate(2)));
  const Value local = b.reshape(best_of(b.reshape(lists, {rows * pieces, piece})), {rows, pieces * k});
  const Value candidates = b.map(local->shape, coordinate(1) / k * piece + element_of(local));
  const Value best = best_of(b.map(local->shape, element(element_of(candidates))));
  return b.map(best->shape, load(candidates, {coordinate(0), element_of(best)}));
}

}  // namespace netkiln::gpu
