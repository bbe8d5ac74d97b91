#pragma once

// The scalar operations of graph/ir/scalar_op.hpp, on four lanes. Each function has its operation's name.

#include "vector.hpp"

namespace nk {

template <class T>
NK_INLINE vec<T> each_lane(vec<T> x, auto function) {
  return vec<T>{function(x[0]), function(x[1]), function(x[2]), function(x[3])};
}

template <class T>
NK_INLINE vec<T> each_lane(vec<T> x, vec<T> y, auto function) {
  return vec<T>{function(x[0], y[0]), function(x[1], y[1]), function(x[2], y[2]), function(x[3], y[3])};
}

NK_INLINE mask as_mask(auto comparison) { return __builtin_convertvector(comparison, mask); }
NK_INLINE mask equal(auto x, auto y) { return as_mask(x == y); }
NK_INLINE mask less(auto x, auto y) { return as_mask(x < y); }
NK_INLINE mask less_equal(auto x, auto y) { return as_mask(x <= y); }
NK_INLINE mask is_nan(auto x) { return as_mask(x != x); }
NK_INLINE mask mask_of(vec<uint8_t> bytes) { return __builtin_convertvector(bytes, ints) != 0; }
NK_INLINE vec<uint8_t> bytes_of(mask flags) { return __builtin_convertvector(flags & 1, vec<uint8_t>); }

NK_INLINE auto neg(auto x) { return -x; }
NK_INLINE auto add(auto x, auto y) { return x + y; }
NK_INLINE auto sub(auto x, auto y) { return x - y; }
NK_INLINE auto mul(auto x, auto y) { return x * y; }
NK_INLINE auto bit_not(auto x) { return ~x; }
NK_INLINE auto bit_and(auto x, auto y) { return x & y; }
NK_INLINE auto bit_or(auto x, auto y) { return x | y; }
NK_INLINE auto bit_xor(auto x, auto y) { return x ^ y; }
NK_INLINE auto floor(auto x) { return __builtin_elementwise_floor(x); }
NK_INLINE auto ceil(auto x) { return __builtin_elementwise_ceil(x); }
NK_INLINE auto round(auto x) { return __builtin_elementwise_roundeven(x); }
NK_INLINE auto sqrt(auto x) { return __builtin_elementwise_sqrt(x); }

template <class T>
NK_INLINE vec<T> abs(vec<T> x) {
  if constexpr (__is_unsigned(T)) {
    return x;
  } else {
    return __builtin_elementwise_abs(x);
  }
}

/// WebAssembly traps on a division by zero, and on the one quotient that overflows.
template <class T>
  requires(__is_integral(T))
NK_INLINE T div(T x, T y) {
  if (__is_signed(T) && y == static_cast<T>(-1)) return -x;
  return y == 0 ? 0 : x / y;
}

template <class T>
  requires(__is_integral(T))
NK_INLINE T rem(T x, T y) {
  return y == 0 || (__is_signed(T) && y == static_cast<T>(-1)) ? 0 : x % y;
}

template <class T>
NK_INLINE vec<T> div(vec<T> x, vec<T> y) {
  if constexpr (kIsFloat<T>) {
    return x / y;
  } else {
    return each_lane(x, y, [](T a, T b) { return div(a, b); });
  }
}

template <class T>
NK_INLINE vec<T> rem(vec<T> x, vec<T> y) {
  if constexpr (kIsFloat<T>) {
    return each_lane(x, y, [](T a, T b) { return static_cast<T>(__builtin_fmod(a, b)); });
  } else {
    return each_lane(x, y, [](T a, T b) { return rem(a, b); });
  }
}

template <class T>
NK_INLINE vec<T> shift_left(vec<T> x, vec<T> count) {
  return each_lane(x, count,
                   [](T a, T n) { return static_cast<T>(static_cast<uint64_t>(n) < 8 * sizeof(T) ? a << n : 0); });
}

template <class T>
NK_INLINE vec<T> shift_right(vec<T> x, vec<T> count) {
  constexpr uint64_t kBits = 8 * sizeof(T);
  return each_lane(x, count, [](T a, T n) {
    return static_cast<T>(static_cast<uint64_t>(n) < kBits ? a >> n : a >> (kBits - 1) >> 1);
  });
}

/// By the same count in all lanes, which is one instruction.
NK_INLINE ints shift_left(ints x, int count) { return static_cast<unsigned>(count) < 32 ? x << count : ints{}; }
NK_INLINE ints shift_right(ints x, int count) { return x >> (static_cast<unsigned>(count) < 32 ? count : 31); }

template <class T>
NK_INLINE vec<T> min(vec<T> x, vec<T> y) {
  if constexpr (kIsFloat<T>) {
    return __builtin_elementwise_minimum(x, y);
  } else {
    return __builtin_elementwise_min(x, y);
  }
}

template <class T>
NK_INLINE vec<T> max(vec<T> x, vec<T> y) {
  if constexpr (kIsFloat<T>) {
    return __builtin_elementwise_maximum(x, y);
  } else {
    return __builtin_elementwise_max(x, y);
  }
}

/// One instruction on x86, where min and max take eight. These keep NaN in `x`, and pass over NaN in `bound`.
NK_INLINE floats at_most(floats x, floats bound) { return __builtin_wasm_pmin_f32x4(x, bound); }
NK_INLINE floats at_least(floats x, floats bound) { return __builtin_wasm_pmax_f32x4(x, bound); }

template <class To, class From>
NK_INLINE vec<To> cast(vec<From> x) {
  if constexpr (kIsFloat<To> || !kIsFloat<From>) {
    return __builtin_convertvector(x, vec<To>);
  } else if constexpr (sizeof(To) < 4) {
    return cast<To>(cast<int32_t>(x));
  } else if constexpr (__is_same(From, float) && __is_same(To, int32_t)) {
    return __builtin_wasm_trunc_saturate_s_i32x4_f32x4(x);
  } else {
    const auto truncated = [](double value) -> To {
      if (__is_same(To, int32_t)) return __builtin_wasm_trunc_saturate_s_i32_f64(value);
      if (__is_same(To, uint32_t)) return __builtin_wasm_trunc_saturate_u_i32_f64(value);
      if (__is_same(To, int64_t)) return __builtin_wasm_trunc_saturate_s_i64_f64(value);
      return __builtin_wasm_trunc_saturate_u_i64_f64(value);
    };
    return vec<To>{truncated(x[0]), truncated(x[1]), truncated(x[2]), truncated(x[3])};
  }
}

NK_INLINE floats from_half_bits(vec<uint16_t> half) {
  const ints bits = cast<int32_t>(half);
  const ints magnitude = (bits & 0x7fff) << 13;
  const floats value = select(magnitude >= 0x0f800000, bits_as<floats>(magnitude | 0x7f800000),
                              bits_as<floats>(magnitude) * 0x1p112F);  // Moves the exponent's bias.
  return bits_as<floats>(bits_as<ints>(value) | (bits & 0x8000) << 16);
}

template <class T>
NK_INLINE vec<T> round_to_half(vec<T> x) {
  const vec<T> magnitude = abs(x);
  const vec<T> infinity = splat<T>(__builtin_inff());
  using Bits = decltype(x == x);
  const vec<T> power = max(bits_as<vec<T>>(bits_as<Bits>(x) & bits_as<Bits>(infinity)), splat<T>(0x1p-14));
  // Beside this number, an addition keeps just the 11 bits that float16 has.
  const vec<T> large = power * static_cast<T>(sizeof(T) == 4 ? 0x1p13 : 0x1p42);
  const vec<T> rounded = select(less_equal(splat<T>(65520), magnitude), infinity, (magnitude + large) - large);
  return __builtin_elementwise_copysign(rounded, x);
}

/// How Reduce, Prefix, Pool and Scatter combine. The converter passes these numbers.
enum Combine : uint8_t { kAdd, kMul, kMin, kMax, kReplace };

template <class T>
NK_INLINE vec<T> combine(int how, vec<T> x, vec<T> y) {
  if (how == kAdd) return x + y;
  if (how == kMul) return x * y;
  if (how == kMin) return min(x, y);
  return how == kMax ? max(x, y) : y;
}

template <class T>
constexpr T identity(int how) {
  if (how == kAdd || how == kMul) return how == kMul ? 1 : 0;
  if constexpr (kIsFloat<T>) {
    return how == kMin ? __builtin_inff() : -__builtin_inff();
  } else {
    const auto highest = static_cast<T>(~uint64_t{} >> (64 - 8 * sizeof(T) + (__is_signed(T) ? 1 : 0)));
    return how == kMin ? highest : ~highest;
  }
}

}  // namespace nk
