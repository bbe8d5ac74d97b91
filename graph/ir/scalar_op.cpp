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

struct Row {
  Op op;
  std::string_view name;
  double (*real)(double, double) = nullptr;
  Wide (*integer)(Wide, Wide) = nullptr;
};

constexpr std::array kRows{
    Row{Op::Constant, "constant"},
    Row{Op::Size, "size"},
    Row{Op::Coordinate, "coordinate"},
    Row{Op::Counter, "counter"},
    Row{Op::Argument, "argument"},
    Row{Op::Load, "load"},
    Row{Op::Fold, "fold"},
    Row{Op::Cast, "cast"},
    Row{Op::BitCast, "bit_cast"},
    Row{Op::FromHalfBits, "from_half_bits"},
    Row{Op::Floor, "floor", [](double x, double) { return std::floor(x); }},
    Row{Op::Ceil, "ceil", [](double x, double) { return std::ceil(x); }},
    Row{Op::Round, "round", [](double x, double) { return std::nearbyint(x); }},
    Row{Op::RoundToHalf, "round_to_half", [](double x, double) -> double { return from_half_bits(to_half_bits(x)); }},
    Row{Op::Sqrt, "sqrt", [](double x, double) { return std::sqrt(x); }},
    Row{Op::Exp, "exp", [](double x, double) { return std::exp(x); }},
    Row{Op::Log, "log", [](double x, double) { return std::log(x); }},
    Row{Op::Sin, "sin", [](double x, double) { return std::sin(x); }},
    Row{Op::Cos, "cos", [](double x, double) { return std::cos(x); }},
    Row{Op::Tan, "tan", [](double x, double) { return std::tan(x); }},
    Row{Op::Asin, "asin", [](double x, double) { return std::asin(x); }},
    Row{Op::Acos, "acos", [](double x, double) { return std::acos(x); }},
    Row{Op::Atan, "atan", [](double x, double) { return std::atan(x); }},
    Row{Op::Sinh, "sinh", [](double x, double) { return std::sinh(x); }},
    Row{Op::Cosh, "cosh", [](double x, double) { return std::cosh(x); }},
    Row{Op::Tanh, "tanh", [](double x, double) { return std::tanh(x); }},
    Row{Op::Asinh, "asinh", [](double x, double) { return std::asinh(x); }},
    Row{Op::Acosh, "acosh", [](double x, double) { return std::acosh(x); }},
    Row{Op::Atanh, "atanh", [](double x, double) { return std::atanh(x); }},
    Row{Op::Erf, "erf", [](double x, double) { return std::erf(x); }},
    Row{Op::Sigmoid, "sigmoid", [](double x, double) { return 1 / (1 + std::exp(-x)); }},
    Row{Op::Pow, "pow", [](double x, double y) { return std::pow(x, y); }},
    Row{Op::IsNan, "is_nan", [](double x, double) { return std::isnan(x) ? 1.0 : 0.0; }},
    Row{Op::Neg, "neg", [](double x, double) { return -x; }, [](Wide x, Wide) { return -x; }},
    Row{Op::Abs, "abs", [](double x, double) { return std::abs(x); }, [](Wide x, Wide) { return x < 0 ? -x : x; }},
    Row{Op::Add, "add", [](double x, double y) { return x + y; }, [](Wide x, Wide y) { return x + y; }},
    Row{Op::Sub, "sub", [](double x, double y) { return x - y; }, [](Wide x, Wide y) { return x - y; }},
    Row{Op::Mul, "mul", [](double x, double y) { return x * y; },
        [](Wide x, Wide y) -> Wide { return static_cast<uint64_t>(x) * static_cast<uint64_t>(y); }},
    Row{Op::Div, "div", [](double x, double y) { return x / y; }, [](Wide x, Wide y) { return y == 0 ? 0 : x / y; }},
    Row{Op::Rem, "rem", [](double x, double y) { return std::fmod(x, y); },
        [](Wide x, Wide y) { return y == 0 ? 0 : x % y; }},
    Row{Op::Not, "bit_not", nullptr, [](Wide x, Wide) { return ~x; }},
    Row{Op::And, "bit_and", nullptr, [](Wide x, Wide y) { return x & y; }},
    Row{Op::Or, "bit_or", nullptr, [](Wide x, Wide y) { return x | y; }},
    Row{Op::Xor, "bit_xor", nullptr, [](Wide x, Wide y) { return x ^ y; }},
    Row{Op::ShiftLeft, "shift_left", nullptr, [](Wide x, Wide y) { return y < 0 || y > 63 ? 0 : x << y; }},
    Row{Op::ShiftRight, "shift_right", nullptr, [](Wide x, Wide y) { return x >> (y < 0 || y > 63 ? 64 : y); }},
    Row{Op::Min, "min", [](double x, double y) { return std::isnan(y) ? y : std::min(x, y); },
        [](Wide x, Wide y) { return std::min(x, y); }},
    Row{Op::Max, "max", [](double x, double y) { return std::isnan(y) ? y : std::max(x, y); },
        [](Wide x, Wide y) { return std::max(x, y); }},
    Row{Op::Equal, "equal", [](double x, double y) { return x == y ? 1.0 : 0.0; },
        [](Wide x, Wide y) -> Wide { return x == y ? 1 : 0; }},
    Row{Op::Less, "less", [](double x, double y) { return x < y ? 1.0 : 0.0; },
        [](Wide x, Wide y) -> Wide { return x < y ? 1 : 0; }},
    Row{Op::LessEqual, "less_equal", [](double x, double y) { return x <= y ? 1.0 : 0.0; },
        [](Wide x, Wide y) -> Wide { return x <= y ? 1 : 0; }},
    Row{Op::Select, "select"},
};

static_assert(kRows.back().op == Op::Select && std::ranges::is_sorted(kRows, {}, &Row::op) &&
                  kRows.size() == static_cast<size_t>(Op::Select) + 1,
              "one row for each Op, in order");

Scalar reinterpret(Scalar value, DType from, DType to) {
  if (from == DType::Float32) value.integer = std::bit_cast<int32_t>(static_cast<float>(value.real));
  if (to == DType::Float32) return {.real = std::bit_cast<float>(static_cast<int32_t>(value.integer))};
  return narrow(value, to);  // A double and a 64-bit integer already share their bits in the union.
}

}  // namespace

std::string_view name_of(Op op) { return kRows[static_cast<size_t>(op)].name; }

Scalar apply(Op op, DType from, DType to, std::span<const Scalar> operands) {
  const Scalar first = operands.front();
  const Scalar last = operands.back();
  if (op == Op::Cast) return convert(first, from, to);
  if (op == Op::BitCast) return reinterpret(first, from, to);
  if (op == Op::FromHalfBits) return {.real = from_half_bits(static_cast<uint16_t>(first.integer))};
  if (op == Op::Select) return first.integer != 0 ? operands[1] : last;

  const Row& row = kRows[static_cast<size_t>(op)];
  if (is_float(from)) return convert({.real = row.real(first.real, last.real)}, from, to);
  const auto widen = [&](Scalar value) {
    return from == DType::Uint64 ? Wide{static_cast<uint64_t>(value.integer)} : Wide{value.integer};
  };
  const auto result = static_cast<int64_t>(row.integer(widen(first), widen(last)));
  return to == DType::Bool ? Scalar{result & 1} : narrow({result}, to);
}

Scalar identity_of(Op op, DType type) {
  if (op == Op::Min) return highest_of(type);
  if (op == Op::Max) return lowest_of(type);
  invariant(op == Op::Add || op == Op::Mul, "this operation cannot reduce");
  return convert({op == Op::Mul ? 1 : 0}, DType::Int64, type);
}

}  // namespace netkiln
