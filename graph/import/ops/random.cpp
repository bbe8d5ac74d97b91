// A random number is a hash of the seed, the run, the node and the element's position. So it is a formula like any
// other, and the same on every back end and with any number of threads.

#include "graph/import/ops/random.hpp"

#include <bit>
#include <cmath>
#include <numbers>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

constexpr int kRunWord = 2;

Expr word(uint32_t bits) { return constant(DType::Uint32, {.integer = bits}); }

/// A permutation of uint32 in which each bit depends on all. The numbers are those of MurmurHash3's last step.
Expr mixed(Expr x) {
  const auto folded = [](const Expr& y, uint32_t bits) {
    return binary(Op::Xor, y, binary(Op::ShiftRight, y, word(bits)));
  };
  x = folded(x, 16) * word(0x85ebca6b);
  x = folded(x, 13) * word(0xc2b2ae35);
  return folded(x, 16);
}

Expr absorbed(const Expr& hash, const Expr& x) { return mixed(binary(Op::Xor, hash, x) + word(0x9e3779b9)); }

/// Independent numbers from 0 up to, not including, 1 for each element of a Map of this shape.
class Draws {
 public:
  Draws(const Context& c, const Shape& shape)
      : position_(cast(flat_position(coordinates(shape), shape), DType::Uint32)) {
    const Value seed = c.scope().seed();
    const auto seed_word = [&](int k) { return bit_cast(load(seed, {k}), DType::Uint32); };
    // A node with a seed of its own gives the same numbers after each load, unless the caller chooses another seed.
    const Expr counts = c.has("seed") ? seed_word(3) : word(1);
    Expr hash = mixed(cast(coordinate(0), DType::Uint32) +
                      word(std::bit_cast<uint32_t>(static_cast<float>(c.real("seed", 0)))));
    for (const Expr& part :
         {seed_word(0) * counts, seed_word(1) * counts, seed_word(kRunWord), word(c.scope().node_serial())}) {
      hash = absorbed(hash, part);
    }
    keys_ = c.b.map({4}, hash);
  }

  /// `draw` is 0 or 1.
  Expr uniform(int draw) const {
    const Expr hash = absorbed(absorbed(position_, load(keys_, {2 * draw})), load(keys_, {2 * draw + 1}));
    return cast(bit_cast(binary(Op::ShiftRight, hash, word(8)), DType::Int32), DType::Float32) * 0x1p-24;
  }

  /// By the method of Box and Muller.
  Expr normal() const {
    const Expr radius = unary(Op::Sqrt, max(unary(Op::Log, 1 - uniform(0)) * -2, 0));
    return radius * unary(Op::Cos, (uniform(1) - 0.5) * (2 * std::numbers::pi));
  }

 private:
  Expr position_;
  Value keys_ = nullptr;
};

DType result_type(const Context& c) {
  return c.has("dtype") ? onnx_type(c.integer("dtype")) : c.items().at(0).declared_type();
}

Items random_floats(Context& c, bool is_normal) {
  const Shape shape = c.has_input(0) ? c.input(0)->shape : to_shape(c.get<Ints>("shape"));
  const DType type = result_type(c);
  require(is_float(type), "random values must be floats, not {}", type);
  const Draws draws(c, shape);
  const auto widened = [&](const Expr& x) { return cast(x, computed_as(type)); };
  if (is_normal) return {map_as(c.b, shape, widened(draws.normal()) * c.real("scale") + c.real("mean"), type)};
  const auto low = static_cast<float>(c.real("low"));
  const auto high = static_cast<float>(c.real("high"));
  const Expr value = widened(draws.uniform(0)) * (double{high} - low) + low;
  // Rounding could reach the upper bound, which is not part of the range.
  return {map_as(c.b, shape, low < high ? min(value, std::nextafter(high, low)) : value, type)};
}

Items bernoulli(Context& c) {
  const Value chances = c.input(0);
  const Expr drawn = cast(Draws(c, chances->shape).uniform(0), chances->type);
  return {map_as(c.b, chances->shape, drawn < element_of(chances), result_type(c))};
}

Value multinomial(Context& c) {
  Builder& b = c.b;
  const Value logarithms = c.input_of_rank(0, 2);
  const DType type = result_type(c);
  require(type == DType::Int32 || type == DType::Int64, "the classes must be int32 or int64, not {}", type);
  const Dim classes = logarithms->shape[1];
  b.guard(is_less(0, classes), "there is no class to choose");
  const Value totals = b.prefix(b.softmax(logarithms, {1}), {Op::Add, 1});
  const Shape shape{logarithms->shape[0], c.positive("sample_size")};
  const Expr all = load(totals, {coordinate(0), classes - 1});
  const Expr so_far = load(totals, {coordinate(0), counter(0)});
  // The class is the number of those that the draw lies beyond. Rounding mustn't take it beyond the last possible one.
  const Expr is_passed = (so_far <= cast(Draws(c, shape).uniform(0), all->type) * all) & (so_far < all);
  return b.map(shape, cast(fold(Op::Add, 0, classes, cast(is_passed, DType::Int32)), type));
}

}  // namespace

Value seed_of_trip(Builder& b, Value seed, Value trip) {
  const Expr run = bit_cast(load(seed, {kRunWord}), DType::Uint32);
  const Expr own = bit_cast(absorbed(mixed(run), cast(element_of(trip), DType::Uint32)), DType::Int32);
  return b.map(seed->shape, select(equal(coordinate(0), kRunWord), own, element_of(seed)));
}

void add_random(OperatorTable& table) {
  for (const char* name : {"RandomNormal", "RandomNormalLike"}) {
    table.add(name, [](Context& c) { return random_floats(c, true); }).is_random = true;
  }
  for (const char* name : {"RandomUniform", "RandomUniformLike"}) {
    table.add(name, [](Context& c) { return random_floats(c, false); }).is_random = true;
  }
  table.add("Bernoulli", bernoulli).is_random = true;
  table.add("Multinomial", multinomial).is_random = true;
}

}  // namespace netkiln::importer
