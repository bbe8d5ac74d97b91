#pragma once

// What every kernel stands on. The kernel library includes none of C++'s own headers, which would triple the time
// that a conversion takes.

#include <stdint.h>
#include <wasm_simd128.h>

#define NK_INLINE inline __attribute__((always_inline))
// An engine optimises a function between its calls, never during one, so hot loops must stay in functions of their own.
#define NK_SEPARATE __attribute__((noinline))

namespace nk {

/// A size known at conversion. Kernels take sizes as `auto`, so the same code serves this and a run-time int.
template <int N>
struct Fixed {
  constexpr operator int() const { return N; }
};

template <class Size>
inline constexpr bool kIsFixed = __is_empty(Size);

template <int A, int B>
constexpr Fixed<A * B> times(Fixed<A>, Fixed<B>) {
  return {};
}
constexpr int times(int a, int b) { return a * b; }
constexpr int min(int a, int b) { return a < b ? a : b; }
constexpr int max(int a, int b) { return a < b ? b : a; }
constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
constexpr int round_up(int a, int b) { return ceil_div(a, b) * b; }

constexpr int64_t wide_size(int high, int low) { return high * 0x100000000LL + static_cast<uint32_t>(low); }

/// Takes the fastest-changing part off a tile's number.
NK_INLINE int take(int& number, int count) {
  const unsigned whole = number;
  number = static_cast<int>(whole / count);
  return static_cast<int>(whole % count);
}

template <class, int... K>
struct Unrolled {
  static NK_INLINE void each(int width, auto visit) { [[clang::always_inline]] (visit(K / width, K % width), ...); }
};

/// Unrolled before the optimiser starts, so that an array indexed by `visit(row, vector)` lives in registers.
template <int Rows, int Vectors>
NK_INLINE void each_register(auto visit) {
  __make_integer_seq<Unrolled, int, Rows * Vectors>::each(Vectors, visit);
}

/// One launch's arguments.
struct Step {
  char* heap;
  const int* words;

  template <class T>
  T* at(int slot) const {
    return reinterpret_cast<T*>(heap + words[slot]);
  }
  int size(int slot) const { return words[slot]; }
};

/// Four lanes of any type. A boolean is a `mask` in registers, and a byte in memory.
template <class T>
using vec = T __attribute__((ext_vector_type(4)));
using floats = vec<float>;
using ints = vec<int32_t>;
using mask = ints;

template <class T>
inline constexpr bool kIsFloat = __is_floating_point(T);

template <class T>
NK_INLINE vec<T> splat(T value) {
  return vec<T>{value, value, value, value};
}

template <class To, class From>
NK_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

/// May read up to three elements past a tensor's end, where the memory plan leaves room. Those lanes hold anything.
template <class T>
NK_INLINE vec<T> load(const T* from) {
  vec<T> lanes;
  __builtin_memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

/// Lanes from `count` on hold anything.
template <class T>
NK_INLINE vec<T> load_strided(const T* from, int step, int count) {
  if (step == 1) return load(from);
  if (step == 0) return splat(*from);
  return vec<T>{*from, from[min(1, count - 1) * step], from[min(2, count - 1) * step], from[min(3, count - 1) * step]};
}

/// The positions from lane `count` on may have been loaded from beyond a tensor, and aren't followed.
template <class T>
NK_INLINE vec<T> gather(const T* from, ints at, int count) {
  if (count < 4) at &= ints{0, 1, 2, 3} < count;
  // The addresses are computed in the lanes, which saves a shift and a sum for each.
  const auto places = bits_as<vec<uint32_t>>(at) * uint32_t{sizeof(T)} + bits_as<uint32_t>(from);
  const auto element = [&](int lane) { return *bits_as<const T*>(uint32_t{places[lane]}); };
  return vec<T>{element(0), element(1), element(2), element(3)};
}

template <class T>
NK_INLINE void store(T* to, vec<T> lanes) {
  __builtin_memcpy(to, &lanes, sizeof lanes);
}

/// The first `count` lanes, at least one.
template <class T>
NK_INLINE void store(T* to, vec<T> lanes, int count) {
  if (count >= 4) return store(to, lanes);
  to[0] = lanes[0];
  if (count > 1) to[1] = lanes[1];
  if (count > 2) to[2] = lanes[2];
}

/// How many lanes from `position`, a multiple of 4, lie below `size`. A constant where the size allows.
NK_INLINE int lanes_below(auto size, int position) {
  if constexpr (kIsFixed<decltype(size)>) {
    if constexpr (size % 4 == 0) return 4;
  }
  return min(size - position, 4);
}

/// first, first + 1 and so on, repeating the last from lane `count` on.
NK_INLINE ints lane_positions(int first, int count) {
  return splat(first) + __builtin_elementwise_min(ints{0, 1, 2, 3}, splat(count - 1));
}

template <class T>
NK_INLINE vec<T> select(mask condition, vec<T> then, vec<T> otherwise) {
#ifdef __wasm_relaxed_simd__
  // With whole lanes set or clear, every processor gives the same result.
  if constexpr (sizeof(T) == 4) {
    return bits_as<vec<T>>(
        wasm_i32x4_relaxed_laneselect(bits_as<v128_t>(then), bits_as<v128_t>(otherwise), bits_as<v128_t>(condition)));
  }
#endif
  using Wide = decltype(then == otherwise);
  const Wide chosen = __builtin_convertvector(condition, Wide);
  return bits_as<vec<T>>((bits_as<Wide>(then) & chosen) | (bits_as<Wide>(otherwise) & ~chosen));
}

/// Replaces the lanes from `count` on.
template <class T>
NK_INLINE vec<T> first_lanes(vec<T> lanes, int count, T filler) {
  return count >= 4 ? lanes : select(ints{0, 1, 2, 3} < count, lanes, splat(filler));
}

/// Transposes four vectors.
template <class Lanes>
NK_INLINE void turn(Lanes (&block)[4]) {
  each_register<2, 1>([&](int, int) {
    const Lanes mixed[] = {__builtin_shufflevector(block[0], block[2], 0, 4, 1, 5),
                           __builtin_shufflevector(block[0], block[2], 2, 6, 3, 7),
                           __builtin_shufflevector(block[1], block[3], 0, 4, 1, 5),
                           __builtin_shufflevector(block[1], block[3], 2, 6, 3, 7)};
    each_register<4, 1>([&](int k, int) { block[k] = mixed[k]; });
  });
}

/// a * b + c, fused where the engine has relaxed SIMD.
NK_INLINE floats madd(floats a, floats b, floats c) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#else
  return a * b + c;
#endif
}

NK_INLINE float sum_of_lanes(floats lanes) { return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]); }

/// Short runs in registers: `memory.copy` is a call into the engine.
NK_INLINE void copy_bytes(void* to, const void* from, int count) {
  auto* target = static_cast<char*>(to);
  const auto* source = static_cast<const char*>(from);
  if (count > 1024) {
    __builtin_memcpy(target, source, count);
  } else if (count >= 16) {
    for (int k = 0; k < count - 16; k += 16) wasm_v128_store(target + k, wasm_v128_load(source + k));
    wasm_v128_store(target + count - 16, wasm_v128_load(source + count - 16));
  } else if (count >= 4) {
    for (int k = 0; k < count - 4; k += 4) __builtin_memcpy(target + k, source + k, 4);
    __builtin_memcpy(target + count - 4, source + count - 4, 4);
  } else {
    for (int k = 0; k < count; ++k) target[k] = source[k];
  }
}

/// For scratch with room to spare: these round `count` up to 16 bytes.
template <class T>
NK_INLINE void copy_roughly(T* to, const T* from, int count) {
  for (int k = 0; k < count; k += 16 / sizeof(T)) wasm_v128_store(to + k, wasm_v128_load(from + k));
}
template <class T>
NK_INLINE void clear_roughly(T* to, int count, int byte = 0) {
  for (int k = 0; k < count; k += 16 / sizeof(T)) wasm_v128_store(to + k, wasm_u8x16_splat(byte));
}

}  // namespace nk
