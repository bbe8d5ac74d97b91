#include "graph/passes/quantised.hpp"

#include "graph/build/stored_weights.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln {
namespace {

bool is_byte(DType type) { return type == DType::Int8 || type == DType::Uint8; }
bool is_uniform(const Expr& x) { return (x->variables & ~kLoadBit) == 0; }

/// The 8-bit value that `x` is, or is a Cast of. An unsigned type would turn a negative one into another number.
Expr bytes_in(const Expr& x) {
  const bool widens =
      x->op == Op::Cast && !is_byte(x->type) && (is_signed_integer(x->type) || x->operands[0]->type == DType::Uint8);
  const Expr& inner = widens ? x->operands[0] : x;
  return is_byte(inner->type) ? inner : Expr();
}

bool is_constant_within(const Expr& x, int64_t lowest, int64_t highest) {
  return x->op == Op::Constant && x->constant.integer >= lowest && x->constant.integer <= highest;
}

/// Whether an integer is sure to be one that `type` can hold.
bool fits(const Expr& x, DType type) {
  const int64_t highest = highest_of(type).integer;
  if (const Expr bytes = bytes_in(x)) return bytes->type == type;
  if (x->op == Op::And) return is_constant_within(x->operands[1], 0, highest);
  return is_constant_within(x, lowest_of(type).integer, highest);
}

/// Whether `x` is an 8-bit value, or the difference of two of one type.
bool is_level(const Expr& x) {
  const auto all_fit = [&](DType type) {
    if (x->op != Op::Sub) return fits(x, type);
    return bytes_of(x->type) > 1 && is_signed_integer(x->type) && fits(x->operands[0], type) &&
           fits(x->operands[1], type);
  };
  return is_integer(x->type) && (all_fit(DType::Int8) || all_fit(DType::Uint8));
}

void collect_factors(const Expr& x, std::vector<Expr>& factors) {
  if (x->op != Op::Mul) return factors.push_back(x);
  for (const Expr& operand : x->operands) collect_factors(operand, factors);
}

}  // namespace

Expr Widening::applied_to(const Expr& other_bytes) const {
  if (!scale) return cast(other_bytes, DType::Int16) - cast(zero_point, DType::Int16);
  return cast(cast(other_bytes, DType::Int32) - zero_point, DType::Float32) * scale;
}

std::optional<Widening> as_widening(const Expr& formula) {
  if (!formula) return std::nullopt;
  Widening widening{.zero_point = typed(0, DType::Int32)};
  Expr level = formula;
  if (formula->type == DType::Float32) {
    const bool is_scaled = formula->op == Op::Mul && is_uniform(formula->operands[1]);
    widening.scale = is_scaled ? formula->operands[1] : typed(1, DType::Float32);
    const Expr& real = is_scaled ? formula->operands[0] : formula;
    if (real->op != Op::Cast) return std::nullopt;
    level = real->operands[0];
  } else if (formula->type != DType::Int16) {
    return std::nullopt;
  }
  if (!is_level(level)) return std::nullopt;
  if (level->op == Op::Sub) widening.zero_point = cast(level->operands[1], DType::Int32);
  widening.bytes = bytes_in(level->op == Op::Sub ? level->operands[0] : level);
  return widening.bytes && is_uniform(widening.zero_point) ? std::optional(widening) : std::nullopt;
}

const Node* widening_map(Value x) {
  if (const Node* reshape = produced_by<Reshape>(x)) x = reshape->operands[0];
  const Node* map = produced_by<Map>(x);
  return map != nullptr && !x->fixed && as_widening(map->formula) ? map : nullptr;
}

std::optional<QuantisedWeights> as_quantised(Value weights) {
  const Expr formula = weights->size() != 0 ? stored_formula(weights) : Expr();
  if (!formula) return std::nullopt;
  // Small weights minus their zero points have been folded, so for int16 only the values can tell.
  if (weights->type == DType::Int16) return QuantisedWeights{cast(formula, DType::Int32)};
  if (weights->type != DType::Float32) return std::nullopt;

  QuantisedWeights found{.scale = typed(1, DType::Float32)};
  std::vector<Expr> factors;
  collect_factors(formula, factors);
  for (const Expr& factor : factors) {
    if (!found.levels && factor->op == Op::Cast && is_level(factor->operands[0])) {
      found.levels = cast(factor->operands[0], DType::Int32);
    } else {
      found.scale = found.scale * factor;
    }
  }
  if (!found.levels) return std::nullopt;
  for (const Value source : sources_of(found.levels)) found.level_bytes += source->bytes().value();
  // Kernels take levels in 4 bits at least, so packing narrower ones for them would inflate the download.
  if (found.level_bytes < weights->size().value() / 2) return std::nullopt;
  const Expr without_blocks = rewrite(found.scale, [&](const Expr& part) {
    const bool is_block = weights->rank() == 2 && part->op == Op::Div && part->operands[0] == coordinate(0) &&
                          is_constant_within(part->operands[1], 1, INT32_MAX);
    if (!is_block || (found.block != 0 && !is_number(part->operands[1], static_cast<double>(found.block)))) return part;
    found.block = part->operands[1]->constant.integer;
    return argument(0, DType::Int32);
  });
  const uint64_t other_axes = kCoordinateBits & ~coordinate_bit(weights->rank() - 1);
  return depends_on(without_blocks, other_axes) ? std::nullopt : std::optional(found);
}

Expr rounded_to_levels(const Expr& x, const Expr& peak) {
  return unary(Op::Round, x * select(peak > 0x1p-120, 127 / peak, 0)) * (peak / 127);
}

Value rounded_rows(Builder& b, const Shape& shape, const Expr& element, int64_t block) {
  const Dim& depth = shape.back();
  const size_t last = shape.size() - 1;
  const Shape in_blocks = joined<Dim>({sublist(shape, 0, last), {ceil_div(depth, block), block}});
  Index at = sublist(coordinates(in_blocks), 0, last);
  const Expr column = coordinate(last) * block + coordinate(last + 1);
  at.push_back(floor_mod(depth, block) == 0 ? column : min(column, depth - 1));
  const Value peaks = b.reduce(b.map(in_blocks, unary(Op::Abs, at_index(element, at))), {Op::Max, last + 1, last + 2});

  at.back() = coordinate(last) / block;
  const Expr peak = load(peaks, joined<Expr>({at, {0}}));
  return b.map(shape, rounded_to_levels(element, peak));
}

Value before_rounding(Builder& b, Value x, int64_t block) {
  const Node* map = produced_by<Map>(x);
  if (map == nullptr) return nullptr;
  Expr element = map->formula;
  for (const Op op : {Op::Mul, Op::Round, Op::Mul}) {
    if (element->op != op) return nullptr;
    element = Expr(element->operands[0]);
  }
  return rounded_rows(b, x->shape, element, block) == x ? b.map(x->shape, element) : nullptr;
}

}  // namespace netkiln
