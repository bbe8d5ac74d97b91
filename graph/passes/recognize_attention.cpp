// Starts at the product with the values, and walks back through the softmax to the product of queries and keys.

#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// More steps between the first product and the softmax would make too long a formula.
constexpr int kMostSteps = 16;
constexpr int64_t kMostHeads = 256;

Shape leading_sizes(Value x) { return sublist(x->shape, 0, x->rank() - 2); }

/// The operand of a Reshape that keeps rows and matrices whole, or else `x`.
Value without_regrouping(const Rewriter& b, Value x) {
  const Node* reshape = produced_by<Reshape>(x);
  if (reshape == nullptr || !b.has_one_use(x) || reshape->operands[0]->rank() < 2) return x;
  const Value earlier = reshape->operands[0];
  // A product respells sizes that its guards make equal, so either axis may look different.
  const bool same_rows = earlier->shape[earlier->rank() - 2] == x->shape[x->rank() - 2];
  const bool same_matrices = product(leading_sizes(earlier)) == product(leading_sizes(x));
  const bool same_keys = earlier->shape.back() == x->shape.back();
  return int{same_rows} + int{same_matrices} + int{same_keys} >= 2 ? earlier : x;
}

class Matcher {
 public:
  Matcher(Rewriter& b, const Node& mixing) : b_(b), mixing_(mixing), weights_(mixing.operands[0]) {}

  Values match() {
    Value weights = without_regrouping(b_, weights_);
    const Node* zeroing = as_zeroing(weights);
    if (zeroing != nullptr) weights = without_regrouping(b_, zeroing->formula->operands[2]->source);
    const Node* softmax = produced_by<Softmax>(weights);
    if (softmax == nullptr || softmax->formula || *softmax->as<Softmax>() != Softmax{weights->rank() - 1}) return {};
    if (b_.use_count(weights) > (attention_.zeros_for_nan ? 2 : 1)) return {};

    split_heads(softmax->operands[0]);
    attention_.score = score_at(softmax->operands[0], index_in(softmax->operands[0]), kMostSteps);
    if (!attention_.score) return {};
    if (zeroing != nullptr && !attention_.zeros_for_nan) {
      const Expr hidden = at_index(zeroing->formula->operands[0], index_in(zeroing->output()));
      attention_.end_key = select(hidden, 0, shape_[3]);
    }
    for (const Node* node : absorbed_) b_.absorb(*node);
    b_.absorb(*softmax);
    return {b_.reshape(move_axis(b_, build(), 1, 2), mixing_.output()->shape)};
  }

 private:
  /// The Map that makes `x`, if it replaces by zeros the rows of weights that are NaN, or that a mask hides as a whole.
  const Node* as_zeroing(Value x) {
    const Node* map = produced_by<Map>(x);
    if (map == nullptr || !b_.has_one_use(x) || map->formula->op != Op::Select) return nullptr;
    const Expr& condition = map->formula->operands[0];
    const Expr& weight = map->formula->operands[2];
    if (!is_number(map->formula->operands[1], 0) || weight->op != Op::Load) return nullptr;
    if (weight->source->shape != x->shape || weight != element_of(weight->source)) return nullptr;
    const Node* test = condition->op == Op::Load ? produced_by<Map>(condition->source) : nullptr;
    attention_.zeros_for_nan = test != nullptr && b_.has_one_use(condition->source) &&
                               at_index(test->formula, condition->operands) == unary(Op::IsNan, weight);
    return attention_.zeros_for_nan || !depends_on(condition, coordinate_bit(x->rank() - 1)) ? map : nullptr;
  }

  /// Products may have batch and heads as one axis, and only the step that adds the mask tell them apart.
  void split_heads(Value scores) {
    const Value apart = without_regrouping(b_, scores);
    Shape leading = leading_sizes(weights_);
    if (leading.size() < 2 && product(leading_sizes(apart)) == product(leading)) leading = leading_sizes(apart);
    const bool has_heads = !leading.empty() && leading.back().is_constant();
    shape_ = {product(leading, 0, leading.size() - (has_heads ? 1 : 0)), weights_->shape[weights_->rank() - 2],
              has_heads ? leading.back() : 1, weights_->shape.back()};
  }

  /// A tensor like the scores at the coordinates batch, query, head and key.
  Index index_in(Value x) const {
    const Index at = coordinates(shape_);
    return joined<Expr>({regrouped({at[0], at[2]}, {shape_[0], shape_[2]}, leading_sizes(x)), {at[1], at[3]}});
  }

  static Index regrouped(const Index& index, const Shape& from, const Shape& to) {
    if (from == to) return index;
    Index result = coordinates(Shape(to.size(), 1));
    for (const AxisGroup& group : reshape_groups(from, to)) {
      const Expr position = flat_position(at_axes(index, group.from), at_axes(from, group.from));
      const Index parts = split_position(position, at_axes(to, group.to));
      for (size_t k = 0; k < parts.size(); ++k) result[group.to[k]] = parts[k];
    }
    return result;
  }

  /// Whether `index` takes its matrix by batch and head, its row by the query and its column by the key.
  static bool is_in_order(const Index& index) {
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const size_t after = index.size() - 1 - axis;
      const uint64_t allowed = after == 0   ? coordinate_bit(3)
                               : after == 1 ? coordinate_bit(1)
                                            : coordinate_bit(0) | coordinate_bit(2);
      if (depends_on(index[axis], ~allowed)) return false;
    }
    return true;
  }

  /// x[index] as a formula of the product of queries and keys, or null if it isn't one.
  Expr score_at(Value x, const Index& index, int steps) {
    if (steps == 0 || x->producer == nullptr || x->fixed || !b_.has_one_use(x) || x->rank() < 2) return {};
    if (!is_in_order(index)) return {};
    const Node& node = *x->producer;
    if (const Value earlier = without_regrouping(b_, x); earlier != x) {
      const size_t rank = x->rank();
      const Index leading = regrouped(sublist(index, 0, rank - 2), leading_sizes(x), leading_sizes(earlier));
      return score_at(earlier, joined({leading, sublist(index, rank - 2)}), steps - 1);
    }
    if (node.as<MatMul>() != nullptr) {
      // A classifier's softmax and the layer after it have no keys: their weights are better packed at conversion.
      if (node.formula || node.operands[1]->fixed || x->type != weights_->type) return {};
      absorbed_.push_back(scoring_ = &node);
      scoring_index_ = index;
      return argument(0, x->type);
    }
    if (node.as<Map>() == nullptr || depends_on(node.formula, kFoldBit)) return {};
    const Expr formula = at_index(node.formula, index);
    for (const Expr& element : loads_of(formula)) {
      const auto same_source = [&](const Expr& other) { return other->source == element->source; };
      if (!is_whole(element) || std::ranges::count_if(loads_of(formula), same_source) > 1) continue;
      const Expr score = score_at(element->source, element->operands, steps - 1);
      if (!score) continue;
      absorbed_.push_back(&node);
      return rewrite(formula, [&](const Expr& part) { return part == element ? score : read_directly(part); });
    }
    return {};
  }

  /// A bias that several heads or queries share may be a product too, but is not the one to compute for each.
  bool is_whole(const Expr& element) const {
    return std::ranges::all_of(spanning_axes(shape_),
                               [&](size_t axis) { return depends_on(element, coordinate_bit(axis)); });
  }

  /// A mask needn't be expanded or sliced, as long as it is read along its rows.
  Expr read_directly(const Expr& part) const {
    const Expr direct = traced_back(part, shape_);
    if (direct == part) return part;
    const auto position = as_affine(flat_position(direct->operands, direct->source->shape), 4);
    return position && position->steps[3].highest() <= 1 ? direct : part;
  }

  /// `element` without the constant factors that were applied to it, which go into `scale`.
  static Expr unscaled(Expr element, const Shape& shape, Expr& scale) {
    while (true) {
      element = traced_back(element, shape);
      const Node* map =
          element->op == Op::Load && !element->source->fixed ? produced_by<Map>(element->source) : nullptr;
      if (map == nullptr || (map->formula->op != Op::Mul && map->formula->op != Op::Div)) return element;
      const Exprs& operands = map->formula->operands;
      if (operands[0]->op != Op::Load || operands[1]->op != Op::Constant) return element;
      scale = binary(map->formula->op, scale, operands[1]);
      element = at_index(operands[0], element->operands);
    }
  }

  /// An operand of a product, at the coordinates batch, step, head and position. It is `transposed` for the keys.
  static Expr operand_at(Value x, const Index& scores, const Expr& step, bool transposed) {
    const Index leading = x->rank() == 2 ? Index{} : sublist(scores, 0, scores.size() - 2);
    const Expr own = at_index(step, {coordinate(0), coordinate(1), coordinate(2), coordinate(1)});
    return load(x, joined<Expr>({leading, transposed ? Index{coordinate(3), own} : Index{own, coordinate(3)}}));
  }

  /// An element of keys or values whose heads are taken in groups of this size. The place in its group is coordinate 4.
  Expr in_groups(const Expr& element, const Dim& width, int64_t group, Expr& scale) const {
    const Shape shape{shape_[0], shape_[3], floor_div(shape_[2], group), width, group};
    const Index at = coordinates(shape);
    return unscaled(at_index(element, {at[0], at[1], at[2] * group + at[4], at[3]}), shape, scale);
  }

  Value build() {
    const Value left = scoring_->operands[0];
    const Value right = mixing_.operands[1];
    const size_t rank = scoring_index_.size();
    const Index at = index_in(weights_);
    const Dim depth = left->shape.back();
    const Dim width = right->shape.back();
    const Shape queries{shape_[0], shape_[1], shape_[2], depth};
    Expr query_scale = typed(1, left->type);
    const Value q = b_.map(
        queries, unscaled(operand_at(left, scoring_index_, scoring_index_[rank - 2], false), queries, query_scale));

    const int64_t heads = shape_[2].value();
    for (int64_t group = heads <= kMostHeads ? std::max<int64_t>(heads, 1) : 1;; --group) {
      if (heads % group != 0) continue;
      Expr scale = query_scale;
      Expr value_scale = typed(1, left->type);
      const Expr key = in_groups(operand_at(scoring_->operands[1], scoring_index_, scoring_index_[rank - 1], true),
                                 depth, group, scale);
      const Expr value = in_groups(operand_at(right, at, at.back(), false), width, group, value_scale);
      if (depends_on(key, coordinate_bit(4)) || depends_on(value, coordinate_bit(4))) continue;
      attention_.score =
          rewrite(attention_.score, [&](const Expr& part) { return part->op == Op::Argument ? part * scale : part; });
      const Value k = b_.map({shape_[0], shape_[3], heads / group, depth}, key);
      const Value v = b_.map({shape_[0], shape_[3], heads / group, width}, value * value_scale);
      return b_.attention(q, k, v, attention_);
    }
  }

  Rewriter& b_;
  const Node& mixing_;
  Value weights_;
  Shape shape_;  ///< Batch, queries, heads and keys.
  Attention attention_;
  const Node* scoring_ = nullptr;
  Index scoring_index_;
  std::vector<const Node*> absorbed_;
};

Values recognize(Rewriter& b, const Node& node) {
  if (node.as<MatMul>() == nullptr || node.formula || !is_float(node.output()->type) || node.operands[1]->fixed)
    return {};
  return Matcher(b, node).match();
}

}  // namespace

Graph recognize_attention(const Graph& graph) { return Rewriter::run(graph, recognize); }

}  // namespace netkiln
