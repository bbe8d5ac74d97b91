// A Fourier transform as products with tables. The tables are Maps, so they are computed at load, not downloaded.

#include <numbers>

#include "graph/build/decompose.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln {
namespace {

/// The product of two positions must fit int32.
constexpr int64_t kLongestSum = 46340;
/// Up to this length, a transform is one MatMul. A longer one's table would take too much memory.
constexpr int64_t kLongestTable = 1024;

/// A whole turn, in 4 * `length` steps. Reducing the angle in integers makes the zeros exact.
Value sines_for(Builder& b, const Dim& length, DType type) {
  const Expr step = coordinate(0);
  const Expr reduced = select(step <= length, step, select(step < length * 3, length * 2 - step, step - length * 4));
  return b.map({length * 4}, unary(Op::Sin, cast(reduced, type) / length * (std::numbers::pi / 2)));
}

/// What one part (0 real, 1 imaginary) of a number adds to one part of it, once it is turned by `steps` of `length`.
Expr turned(const Fourier& fourier, Value sines, const Expr& steps, const Expr& from_part, const Expr& to_part) {
  const Dim length = floor_div(sines->shape[0], 4);
  // The cosine is the sine a quarter turn on, and each imaginary part is another quarter turn.
  const Expr quarters = fourier.inverse ? from_part - to_part + 1 : to_part - from_part + 1;
  return load(sines, {(steps % length * 4 + quarters * length) % (length * 4)});
}

/// Cooley and Tukey's split into `rows` transforms and, after a turn, as many as each of those is long.
Value in_two_steps(Builder& b, const Fourier& fourier, Value x, const Dim& terms, int64_t rows) {
  const Dim& outer = x->shape[0];
  const Dim& inner = x->shape[2];
  const Dim columns = floor_div(x->shape[1], rows);
  const Value first = b.reshape(b.fourier(b.reshape(x, {outer, columns, rows * inner, x->shape[3]}), columns, fourier),
                                {outer, columns, rows, inner, 2});
  const Value sines = sines_for(b, x->shape[1], x->type);
  const Shape shape{outer, rows, columns, inner, 2};
  const Index at = coordinates(shape);
  const auto share = [&](int part) {
    return load(first, {at[0], at[2], at[1], at[3], part}) * turned(fourier, sines, at[1] * at[2], part, at[4]);
  };
  const Value second =
      b.fourier(b.reshape(b.map(shape, share(0) + share(1)), {outer, rows, columns * inner, 2}), rows, fourier);
  return slice(b, b.reshape(second, {outer, x->shape[1], inner, 2}), 1, 0, terms);
}

}  // namespace

Value decompose_fourier(Builder& b, const Fourier& fourier, Value x, const Dim& terms) {
  const Dim& length = x->shape[1];
  const Dim& parts = x->shape[3];
  if (is_at_most(length, kLongestTable) == 1) {
    const Shape table{length, parts, terms, 2};
    const Index at = coordinates(table);
    const Value matrix = b.map(table, turned(fourier, sines_for(b, length, x->type), at[0] * at[2], at[1], at[3]));
    const Value rows = b.reshape(move_axis(b, x, 1, 2), {x->shape[0] * x->shape[2], length * parts});
    const Value y = b.matmul(rows, b.reshape(matrix, {length * parts, terms * 2}));
    return move_axis(b, b.reshape(y, {x->shape[0], x->shape[2], terms, 2}), 2, 1);
  }
  for (auto rows = static_cast<int64_t>(length.is_constant() ? std::sqrt(length.value()) : 1); rows > 1; --rows) {
    if (length.value() % rows == 0) return in_two_steps(b, fourier, x, terms, rows);
  }
  b.guard(is_at_most(length, kLongestSum),
          fmt::format(
              "on a GPU, a transform whose length is open or has a large prime factor, {}, can have at most {} points",
              length, kLongestSum));
  const Shape shape{x->shape[0], terms, x->shape[2], 2};
  const Index at = coordinates(shape);
  const Expr term = load(x, {at[0], counter(0), at[2], counter(1)}) *
                    turned(fourier, sines_for(b, length, x->type), counter(0) * at[1], counter(1), at[3]);
  return b.map(shape, fold(Op::Add, 0, length, fold(Op::Add, 1, parts, term)));
}

}  // namespace netkiln
