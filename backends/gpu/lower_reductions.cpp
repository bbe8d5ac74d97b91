#include <algorithm>

#include "backends/common/shape_program.hpp"
#include "backends/gpu/lower.hpp"
#include "graph/build/decompose.hpp"

namespace netkiln::gpu {
namespace {

constexpr int64_t kLongestLoop = 256;
constexpr int64_t kShortestPiece = 64;
constexpr int64_t kMostPieces = 2048;
/// With so many quads to compute, a GPU is busy anyway, and its memory bounds the length of their loops.
constexpr int64_t kEnoughQuads = 1024;

bool needs_pieces(const Shape& result, const Dim& length) {
  return length.highest() > kLongestLoop && typical(quads_of(result)) < kEnoughQuads;
}

Dim piece_length(const Dim& length) { return max(ceil_div(length, 4 * kMostPieces), kShortestPiece / 4) * 4; }

/// A Map of the folds over each piece, along a new first axis.
Value fold_pieces(Builder& b, const Shape& shape, Op combine, const Dim& length, const FoldTerm& term) {
  const Dim piece = piece_length(length);
  const Shape pieces = joined<Dim>({{ceil_div(length, piece)}, shape});
  const Index at = coordinates(pieces);
  const Expr start = at[0] * piece;
  return b.map(pieces, fold(combine, 0, min(length - start, piece), term(sublist(at, 1), start + counter(0))));
}

/// An element of `x`, computed in place if this is its only reader.
Expr fused_element(Rewriter& b, Value x) {
  const Node* map = produced_by<Map>(x);
  if (map == nullptr || x->fixed || !b.has_one_use(x) || depends_on(map->formula, kFoldBit)) return element_of(x);
  if (map->inputs.size() > kMostSources) return element_of(x);
  b.absorb(*map);
  return map->formula;
}

}  // namespace

Expr fold_in_passes(Builder& b, const Shape& shape, Op combine, const Dim& length, const FoldTerm& term) {
  const Index at = coordinates(shape);
  if (!needs_pieces(shape, length)) return fold(combine, 0, length, term(at, counter(0)));
  const Value pieces = fold_pieces(b, shape, combine, length, term);
  return fold(combine, 0, pieces->shape[0], load(pieces, joined<Expr>({{counter(0)}, at})));
}

std::pair<Dim, FoldTerm> in_fours(const Dim& length, const FoldTerm& term) {
  if (!fills_quads(length)) return {length, term};
  return {quads_in(length), [term](const Index& at, const Expr& step) {
            return (term(at, step * 4) + term(at, step * 4 + 1)) + (term(at, step * 4 + 2) + term(at, step * 4 + 3));
          }};
}

Value lower_reduce(Rewriter& b, const Node& node) {
  const Reduce& reduce = *node.as<Reduce>();
  const Value x = node.operands[0];
  const Dim length = product(x->shape, reduce.first, reduce.last);
  if (is_wide_integer(x->type) && (reduce.combine == Op::Min || reduce.combine == Op::Max)) {
    b.guard(max(is_less(0, length), is_equal(node.output()->size(), 0)),
            "the extreme of no 64-bit integers doesn't fit the 32 bits in which a GPU holds them");
  }
  Expr element = fused_element(b, x);
  if (!needs_pieces(node.output()->shape, length)) {
    const auto loop_of = [&](size_t axis) { return static_cast<int>(axis - reduce.first); };
    Index at = coordinates(node.output()->shape);
    for (size_t axis = reduce.first; axis < reduce.last; ++axis) at[axis] = counter(loop_of(axis));
    element = at_index(element, at);
    for (size_t axis = reduce.last; axis-- > reduce.first;) {
      element = fold(reduce.combine, loop_of(axis), x->shape[axis], element);
    }
    return apply_epilogue(b, node, b.map(node.output()->shape, element));
  }
  if (x->type == DType::Bool && length == x->size()) {
    // A Check's flags are few, so launches count for more than the divisions that find each one.
    const FoldTerm flag = [&](const Index&, const Expr& step) {
      return at_index(element, split_position(step, x->shape));
    };
    const Shape& shape = node.output()->shape;
    return apply_epilogue(b, node, b.map(shape, fold_in_passes(b, shape, reduce.combine, length, flag)));
  }

  // One axis at a time. What is left of the node is lowered in turn.
  size_t axis = reduce.first;
  while (x->shape[axis] == 1) ++axis;
  Shape shape = x->shape;
  shape[axis] = 1;
  const FoldTerm term = [&](Index at, const Expr& step) {
    at[axis] = step;
    return at_index(element, at);
  };
  const Value part = b.map(shape, fold_in_passes(b, shape, reduce.combine, x->shape[axis], term));
  return apply_epilogue(b, node, b.reduce(part, reduce));
}

Value lower_prefix(Builder& b, const Node& node) {
  const auto& [combine, axis] = *node.as<Prefix>();
  const Value x = node.operands[0];
  const Dim length = x->shape[axis];
  if (length.highest() <= kLongestLoop) return decompose(b, node);

  // The whole pieces before an element, and then its own piece up to it.
  const FoldTerm term = [&](Index at, const Expr& step) {
    at[axis] = step;
    return load(x, at);
  };
  Shape line = x->shape;
  line[axis] = 1;
  const Value pieces = fold_pieces(b, line, combine, length, term);
  const Dim piece = piece_length(length);
  const Index at = coordinates(x->shape);
  const Index others = sublist(coordinates(pieces->shape), 1);
  const Value earlier =
      b.map(pieces->shape, fold(combine, 0, coordinate(0), load(pieces, joined<Expr>({{counter(0)}, others}))));
  const Expr before = load(earlier, joined<Expr>({{at[axis] / piece}, at}));
  const Expr start = at[axis] / piece * piece;
  const Expr within = fold(combine, 0, at[axis] - start + 1, term(at, start + counter(0)));
  return b.map(x->shape, binary(combine, before, within));
}

}  // namespace netkiln::gpu
