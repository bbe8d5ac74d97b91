#include "backends/common/panels.hpp"

#include <algorithm>

#include "graph/build/stored_weights.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln {
namespace {

/// A kernel keeps a panel of floats, or four rows of activations, on its stack.
constexpr int64_t kDeepestMatrix = 32768;
constexpr int64_t kColumnsAtOnce = 64;

class LevelPacker {
 public:
  LevelPacker(Value weights, const QuantisedWeights& quantised, int64_t bits, bool has_zero_points)
      : shape_(weights->shape),
        levels_(quantised.levels),
        columns_(shape_.back().value()),
        depth_(weights->size().value() / columns_),
        padded_depth_(round_up(depth_, bits == 4 ? kRoundedBlock : kPanelStep).value()),
        packed_{bits, quantised.block > 0 && quantised.block < depth_ ? quantised.block : padded_depth_,
                has_zero_points},
        blocks_(ceil_div(depth_, packed_.block).value()),
        panels_(ceil_div(columns_, kPanelColumns).value()) {}

  std::optional<PackedLevels> pack(Builder& b) {
    if (packed_.block % kPanelStep != 0) return std::nullopt;
    // The first columns mostly show that a form doesn't fit, before anything large is allocated.
    for (int64_t first = 0; first < columns_; first += kColumnsAtOnce) {
      const Tensor levels = columns_from(first);
      for (int64_t n = 0; n < levels.dims()[0]; ++n) {
        if (!add_column(first + n, levels.data<int32_t>().subspan(n * depth_, depth_))) return std::nullopt;
      }
    }
    packed_.words = b.constant(words_);
    packed_.column_sums = b.constant(sums_);
    packed_.zero_points = b.constant(packed_.has_zero_points ? zero_points_ : Tensor(DType::Int16, {1}));
    return packed_;
  }

 private:
  Tensor columns_from(int64_t first) const {
    const Shape rows = sublist(shape_, 0, shape_.size() - 1);
    Index index;
    while (index.size() < rows.size()) index.push_back(coordinate(index.size() + 1));
    index.push_back(coordinate(0) + first);
    return decode(at_index(levels_, index), joined<Dim>({{std::min(kColumnsAtOnce, columns_ - first)}, rows}));
  }

  bool add_column(int64_t column, std::span<const int32_t> levels) {
    const bool nibbles = packed_.bits == 4;
    const int64_t panel = column / kPanelColumns;
    const int64_t lane = column % kPanelColumns;
    for (int64_t block = 0; block < blocks_; ++block) {
      const int64_t start = block * packed_.block;
      const auto own = levels.subspan(start, std::min(packed_.block, depth_ - start));
      const auto [lowest, highest] = std::ranges::minmax(own);
      int zero_point = nibbles ? 8 : 0;
      if (packed_.has_zero_points) zero_point = nibbles ? -lowest : -((lowest + highest + 1) >> 1);
      if (lowest + zero_point < (nibbles ? 0 : -128) || highest + zero_point > (nibbles ? 15 : 127)) return false;
      if (zero_point != static_cast<int16_t>(zero_point)) return false;
      packed_.small = packed_.small && lowest + zero_point >= -64 && highest + zero_point <= 64;

      if (words_.size() == 0) allocate();
      zero_points_.data<int16_t>()[(panel * blocks_ + block) * kPanelColumns + lane] = static_cast<int16_t>(zero_point);
      uint8_t* bytes = &words_.data<uint8_t>()[panel * padded_depth_ * packed_.bits + 4 * lane];
      int32_t& sum = sums_.data<int32_t>()[column];
      for (int64_t k = start; const int32_t level : own) {
        const int stored = level + zero_point;
        bytes[(k >> (nibbles ? 3 : 2)) * 32 + (k & 3)] |= static_cast<uint8_t>(nibbles ? stored << (k & 4) : stored);
        sum += stored;
        ++k;
      }
    }
    return true;
  }

  void allocate() {
    words_ = Tensor(DType::Int32, {panels_, padded_depth_ * packed_.bits / 32, kPanelColumns});
    sums_ = Tensor(DType::Int32, {panels_ * kPanelColumns});
    zero_points_ = Tensor(DType::Int16, {panels_, blocks_, kPanelColumns});
  }

  Shape shape_;
  Expr levels_;
  int64_t columns_, depth_, padded_depth_;
  PackedLevels packed_;
  int64_t blocks_, panels_;
  Tensor words_, sums_, zero_points_;
};

/// The column that a panel's lane holds. The padding repeats the last one.
Expr column_at(const Expr& panel, const Expr& lane, const Dim& columns) {
  const Expr column = panel * kPanelColumns + lane;
  return columns.value() % kPanelColumns == 0 ? column : min(column, columns - 1);
}

/// Whether neighbouring columns read one position, as in a block along them. Such a constant can be read where it is.
bool is_shared_by_neighbours(const Expr& position) {
  const Expr without_blocks = rewrite(position, [](const Expr& part) {
    return part->op == Op::Div && part->operands[0] == coordinate(1) ? argument(0, DType::Int32) : part;
  });
  return !depends_on(without_blocks, coordinate_bit(1));
}

/// Any other format: each constant that the formula reads by column is itself cut into panels.
Expr decoding_in_panels(Builder& b, Value matrix, const Expr& formula) {
  const Dim panels = ceil_div(matrix->shape[1], kPanelColumns);
  const Expr depth = coordinate(1) * kPanelStep + coordinate(2);
  std::unordered_map<Expr, Expr> replacements;
  for (const Expr& element : loads_of(formula)) {
    Index rest = element->operands;
    const auto axis = std::ranges::find(rest, coordinate(1)) - rest.begin();
    if (axis == std::ssize(rest)) {
      if (!std::ranges::all_of(rest, is_shared_by_neighbours)) return {};
      continue;
    }
    rest.erase(rest.begin() + axis);
    if (std::ranges::any_of(rest, [](const Expr& k) { return depends_on(k, coordinate_bit(1) | kLoadBit); })) return {};

    Shape shape = element->source->shape;
    shape.erase(shape.begin() + axis);
    shape = joined<Dim>({{panels}, shape, {kPanelColumns}});
    const Index at = coordinates(shape);
    Index from = sublist(at, 1, at.size() - 1);
    from.insert(from.begin() + axis, column_at(at.front(), at.back(), matrix->shape[1]));
    const Value packed = b.constant(decode(load(element->source, from), shape));
    for (Expr& position : rest) position = at_index(position, {depth});
    replacements[at_index(element, {depth, column_at(coordinate(0), coordinate(3), matrix->shape[1])})] =
        load(packed, joined<Expr>({{coordinate(0)}, rest, {coordinate(3)}}));
  }
  return rewrite(at_index(formula, {depth, column_at(coordinate(0), coordinate(3), matrix->shape[1])}),
                 [&](const Expr& part) { return replacements.contains(part) ? replacements.at(part) : part; });
}

}  // namespace

bool is_compressed(Value matrix, const Expr& formula) {
  int64_t stored = 0;
  for (const Value source : sources_of(formula)) stored += source->bytes().value();
  const auto is_costly = [](const Expr& part) { return traits_of(part->op).kind == OpTraits::Kind::Costly; };
  const int64_t elements = matrix->size().value();
  return stored >= elements / 8 && stored < 3 * elements && std::ranges::none_of(nodes_of(formula), is_costly);
}

std::optional<PackedLevels> pack_levels(Builder& b, Value weights, const QuantisedWeights& quantised) {
  if (weights->size().value() / weights->shape.back().value() > kDeepestMatrix) return std::nullopt;
  for (const int64_t bits : {4, 8}) {
    for (const bool has_zero_points : {false, true}) {
      if (bits == 4 && !quantised.scale) continue;  // Products of 8-bit activations take bytes.
      auto packed = LevelPacker(weights, quantised, bits, has_zero_points).pack(b);
      if (!packed) continue;
      if (!quantised.scale) return packed;
      const Shape shape{packed->words->shape[0], ceil_div(weights->shape[0], packed->block), kPanelColumns};
      const Index first_of_block{coordinate(1) * packed->block,
                                 column_at(coordinate(0), coordinate(2), weights->shape[1])};
      packed->scales = b.constant(decode(at_index(quantised.scale, first_of_block), shape));
      return packed;
    }
  }
  return std::nullopt;
}

Expr decoding_of(const PackedLevels& levels) {
  const Expr step = coordinate(1);
  const Expr offset = coordinate(2);
  const auto word = [&](const Expr& position) { return load(levels.words, {coordinate(0), position, coordinate(3)}); };
  const auto of_block = [&](Value x) {
    return load(x, {coordinate(0), step / (levels.block / kPanelStep), coordinate(3)});
  };
  Expr level = levels.bits == 4 ? binary(Op::ShiftRight, word(step), offset % 4 * 8 + offset / 4 * 4) & 15
                                : binary(Op::ShiftRight,
                                         binary(Op::ShiftLeft, word(step * 2 + offset / 4), 24 - offset % 4 * 8), 24);
  level = level - (levels.has_zero_points ? cast(of_block(levels.zero_points), DType::Int32)
                   : levels.bits == 4     ? 8
                                          : 0);
  return levels.scales != nullptr ? cast(level, DType::Float32) * of_block(levels.scales) : cast(level, DType::Int16);
}

Expr kept_decoding(Builder& b, Value matrix) {
  if (matrix->rank() != 2 || !is_large_weight(matrix) || matrix->shape[0].value() > kDeepestMatrix) return {};
  if (const auto quantised = as_quantised(matrix)) {
    if (const auto levels = pack_levels(b, matrix, *quantised)) return decoding_of(*levels);
  }
  const Expr formula = matrix->type == DType::Float32 ? stored_formula(matrix) : Expr();
  return formula && is_compressed(matrix, formula) ? decoding_in_panels(b, matrix, formula) : Expr();
}

Expr decoded_at(const Expr& decoding, const Index& index) {
  return at_index(decoding,
                  {index[1] / kPanelColumns, index[0] / kPanelStep, index[0] % kPanelStep, index[1] % kPanelColumns});
}

}  // namespace netkiln
