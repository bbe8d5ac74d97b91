#include "graph/build/stored_weights.hpp"

#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/eval/scope.hpp"

namespace netkiln {
namespace {

constexpr int kMostLevels = 8;
constexpr size_t kMostNodes = 96;

/// The element that `element` loads, from constants.
Expr from_constants(const Expr& element, int levels) {
  const Value x = element->source;
  if (x->constant) return element;
  if (!x->fixed || levels == 0) return {};
  if (const Node* reshape = produced_by<Reshape>(x)) {
    const Value original = reshape->operands[0];
    Expr earlier = before_reshape(element, original);
    if (!earlier) earlier = load(original, split_position(flat_position(element->operands, x->shape), original->shape));
    return earlier->op == Op::Load ? from_constants(earlier, levels - 1) : earlier;
  }
  const Node* map = produced_by<Map>(x);
  if (map == nullptr || depends_on(map->formula, kFoldBit) || loads_of(map->formula).size() > 4) return {};
  bool possible = true;
  const Expr formula = rewrite(map->formula, [&](const Expr& part) {
    const Expr found = possible && part->op == Op::Load ? from_constants(part, levels - 1) : part;
    possible = possible && found;
    return possible ? found : part;
  });
  return possible && nodes_of(formula).size() <= kMostNodes ? at_index(formula, element->operands) : Expr();
}

}  // namespace

Expr stored_formula(Value x) {
  const Expr element = x->fixed ? element_of(x) : Expr();
  return element && element->op == Op::Load ? from_constants(element, kMostLevels) : element;
}

Value stored_weights(Builder& b, const Shape& shape, const Expr& formula) {
  return b.map(shape, rewrite(formula, [&](const Expr& part) {
                 return part->op == Op::Load ? load(b.constant(part->source->constant.value()), part->operands) : part;
               }));
}

Tensor decode(const Expr& formula, const Shape& shape) { return eval::evaluate_formula(formula, to_ints(shape), {}); }

uint64_t fingerprint(Value x) {
  uint64_t sum = x->size().value();
  for (const Value source : sources_of(stored_formula(x))) sum = sum * 31 + source->constant.value().hash();
  return sum;
}

Expr unpacked(Value bytes, const Expr& row, const Expr& position, int64_t bits) {
  const Expr byte = cast(load(bytes, {row, position / (8 / bits)}), DType::Int32);
  return binary(Op::ShiftRight, byte, position % (8 / bits) * bits) & ((1 << bits) - 1);
}

Value Halves::widened(Builder& b) const {
  const Expr element = element_of(bits);
  return b.map(bits->shape,
               rewrite(widening, [&](const Expr& part) { return part->op == Op::Argument ? element : part; }));
}

std::optional<Halves> as_halves(Value x) {
  const Node* map = produced_by<Map>(x);
  if (map == nullptr || x->type != DType::Float32 || map->inputs.size() != 1) return std::nullopt;
  const Value bits = map->inputs[0];
  if (!bits->constant || bits->type != DType::Uint16 || bits->shape != x->shape) return std::nullopt;
  const Expr element = element_of(bits);
  const Expr widening =
      rewrite(map->formula, [&](const Expr& part) { return part == element ? argument(0, DType::Uint16) : part; });
  return widening->variables == kArgumentBit ? std::optional(Halves{bits, widening}) : std::nullopt;
}

}  // namespace netkiln
