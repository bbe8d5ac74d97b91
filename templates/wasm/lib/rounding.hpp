#pragma once

// Rounds float32 activations to 8 bits, with a scale that is found on the way.

#include "arithmetic.hpp"

namespace nk {

/// A float of this size has no fraction, so adding it rounds, and leaves the integer in the low bits.
inline float rounder = 0x1.8p23F;

/// The largest of four magnitudes, given as bits. As integers they are in order, with NaN above them all.
NK_INLINE float largest_magnitude(ints peaks) {
  peaks = max(peaks, ints(peaks.zwxy));
  return bits_as<floats>(max(peaks, ints(peaks.yxwz)))[0];
}

/// Writes `length` levels from -127 to 127, and zeros up to a multiple of 16. Returns their scale, which is NaN or
/// infinite if a value is.
NK_INLINE float round_to_bytes(int8_t* levels, const float* values, auto length) {
  const auto at = [&](int k) {
    if constexpr (kIsFixed<decltype(length)>) {
      if constexpr (length % 16 == 0) return load(values + k);
    }
    return first_lanes(load(values + k), length - k, 0.0F);
  };
  ints peaks{};
  for (int k = 0; k < length; k += 16) {
    each_register<1, 4>([&](int, int v) { peaks = max(peaks, bits_as<ints>(abs(at(k + 4 * v)))); });
  }
  const float peak = largest_magnitude(peaks);
  const floats factor = splat(peak > 0x1p-120F ? 127 / peak : 0);
  const floats magic = splat(rounder);
  for (int k = 0; k < length; k += 16) {
    const auto level = [&](int v) { return bits_as<ints>(at(k + 4 * v) * factor + magic) - bits_as<ints>(magic); };
    wasm_v128_store(levels + k, wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(level(0), level(1)),
                                                        wasm_i16x8_narrow_i32x4(level(2), level(3))));
  }
  return peak / 127;
}

}  // namespace nk
