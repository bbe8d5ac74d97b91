#pragma once

// exp, log, tanh, erf and sigmoid of float32 are vector code, good to a few units in the last place. Everything
// else goes lane by lane to the C library.

#include "arithmetic.hpp"

namespace nk {

// Highest power first, fitted for least relative error. They aren't const, so that they stay in memory: V8 broadcasts
// from there in one instruction, but rebuilds a vector constant with three, every time round a loop.
inline float exp_constants[] = {1.442695041F, 0x1.8p23F + 127, -0.693359375F, 2.12194440e-4F, -87.3F, 89};
inline float exp_series[] = {1.393365781e-03F, 8.363186092e-03F, 4.166646485e-02F, 1.666657694e-01F, 0.5F, 1, 1};
inline float log_series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
inline float tanh_above[] = {1.335463607e-08F, 2.060906171e-05F, 3.495586759e-03F, 1.338102444e-01F, 1};
inline float tanh_below[] = {7.776547254e-07F, 3.285632667e-04F, 2.587697685e-02F, 4.671434003e-01F, 1};
inline float tanh_limits[] = {-9.1F, 9.1F, -1, 1};
inline float erf_above[] = {2.066466529e-06F, 2.850634352e-04F, 3.738394556e-03F,
                            5.266823191e-02F, 1.896679352e-01F, 1.128379148F};
inline float erf_below[] = {3.827001597e-05F, 1.157388217e-03F, 1.491437368e-02F,
                            1.138194194e-01F, 5.014216124e-01F, 1};
inline float erf_limits[] = {-4.3F, 4.3F, -1, 1};

template <int N>
NK_INLINE floats polynomial(floats x, const float (&coefficients)[N]) {
  floats sum = splat(coefficients[0]);
#pragma unroll
  for (int k = 1; k < N; ++k) sum = madd(sum, x, splat(coefficients[k]));
  return sum;
}

/// exp(x) is `fraction` times 2 to a whole power, which the low bits of `exponent` hold, plus 127.
struct SplitExp {
  floats fraction;
  ints exponent;
};

NK_INLINE SplitExp split_exp(floats x) {
  const floats shifted = madd(x, splat(exp_constants[0]), splat(exp_constants[1]));
  const floats whole = shifted - exp_constants[1];
  const floats rest =
      madd(whole, splat(exp_constants[3]), madd(whole, splat(exp_constants[2]), x));  // ln 2, in two parts.
  return {polynomial(rest, exp_series), bits_as<ints>(shifted)};
}

/// For x <= 0, as in a softmax. Results too small for a normal float are 0.
NK_INLINE floats exp_of_negative(floats x) {
  const auto [fraction, exponent] = split_exp(at_least(x, splat(exp_constants[4])));
  return select(x < exp_constants[4], floats{}, fraction * bits_as<floats>(exponent << 23));
}

NK_INLINE floats exp(floats x) {
  const auto [fraction, exponent] = split_exp(at_most(at_least(x, splat(-105.0F)), splat(89.0F)));
  // In two factors, so that the result can overflow and underflow as it should.
  const ints both = exponent - (bits_as<int32_t>(0x1.8p23F) - 127);
  const ints half = both >> 1;
  return fraction * bits_as<floats>(half << 23) * bits_as<floats>((both - half) << 23);
}

NK_INLINE floats sigmoid(floats x) {
  // At the upper limit the power of two is infinite, and so the result 0.
  const auto [fraction, exponent] = split_exp(at_most(at_least(-x, splat(exp_constants[4])), splat(exp_constants[5])));
  const floats one = splat(exp_series[6]);
  return one / madd(fraction, bits_as<floats>(exponent << 23), one);
}

NK_INLINE floats log(floats x) {
  const mask tiny = x < 0x1p-126F;
  const ints bits = bits_as<ints>(select(tiny, x * 0x1p23F, x));
  const ints exponent = (bits - 0x3f3504f3) >> 23;  // Leaves a mantissa between the roots of 1/2 and 2.
  const floats mantissa = bits_as<floats>(bits - (exponent << 23));
  const floats ratio = (mantissa - 1) / (mantissa + 1);
  const floats result =
      madd(cast<float>(exponent - (tiny & 23)), splat(0.693147181F), ratio * polynomial(ratio * ratio, log_series));
  const floats infinity = splat(__builtin_inff());
  return select((x > 0) & (x < infinity), result, select(x == 0, -infinity, sqrt(x)));
}

/// x * above(x^2) / below(x^2), which passes 1 just inside the limits of x, and is cut off there.
NK_INLINE floats saturating(floats x, const auto& above, const auto& below, const float* limits) {
  x = at_most(at_least(x, splat(limits[0])), splat(limits[1]));
  const floats ratio = x * polynomial(x * x, above) / polynomial(x * x, below);
  return at_most(at_least(ratio, splat(limits[2])), splat(limits[3]));
}

NK_INLINE floats tanh(floats x) { return saturating(x, tanh_above, tanh_below, tanh_limits); }
NK_INLINE floats erf(floats x) { return saturating(x, erf_above, erf_below, erf_limits); }

#define NK_FROM_C(name)                                                                                          \
  template <class T>                                                                                             \
  NK_SEPARATE vec<T> name(vec<T> x) {                                                                            \
    return each_lane(x, [](T a) -> T { return sizeof(T) == 4 ? __builtin_##name##f(a) : __builtin_##name(a); }); \
  }
NK_FROM_C(exp)
NK_FROM_C(log)
NK_FROM_C(sin)
NK_FROM_C(cos)
NK_FROM_C(tan)
NK_FROM_C(asin)
NK_FROM_C(acos)
NK_FROM_C(atan)
NK_FROM_C(sinh)
NK_FROM_C(cosh)
NK_FROM_C(tanh)
NK_FROM_C(asinh)
NK_FROM_C(acosh)
NK_FROM_C(atanh)
NK_FROM_C(erf)
#undef NK_FROM_C

NK_INLINE vec<double> sigmoid(vec<double> x) { return 1 / (1 + exp(-x)); }

template <class T>
NK_SEPARATE vec<T> pow(vec<T> x, vec<T> y) {
  return each_lane(x, y, [](T a, T b) -> T { return sizeof(T) == 4 ? __builtin_powf(a, b) : __builtin_pow(a, b); });
}

}  // namespace nk
