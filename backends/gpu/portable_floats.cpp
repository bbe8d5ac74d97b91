// Float functions with C's answers for NaN, infinities and arguments outside their domains.

#include <array>
#include <cmath>
#include <initializer_list>
#include <numbers>
#include <ranges>

#include "backends/gpu/portable_math.hpp"

namespace netkiln::gpu {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
constexpr double kInfinity = HUGE_VAL;
constexpr double kNan = NAN;
/// Below this, formulas with a difference near 0 give way to Taylor series.
constexpr double kSmall = 0.125;

Expr absolute(const Expr& x) { return unary(Op::Abs, x); }
Expr with_sign_of(const Expr& x, const Expr& magnitude) {
  return from_bits(magnitude_bits(magnitude) | (bits_of(x) & kSignBit));
}
Expr unless_nan(const Expr& x, const Expr& result) { return select(is_nan(x), x, result); }
Expr shifted_left(const Expr& x, const Expr& count) { return binary(Op::ShiftLeft, x, count); }
Expr shifted_right(const Expr& x, const Expr& count) { return binary(Op::ShiftRight, x, count); }

/// The coefficients start at the constant term.
Expr polynomial(const Expr& x, std::initializer_list<double> coefficients) {
  Expr sum;
  for (const double coefficient : std::views::reverse(coefficients)) sum = sum ? sum * x + coefficient : coefficient;
  return sum;
}

/// An odd function: x times a polynomial in x * x near 0, else `magnitude` with the sign of x.
Expr odd(const Expr& x, std::initializer_list<double> series, const Expr& magnitude) {
  return unless_nan(x, select(absolute(x) < kSmall, x * polynomial(x * x, series), with_sign_of(x, magnitude)));
}

Expr square_root(const Expr& x) { return select(x < 0, kNan, select(is_finite(x), unary(Op::Sqrt, x), x)); }

constexpr double kLargestExponent = 88.7228;
Expr bounded_exponential(const Expr& x) { return unary(Op::Exp, clamp(x, -87.0, kLargestExponent)); }
Expr exponential(const Expr& x) {
  return unless_nan(x, select(x > kLargestExponent, kInfinity, select(x < -87.0, 0, bounded_exponential(x))));
}

Expr logarithm(const Expr& x) {
  // Hardware promises only an absolute error near 1.
  const Expr ratio = (x - 1) / (x + 1);
  const Expr near_one = ratio * polynomial(ratio * ratio, {2, 2.0 / 3, 2.0 / 5});
  const Expr regular = select(absolute(x - 1) < kSmall, near_one, unary(Op::Log, x));
  return select(x < 0, kNan, select(equal(x, 0), -kInfinity, select(is_finite(x), regular, x)));
}

Expr significand_of(const Expr& x) { return (bits_of(x) & 0x7fffff) | 0x800000; }
Expr exponent_of(const Expr& x) { return shifted_right(magnitude_bits(x), 23); }

/// The fraction of a turn that |x| radians are, in units of 2^-32, for |x| from 1/2. Integers keep that exact for any
/// x, and safe from compilers that reorder float sums.
Expr turns(const Expr& x) {
  // The bits of 1 / (2 pi), after a word of zeros.
  static constexpr std::array<int64_t, 7> kWords{0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                                                 0x7d4d3770, 0x36d8a566, 0x4f10e410};
  const Expr skipped = max(exponent_of(x), 118) - 118;  // Whole turns, in bits.
  const auto word = [&](size_t offset) {
    Expr chosen = typed(kWords[offset], DType::Uint32);
    for (size_t k = 1; k + 2 < kWords.size(); ++k) chosen = select(skipped < 32 * k, chosen, kWords[k + offset]);
    return chosen;
  };
  const auto window = [&](size_t offset) {
    const Expr count = skipped & 31;
    return shifted_left(word(offset), count) | shifted_right(shifted_right(word(offset + 1), 1), 31 - count);
  };
  const Expr significand = significand_of(x);
  const Expr low = shifted_right(window(1), 12);
  return significand * window(0) + shifted_right(shifted_right(significand, 12) * low, 8) +
         shifted_right((significand & 0xfff) * low, 20);
}

/// sin(|x| + quarters * pi / 2)
Expr wave(const Expr& x, int quarters) {
  const Expr is_small = absolute(x) < pi / 4;
  const Expr position = turns(x) + (1 << 29);
  const Expr quadrant = select(is_small, 0, shifted_right(position, 30)) + quarters;
  const Expr offset = cast(bit_cast((position & 0x3fffffff) - (1 << 29), DType::Int32), DType::Float32);
  const Expr angle = select(is_small, absolute(x), offset * (pi * 0x1p-31));
  const Expr sine = angle * polynomial(angle * angle, {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880});
  const Expr cosine = polynomial(angle * angle, {1, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320});
  const Expr value = select(equal(quadrant & 1, 0), sine, cosine);
  return select(is_finite(x), select(equal(quadrant & 2, 0), value, -value), kNan);
}

Expr sine(const Expr& x) { return from_bits(binary(Op::Xor, bits_of(wave(x, 0)), bits_of(x) & kSignBit)); }

/// The angle of the point (x, y), neither of which is negative.
Expr angle_of(const Expr& y, const Expr& x) {
  const Expr ratio = min(x, y) / min(max(x, y), 0x1p100);
  const Expr is_upper = ratio > std::numbers::sqrt2 - 1;
  const Expr t = select(is_upper, (ratio - 1) / (ratio + 1), ratio);
  const Expr series = t * polynomial(t * t, {1, -1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9, -1.0 / 11, 1.0 / 13});
  const Expr angle = select(is_upper, series + pi / 4, series);
  return select(y > x, pi / 2 - angle, angle);
}

Expr inverse_wave(Op op, const Expr& x) {
  const Expr angle = op == Op::Asin ? with_sign_of(x, angle_of(absolute(x), unary(Op::Sqrt, (1 - x) * (1 + x))))
                                    : angle_of(unary(Op::Sqrt, 1 - x), unary(Op::Sqrt, 1 + x)) * 2;
  return select(magnitude_bits(x) > bits_of(1.0), kNan, angle);
}

/// cosh(x) for a sign of 1, and |sinh(x)| for -1.
Expr hyperbolic(const Expr& x, double sign) {
  return exponential(absolute(x) - ln2) + exponential(-absolute(x) - ln2) * sign;
}

/// log(x + sqrt(x * x + sign)), without overflow.
Expr inverse_hyperbolic(const Expr& x, double sign) {
  const Expr is_large = x > 4096;
  return logarithm(select(is_large, x, x + square_root(x * x + sign))) + select(is_large, ln2, 0.0);
}

/// Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
Expr error_function(const Expr& x) {
  const Expr size = min(absolute(x), 6);
  const Expr t = 1 / (size * 0.3275911 + 1);
  const Expr tail = t * polynomial(t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429});
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  return odd(x, {kSlope, -kSlope / 3, kSlope / 10}, 1 - tail * unary(Op::Exp, -size * size));
}

Expr power(const Expr& x, const Expr& y) {
  const Expr size = absolute(x);
  const Expr is_whole = equal(unary(Op::Floor, y), y);
  const Expr is_odd = is_whole & ~equal(unary(Op::Floor, y * 0.5) * 2, y);
  // Small whole exponents are multiplied out, so that 2 to the 3 is 8 and not just below it.
  const Expr count = cast(min(absolute(y), 64), DType::Uint32);
  Expr product = 1.0;
  Expr square = size;
  for (int bit = 1; bit < 64; bit *= 2, square = square * square) {
    product = product * select(equal(count & bit, 0), 1, square);
  }
  const Expr is_short = is_whole & (absolute(y) < 64);
  const Expr magnitude = select(is_short, select(y < 0, 1 / product, product), exponential(y * logarithm(size)));
  const Expr result = select(is_odd, with_sign_of(x, magnitude), magnitude);
  const Expr is_one = equal(x, 1) | equal(y, 0) | (equal(size, 1) & is_whole & ~is_odd);
  return select(is_one, 1, select((x < 0) & is_finite(x) & ~is_whole, kNan, unless_nan(y, result)));
}

/// C's fmod, exactly: long division of the significands, 8 bits at a time.
Expr remainder(const Expr& a, const Expr& b) {
  Expr rest = significand_of(a) % significand_of(b);
  Expr distance = max(exponent_of(a), exponent_of(b)) - exponent_of(b);
  for (int bits = 0; bits < 254; bits += 8) {
    const Expr count = min(distance, 8);
    rest = shifted_left(rest, count) % significand_of(b);
    distance = distance - count;
  }
  const Expr magnitude = cast(rest, DType::Float32) * 0x1p-23 * from_bits(bits_of(b) & kInfinityBits);
  const Expr result = select(absolute(a) < absolute(b), a, with_sign_of(a, magnitude));
  return select(is_finite(a) & ~is_nan(b) & ~equal(b, 0), result, kNan);
}

Expr round_to_half(const Expr& x) {
  const Expr bits = magnitude_bits(x);
  const Expr normal = from_bits((bits + 0xfff + (shifted_right(bits, 13) & 1)) & 0xffffe000);
  const Expr subnormal = unary(Op::Round, x * 0x1p24) * 0x1p-24;
  const Expr magnitude = select(absolute(x) < 0x1p-14, subnormal, select(absolute(x) < 65520, normal, kInfinity));
  return unless_nan(x, with_sign_of(x, magnitude));
}

}  // namespace

Expr portable_extreme(const Expr& extreme) {
  const bool is_max = extreme->combine == Op::Max;
  // A NaN gets the key that wins.
  const auto key = [&](const Expr& x) {
    const Expr bits = bits_of(x);
    return select(is_nan(x), is_max ? int64_t{UINT32_MAX} : 0, select(bits < kSignBit, bits | kSignBit, ~bits));
  };
  const Expr& body = extreme->operands[1];
  const bool has_filler = body->op == Op::Select && body->operands[2]->op == Op::Constant;
  const Expr term = has_filler ? select(body->operands[0], key(body->operands[1]), key(body->operands[2])) : key(body);
  const Expr best = binary(extreme->combine, fold(extreme->combine, extreme->id, extreme->operands[0], term),
                           key(is_max ? -kInfinity : kInfinity));
  return from_bits(select(best < kSignBit, ~best, best & (kSignBit - 1)));
}

Expr portable_float_operation(const Expr& operation) {
  const Expr& x = operation->operands.front();
  const Expr& y = operation->operands.back();
  switch (operation->op) {
    case Op::RoundToHalf: return round_to_half(x);
    case Op::Sqrt: return square_root(x);
    case Op::Exp: return exponential(x);
    case Op::Log: return logarithm(x);
    case Op::Sin: return sine(x);
    case Op::Cos: return wave(x, 1);
    case Op::Tan: return sine(x) / wave(x, 1);
    case Op::Asin:
    case Op::Acos: return inverse_wave(operation->op, x);
    case Op::Atan: return unless_nan(x, with_sign_of(x, angle_of(absolute(x), 1.0)));
    case Op::Sinh: return odd(x, {1, 1.0 / 6, 1.0 / 120}, hyperbolic(x, -1));
    case Op::Cosh: return hyperbolic(x, 1);
    case Op::Tanh: return odd(x, {1, -1.0 / 3, 2.0 / 15}, 1 - 2 / (unary(Op::Exp, min(absolute(x), 16) * 2) + 1));
    case Op::Asinh: return odd(x, {1, -1.0 / 6, 3.0 / 40}, inverse_hyperbolic(absolute(x), 1));
    case Op::Acosh: return select(x < 1, kNan, inverse_hyperbolic(x, -1));
    case Op::Atanh: return odd(x, {1, 1.0 / 3, 1.0 / 5}, (logarithm(1 + x) - logarithm(1 - x)) * 0.5);
    case Op::Erf: return error_function(x);
    case Op::Sigmoid: return unless_nan(x, select(x < -87.0, 0, 1 / (bounded_exponential(-x) + 1)));
    case Op::Pow: return power(x, y);
    case Op::IsNan: return is_nan(x);
    case Op::Rem: return remainder(x, y);
    case Op::Min:
    case Op::Max: return unless_nan(x, unless_nan(y, operation));
    default: return operation;
  }
}

}  // namespace netkiln::gpu
