#pragma once

// Exact products of 8-bit integers, in the fastest way that this engine has.
//
// The relaxed dot product is specified only while its second operand has 7 bits. What it does with the eighth is fixed
// for an engine and its processor, so it can be found out.

#include "arithmetic.hpp"

namespace nk {

enum class Way : uint8_t {
  Wide,   ///< Both operands are widened to 16 bits. This needs no relaxed SIMD.
  Pairs,  ///< The relaxed product that sums pairs in 16 bits, where it may saturate.
  Quads,  ///< The relaxed product that sums four in 32 bits.
};

struct ByteDot {
  Way way;
  /// Activations are unsigned. An engine that reads them as signed gets them less 128, which flips this bit.
  int flip;
};

#ifdef __wasm_relaxed_simd__

/// The largest and the smallest weight, and the largest small one. They aren't const, so that the engine computes with
/// them and the compiler doesn't.
inline int8_t probe_weights[] = {127, 127, 127, 127, -128, -128, -128, -128, 64, 64, 64, 64, -64, -64, -64, -64};
inline uint8_t probe_activations[] = {255, 128};

/// `small` says that no weight is further than 64 from zero, so that no pair of products exceeds 16 bits.
NK_SEPARATE inline ByteDot byte_dot(bool small) {
  const v128_t weights = wasm_v128_load(probe_weights);
  const auto is_exact = [&](Way way, int flip) {
    bool exact = true;
    for (const uint8_t byte : probe_activations) {
      const v128_t bytes = wasm_u8x16_splat(byte);
      const ints sums = way == Way::Quads
                            ? wasm_i32x4_relaxed_dot_i8x16_i7x16_add(weights, bytes, v128_t{})
                            : wasm_i32x4_extadd_pairwise_i16x8(wasm_i16x8_relaxed_dot_i8x16_i7x16(weights, bytes));
      const ints errors = sums - ints{508, -512, 256, -256} * (flip != 0 ? static_cast<int8_t>(byte) : byte);
      exact = exact && (errors[2] | errors[3] | (way == Way::Quads ? errors[0] | errors[1] : 0)) == 0;
    }
    return exact;
  };
  for (int flip = 0; flip <= 128; flip += 128) {
    if (is_exact(Way::Quads, flip)) return {Way::Quads, flip};
  }
  for (int flip = 0; small && flip <= 128; flip += 128) {
    if (is_exact(Way::Pairs, flip)) return {Way::Pairs, flip};
  }
  return {Way::Wide, 0};
}

#else

NK_INLINE ByteDot byte_dot(bool /*small*/) { return {Way::Wide, 0}; }

#endif

template <Way W>
struct InWay {
  static constexpr Way kWay = W;
};

/// Calls `work` with the way as a type, so that only the ways which byte_dot(Small) can give are compiled.
template <bool Small>
NK_INLINE void in_way([[maybe_unused]] Way way, auto work) {
#ifdef __wasm_relaxed_simd__
  if (way == Way::Quads) return work(InWay<Way::Quads>{});
  if constexpr (Small) {
    if (way == Way::Pairs) return work(InWay<Way::Pairs>{});
  }
#endif
  work(InWay<Way::Wide>{});
}

inline int16_t pair_factors[] = {1, 1, 1, 1, 1, 1, 1, 1};

/// Adds to each lane the products of its four bytes. `ones` is pair_factors, which V8 would otherwise rebuild each
/// time.
template <Way W>
NK_INLINE ints add_quads(ints sums, v128_t signed_bytes, v128_t other_bytes, v128_t ones) {
#ifdef __wasm_relaxed_simd__
  if constexpr (W == Way::Quads) return wasm_i32x4_relaxed_dot_i8x16_i7x16_add(signed_bytes, other_bytes, sums);
  return sums + ints(wasm_i32x4_dot_i16x8(wasm_i16x8_relaxed_dot_i8x16_i7x16(signed_bytes, other_bytes), ones));
#else
  __builtin_trap();
#endif
}

/// The sums of neighbouring lanes: two from each vector.
NK_INLINE ints add_neighbours(ints first, ints second) {
  return __builtin_shufflevector(first, second, 0, 2, 4, 6) + __builtin_shufflevector(first, second, 1, 3, 5, 7);
}

/// Keeps the compiler from rewriting a loop's pointer as a base and an offset, which V8 would add in every step.
NK_INLINE void advance(const char*& pointer, int bytes) {
  pointer += bytes;
  asm("" : "+r"(pointer));
}

}  // namespace nk
