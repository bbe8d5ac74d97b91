// Pack and Unpack: small codes in a row of bits. Groups of codes are numbers in some base, laid end to end.

#include <bit>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

struct Packing {
  int64_t radix, group;  ///< The base, and the codes in a group.
  int64_t bits;          ///< Of a group.
  int64_t word_bits;

  Dim words_for(const Dim& codes) const { return ceil_div(ceil_div(codes, group) * bits, word_bits); }
  /// What holds a group, and a word too.
  DType wide() const { return bits <= 32 ? DType::Uint32 : DType::Uint64; }

  /// `x` times two to the power of `count`, which may be negative.
  Expr shifted(const Expr& x, const Expr& count) const {
    const auto by = [&](Op op, const Expr& places) {
      return binary(op, cast(x, wide()), cast(max(places, 0), wide()));
    };
    return select(count < 0, by(Op::ShiftRight, -count), by(Op::ShiftLeft, count));
  }

  Value powers(Builder& b) const {
    Ints values{1};
    while (std::ssize(values) < group) values.push_back(values.back() * radix);
    return b.constant(Tensor::of_integers(wide(), {group}, values));
  }
};

Packing packing_of(const Context& c, DType word) {
  require(word == DType::Uint8 || word == DType::Uint32, "the words must be uint8 or uint32, not {}", word);
  require(c.has("bits") != c.has("radix") && c.has("radix") == c.has("group_size"),
          "it needs either 'bits', or 'radix' and 'group_size'");
  require(!c.has("bits") || c.positive("bits") <= 8, "a code has at most 8 bits");
  const int64_t radix = c.has("bits") ? int64_t{1} << c.integer("bits") : c.integer("radix");
  require(radix >= 2 && radix <= 256, "the radix must be from 2 to 256, not {}", radix);
  const int64_t group = c.has("bits") ? 1 : c.positive("group_size");
  uint64_t combinations = 1;
  for (int64_t k = 0; k < group; ++k, combinations *= radix) {
    require(std::cmp_less_equal(combinations, INT64_MAX / radix), "a group doesn't fit 63 bits");
  }
  return {radix, group, std::bit_width(combinations - 1), int64_t{8} * bytes_of(word)};
}

/// The element of `x` at another position along an axis, or 0 beyond its end.
Expr element_or_zero(Value x, const Index& at, size_t axis, const Expr& position) {
  return select(position < x->shape[axis], load(x, with_element(at, axis, clamp_index(position, x->shape[axis]))), 0);
}

/// The `to_bits` bits at the coordinate along `axis`, in a row of pieces of `from_bits` each. Higher bits are left set.
Expr regrouped(const Packing& packing, Value x, const Index& at, size_t axis, int64_t from_bits, int64_t to_bits) {
  // Positions go by periods of whole pieces of both kinds, since a row's bits may be too many for int32.
  const Expr first_bit = at[axis] % from_bits * to_bits;
  const Expr piece = at[axis] / from_bits * to_bits + first_bit / from_bits + counter(0);
  const Expr part =
      packing.shifted(element_or_zero(x, at, axis, piece), counter(0) * from_bits - first_bit % from_bits);
  return fold(Op::Add, 0, (to_bits + from_bits - 2) / from_bits + 1, part);
}

Value pack(Context& c) {
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  const DType word = onnx_type(c.integer("output_type"));
  const Packing packing = packing_of(c, word);
  const Shape grouped = with_element(x->shape, axis, ceil_div(x->shape[axis], packing.group));
  const Index at = coordinates(grouped);
  const Expr code = cast(element_or_zero(x, at, axis, at[axis] * packing.group + counter(0)), packing.wide());
  const Value groups =
      c.b.map(grouped, fold(Op::Add, 0, packing.group, code * load(packing.powers(c.b), {counter(0)})));
  const Shape shape = with_element(x->shape, axis, packing.words_for(x->shape[axis]));
  return c.b.map(shape,
                 cast(regrouped(packing, groups, coordinates(shape), axis, packing.bits, packing.word_bits), word));
}

Value unpack(Context& c) {
  const Value x = c.input(0);
  const size_t axis = c.axis(x->rank());
  const Packing packing = packing_of(c, x->type);
  const Shape shape = with_element(x->shape, axis, c.size(1));
  c.b.unify(x->shape[axis], packing.words_for(shape[axis]), "the words given and those that the count needs");
  const Index at = coordinates(shape);
  const Expr bits =
      regrouped(packing, x, with_element(at, axis, at[axis] / packing.group), axis, packing.word_bits, packing.bits);
  const Expr group = bits & constant(packing.wide(), {static_cast<int64_t>((uint64_t{1} << packing.bits) - 1)});
  return c.b.map(shape,
                 cast(group / load(packing.powers(c.b), {at[axis] % packing.group}) % packing.radix, DType::Uint8));
}

}  // namespace

void add_packing(OperatorTable& table) {
  table.add("Pack", pack);
  table.add("Unpack", unpack);
}

}  // namespace netkiln::importer
