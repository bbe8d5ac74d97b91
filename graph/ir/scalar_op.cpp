#include "graph/ir/scalar_op.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

/// An integer operand, widened so that signed and unsigned types share one definition.
using Wide = __int128;

/// Most quotients are of positions, and a division of 128 bits takes many times as long as theirs.
Wide quotient(Wide x, Wide y) {
  if (y == 0) return 0;
  return ((x | y) >> 32) == 0 ? static_cast<uint32_t>(x) / static_cast<uint32_t>(y) : x / y;
}

using enum OpTraits::Kind;
using enum OpTraits::Takes;

struct Row {
  Op op;
  OpTraits traits;
  double (*real)(double, double) = nullptr;
  Wide (*integer)(Wide, Wide) = nullptr;
};

constexpr std::array kRows{
    Row{Op::Constant, {"constant", Leaf}},
    Row{Op::Size, {"size", Leaf}},
    Row{Op::Coordinate, {"coordinate", Leaf}},
    Row{Op::Counter, {"counter", Leaf}},
    Row{Op::Argument, {"argument", Leaf}},
    Row{Op::Load, {"load", Access}},
    Row{Op::Fold, {"fold", Access}},
    Row{Op::Cast, {"cast", Simple}},
    Row{Op::BitCast, {"bit_cast", Simple}},
    Row{Op::FromHalfBits, {"from_half_bits", Simple, HalfBits}},
    Row{Op::Floor, {"floor", Simple, Floats}, [](double x, double) { return std::floor(x); }},
    Row{Op::Ceil, {"ceil", Simple, Floats}, [](double x, double) { return std::ceil(x); }},
    Row{Op::Round, {"round", Simple, Floats}, [](double x, double) { return std::nearbyint(x); }},
    Row{Op::RoundToHalf,
        {"round_to_half", Simple, Floats},
        [](double x, double) -> double { return from_half_bits(to_half_bits(x)); }},
    Row{Op::Sqrt, {"sqrt", Simple, Floats}, [](double x, double) { return std::sqrt(x); }},
    Row{Op::Exp, {"exp", Costly, Floats}, [](double x, double) { return std::exp(x); }},
    Row{Op::Log, {"log", Costly, Floats}, [](double x, double) { return std::log(x); }},
    Row{Op::Sin, {"sin", Costly, Floats}, [](double x, double) { return std::sin(x); }},
    Row{Op::Cos, {"cos", Costly, Floats}, [](double x, double) { return std::cos(x); }},
    Row{Op::Tan, {"tan", Costly, Floats}, [](double x, double) { return std::tan(x); }},
    Row{Op::Asin, {"asin", Costly, Floats}, [](double x, double) { return std::asin(x); }},
    Row{Op::Acos, {"acos", Costly, Floats}, [](double x, double) { return std::acos(x); }},
    Row{Op::Atan, {"atan", Costly, Floats}, [](double x, double) { return std::atan(x); }},
    Row{Op::Sinh, {"sinh", Costly, Floats}, [](double x, double) { return std::sinh(x); }},
    Row{Op::Cosh, {"cosh", Costly, Floats}, [](double x, double) { return std::cosh(x); }},
    Row{Op::Tanh, {"tanh", Costly, Floats}, [](double x, double) { return std::tanh(x); }},
    Row{Op::Asinh, {"asinh", Costly, Floats}, [](double x, double) { return std::asinh(x); }},
    Row{Op::Acosh, {"acosh", Costly, Floats}, [](double x, double) { return std::acosh(x); }},
    Row{Op::Atanh, {"atanh", Costly, Floats}, [](double x, double) { return std::atanh(x); }},
    Row{Op::Erf, {"erf", Costly, Floats}, [](double x, double) { return std::erf(x); }},
    Row{Op::Sigmoid, {"sigmoid", Costly, Floats}, [](double x, double) { return 1 / (1 + std::exp(-x)); }},
    Row{Op::Pow, {"pow", Costly, Floats}, [](double x, double y) { return std::pow(x, y); }},
    Row{Op::IsNan, {"is_nan", Simple, Floats}, [](double x, double) { return std::isnan(x) ? 1.0 : 0.0; }},
    Row{Op::Neg, {"neg", Arithmetic, Numbers}, [](double x, double) { return -x; }, [](Wide x, Wide) { return -x; }},
    Row{Op::Abs,
        {"abs", Simple, Numbers},
        [](double x, double) { return std::abs(x); },
        [](Wide x, Wide) { return x < 0 ? -x : x; }},
    Row{Op::Add,
        {"add", Arithmetic, Numbers, true},
        [](double x, double y) { return x + y; },
        [](Wide x, Wide y) { return x + y; }},
    Row{Op::Sub,
        {"sub", Arithmetic, Numbers},
        [](double x, double y) { return x - y; },
        [](Wide x, Wide y) { return x - y; }},
    Row{Op::Mul,
        {"mul", Arithmetic, Numbers, true},
        [](double x, double y) { return x * y; },
        [](Wide x, Wide y) -> Wide { return static_cast<uint64_t>(x) * static_cast<uint64_t>(y); }},
    Row{Op::Div,
        {"div", Arithmetic, Numbers},
        [](double x, double y) { return x / y; },
        [](Wide x, Wide y) { return quotient(x, y); }},
    Row{Op::Rem,
        {"rem", Arithmetic, Numbers},
        [](double x, double y) { return std::fmod(x, y); },
        [](Wide x, Wide y) { return y == 0 ? 0 : x - quotient(x, y) * y; }},
    Row{Op::Not, {"bit_not", Simple, IntegersAndBooleans}, nullptr, [](Wide x, Wide) { return ~x; }},
    Row{Op::And, {"bit_and", Simple, IntegersAndBooleans, true}, nullptr, [](Wide x, Wide y) { return x & y; }},
    Row{Op::Or, {"bit_or", Simple, IntegersAndBooleans, true}, nullptr, [](Wide x, Wide y) { return x | y; }},
    Row{Op::Xor, {"bit_xor", Simple, IntegersAndBooleans, true}, nullptr, [](Wide x, Wide y) { return x ^ y; }},
    Row{Op::ShiftLeft,
        {"shift_left", Simple, Integers},
        nullptr,
        [](Wide x, Wide y) { return y < 0 || y > 63 ? 0 : x << y; }},
    Row{Op::ShiftRight,
        {"shift_right", Simple, Integers},
        nullptr,
        [](Wide x, Wide y) { return x >> (y < 0 || y > 63 ? 64 : y); }},
    Row{Op::Min,
        {"min", Arithmetic, Anything, true},
        [](double x, double y) { return std::isnan(y) ? y : std::min(x, y); },
        [](Wide x, Wide y) { return std::min(x, y); }},
    Row{Op::Max,
        {"max", Arithmetic, Anything, true},
        [](double x, double y) { return std::isnan(y) ? y : std::max(x, y); },
        [](Wide x, Wide y) { return std::max(x, y); }},
    Row{Op::Equal,
        {"equal", Simple, Anything, true},
        [](double x, double y) { return x == y ? 1.0 : 0.0; },
        [](Wide x, Wide y) -> Wide { return x == y ? 1 : 0; }},
    Row{Op::Less,
        {"less", Simple},
        [](double x, double y) { return x < y ? 1.0 : 0.0; },
        [](Wide x, Wide y) -> Wide { return x < y ? 1 : 0; }},
    Row{Op::LessEqual,
        {"less_equal", Simple},
        [](double x, double y) { return x <= y ? 1.0 : 0.0; },
        [](Wide x, Wide y) -> Wide { return x <= y ? 1 : 0; }},
    Row{Op::Select, {"select", Simple}},
};

static_assert(kRows.back().op == Op::Select && std::ranges::is_sorted(kRows, {}, &Row::op) &&
                  kRows.size() == static_cast<size_t>(Op::Select) + 1,
              "one row for each Op, in order");

Scalar reinterpret(Scalar value, DType from, DType to) {
  if (from == DType::Float32) value.integer = std::bit_cast<int32_t>(static_cast<float>(value.real));
  if (to == DType::Float32) return {.real = std::bit_cast<float>(static_cast<int32_t>(value.integer))};
  return narrow(value, to);  // A double and a 64-bit integer already share their bits in the union.
}

/// The sign of a new NaN depends on the processor and the C library, and a converted folder must not.
double real_result(const Row& row, Scalar first, Scalar last) {
  const double result = row.real(first.real, last.real);
  return std::isnan(result) && row.op != Op::Neg && row.op != Op::Abs ? NAN : result;
}

/// Weights are decoded and rearranged in int32 and float32. With its row known, such a loop calls nothing.
template <size_t K>
bool apply_row(DType type, const Scalar* first, const Scalar* last, std::span<Scalar> results) {
  constexpr Row kRow = kRows[K];
  if constexpr (kRow.integer != nullptr) {
    if (type == DType::Int32) {
      for (Scalar& result : results) result = {static_cast<int32_t>(kRow.integer(first++->integer, last++->integer))};
      return true;
    }
  }
  if constexpr (kRow.real != nullptr) {
    if (type == DType::Float32) {
      for (Scalar& result : results) result = {.real = static_cast<float>(real_result(kRow, *first++, *last++))};
      return true;
    }
  }
  return false;
}

constexpr auto kRowLoops = []<size_t... K>(std::index_sequence<K...>) {
  return std::array{apply_row<K>...};
}(std::make_index_sequence<kRows.size()>());

}  // namespace

bool OpTraits::accepts(DType type) const {
  switch (takes) {
    case Floats: return is_float(type);
    case Numbers: return type != DType::Bool;
    case Integers: return is_integer(type);
    case IntegersAndBooleans: return !is_float(type);
    case HalfBits: return type == DType::Uint16;
    case Anything: break;
  }
  return true;
}

const OpTraits& traits_of(Op op) { return kRows[static_cast<size_t>(op)].traits; }

Scalar apply(Op op, DType from, DType to, std::span<const Scalar> operands) {
  const Scalar first = operands.front();
  const Scalar last = operands.back();
  if (op == Op::Cast) return convert(first, from, to);
  if (op == Op::BitCast) return reinterpret(first, from, to);
  if (op == Op::FromHalfBits) return {.real = from_half_bits(static_cast<uint16_t>(first.integer))};
  if (op == Op::Select) return first.integer != 0 ? operands[1] : last;

  const Row& row = kRows[static_cast<size_t>(op)];
  if (is_float(from)) return convert({.real = real_result(row, first, last)}, from, to);
  const auto widen = [&](Scalar value) {
    return from == DType::Uint64 ? Wide{static_cast<uint64_t>(value.integer)} : Wide{value.integer};
  };
  const auto result = static_cast<int64_t>(row.integer(widen(first), widen(last)));
  return to == DType::Bool ? Scalar{result & 1} : narrow({result}, to);
}

void apply_to_all(Op op, DType from, DType to, std::span<const Scalar* const> operands, std::span<Scalar> results) {
  if (from == to && kRowLoops[static_cast<size_t>(op)](to, operands.front(), operands.back(), results)) return;
  if (op == Op::Cast) return convert_all({operands[0], results.size()}, from, to, results);
  for (size_t k = 0; k < results.size(); ++k) {
    std::array<Scalar, 3> values{};
    for (size_t operand = 0; operand < operands.size(); ++operand) values[operand] = operands[operand][k];
    results[k] = apply(op, from, to, std::span(values).first(operands.size()));
  }
}

Scalar identity_of(Op op, DType type) {
  if (op == Op::Min) return highest_of(type);
  if (op == Op::Max) return lowest_of(type);
  invariant(op == Op::Add || op == Op::Mul, "this operation cannot reduce");
  return convert({op == Op::Mul ? 1 : 0}, DType::Int64, type);
}

}  // namespace netkiln
