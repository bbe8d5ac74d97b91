#pragma once

// What engines do with the eighth bit in the relaxed dot products, in plain SIMD. emulating-em++ puts this in front of
// the kernels, so that every way of multiplying can be tested on any machine.

#include <wasm_simd128.h>

namespace emulated {

enum class Engine : uint8_t {
  X86,   ///< pmaddubsw: the second operand is unsigned, and each pair of products saturates in 16 bits.
  Vnni,  ///< The same for pairs, but vpdpbusd sums four exactly.
  Arm,   ///< Both operands are signed. Pairs wrap in 16 bits, and sdot sums four exactly.
};

#ifndef ENGINE
#define ENGINE Arm
#endif
inline constexpr Engine kEngine = Engine::ENGINE;

/// The exact sums of the first four pairs of products, and of the last four.
struct Pairs {
  v128_t low, high;
};

inline Pairs exact_pairs(v128_t a, v128_t b) {
  const bool is_signed = kEngine == Engine::Arm;
  const v128_t low = is_signed ? wasm_i16x8_extend_low_i8x16(b) : wasm_u16x8_extend_low_u8x16(b);
  const v128_t high = is_signed ? wasm_i16x8_extend_high_i8x16(b) : wasm_u16x8_extend_high_u8x16(b);
  return {wasm_i32x4_dot_i16x8(wasm_i16x8_extend_low_i8x16(a), low),
          wasm_i32x4_dot_i16x8(wasm_i16x8_extend_high_i8x16(a), high)};
}

[[gnu::noinline]] inline v128_t pairs(v128_t a, v128_t b) {
  const auto [low, high] = exact_pairs(a, b);
  if constexpr (kEngine == Engine::Arm) return wasm_i16x8_shuffle(low, high, 0, 2, 4, 6, 8, 10, 12, 14);
  return wasm_i16x8_narrow_i32x4(low, high);
}

[[gnu::noinline]] inline v128_t quads(v128_t a, v128_t b, v128_t sums) {
  if constexpr (kEngine == Engine::X86) return sums + wasm_i32x4_extadd_pairwise_i16x8(pairs(a, b));
  const auto [low, high] = exact_pairs(a, b);
  return sums + wasm_i32x4_shuffle(low, high, 0, 2, 4, 6) + wasm_i32x4_shuffle(low, high, 1, 3, 5, 7);
}

}  // namespace emulated

// NOLINTBEGIN(readability-identifier-naming): these replace functions of wasm_simd128.h.
#define wasm_i16x8_relaxed_dot_i8x16_i7x16 emulated::pairs
#define wasm_i32x4_relaxed_dot_i8x16_i7x16_add emulated::quads
// NOLINTEND(readability-identifier-naming)
