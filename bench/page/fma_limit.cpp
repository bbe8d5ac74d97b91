// The most arithmetic that WebAssembly gets out of one core: relaxed multiply-adds that never touch memory.

#include <wasm_simd128.h>

// Enough independent sums to hide the instruction's latency, and few enough to stay in x86-64's registers.
constexpr int kAccumulators = 10;

extern "C" __attribute__((export_name("spin"))) float spin(int iterations, float factor) {
  const v128_t factors = wasm_f32x4_splat(factor);
  v128_t sums[kAccumulators];
  for (int k = 0; k < kAccumulators; ++k) sums[k] = wasm_f32x4_splat(factor + static_cast<float>(k));
#pragma nounroll
  for (int i = 0; i < iterations; ++i) {
    for (v128_t& sum : sums) sum = wasm_f32x4_relaxed_madd(factors, factors, sum);
  }
  v128_t total = factors;
  for (const v128_t sum : sums) total = wasm_f32x4_add(total, sum);
  return wasm_f32x4_extract_lane(total, 0);
}
