#pragma once

// The two products of attention, for a strip of rows and a chunk of keys. There are two ways, with the same members:
//
//   take(k, v, length)                 goes on to the chunk of `length` keys that starts at k and v
//   score(q, scores, first, end)       the products of kRows queries with at least the keys `first` to `end`
//   mix(weights, sums, first, end)     the sums of those keys' values, by kRows rows of weights

#include "tile.hpp"

namespace nk {

/// A row of scores has room for a vector that starts at its last key.
template <int Chunk>
inline constexpr Fixed<Chunk + 4> kScorePitch;

/// For many rows. It first copies a chunk into panels of 8 keys, and of 8 of the values' columns.
template <int Depth, int Width, int Chunk, class KeyStep, class ValueStep>
struct PackedProducts {
  static constexpr int kRows = 5;
  using Strip = Tile<float, kRows, 2, 1>;
  static constexpr Fixed<8 * round_up(Depth, 4)> kKeyPanel{};
  static constexpr Fixed<8 * Chunk> kValuePanel{};

  NK_INLINE PackedProducts(KeyStep key_step, ValueStep value_step) : key_step_(key_step), value_step_(value_step) {}

  NK_SEPARATE void take(const float* k, const float* v, int length) {
    // Where all keys are one chunk, the blocks of a head come one after the other.
    if (k == taken_keys_ && v == taken_values_ && length <= taken_length_) return;
    taken_keys_ = k;
    taken_values_ = v;
    taken_length_ = length;
    for (int key = 0; key < round_up(length, 8); key += 4) {
      const float* rows[4];
      each_register<4, 1>([&](int r, int) { rows[r] = k + min(key + r, length - 1) * key_step_; });
      float* panel = keys_ + (key >> 3) * kKeyPanel + (key & 4);
      for (int d = 0; d < Depth; d += 4) {
        floats block[4];
        each_register<4, 1>([&](int r, int) { block[r] = load(rows[r] + d); });
        turn(block);
        each_register<4, 1>([&](int r, int) { store(panel + 8 * (d + r), block[r]); });
      }
    }
    for (int key = 0; key < length; ++key) {
      for (int column = 0; column < Width; column += 8) {
        copy_roughly(values_ + (column >> 3) * kValuePanel + 8 * key, v + key * value_step_ + column, 8);
      }
    }
  }

  NK_INLINE void score(const float* q, float* scores, int first, int end) const {
    multiply_strip<Strip>(q, Fixed<Depth>{}, packed_panels<Strip>(keys_ + (first >> 3) * kKeyPanel, kKeyPanel),
                          Fixed<Depth>{}, scratch_output(scores, kScorePitch<Chunk>), 0, 0, kRows, first & ~7,
                          round_up(end, 8));
  }

  NK_INLINE void mix(const float* weights, const auto& sums, int first, int end) const {
    multiply_strip<Strip>(weights + first, kScorePitch<Chunk>, packed_panels<Strip>(values_ + 8 * first, kValuePanel),
                          end - first, sums, 0, 0, kRows, 0, round_up(Width, 8));
  }

 private:
  [[no_unique_address]] KeyStep key_step_;
  [[no_unique_address]] ValueStep value_step_;
  const float* taken_keys_ = nullptr;
  const float* taken_values_ = nullptr;
  int taken_length_ = 0;
  float keys_[Chunk / 8 * kKeyPanel];
  float values_[ceil_div(Width, 8) * kValuePanel];
};

/// For the up to four heads of a single query that share their keys. Nothing is copied, so a step of a decoder reads
/// its cache just once. The depth must be a multiple of 4.
template <int Rows, int Depth, int Width, int Chunk, class KeyStep, class ValueStep>
struct DirectProducts {
  static constexpr int kRows = Rows;

  NK_INLINE DirectProducts(KeyStep key_step, ValueStep value_step) : key_step_(key_step), value_step_(value_step) {}

  NK_INLINE void take(const float* k, const float* v, int /*length*/) {
    keys_ = k;
    values_ = v;
  }

  NK_SEPARATE void score(const float* q, float* scores, int first, int end) const {
    constexpr int kKeys = Rows <= 2 ? 4 : 2;  // As many as have their sums in registers.
    const auto pair_sums = [](floats a, floats b) -> floats {
      return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
    };
    for (int key = first; key < end; key += 4) {
      floats pairs[Rows][2];
      each_register<4 / kKeys, 1>([&](int part, int) {
        const float* keys[kKeys];
        each_register<kKeys, 1>(
            [&](int k, int) { keys[k] = keys_ + min(key + part * kKeys + k, end - 1) * key_step_; });
        floats sums[Rows][kKeys];
        each_register<Rows, kKeys>([&](int r, int k) { sums[r][k] = floats{}; });
#pragma clang loop unroll_count(2)
        for (int d = 0; d < Depth; d += 4) {
          each_register<Rows, kKeys>(
              [&](int r, int k) { sums[r][k] = madd(load(q + r * Depth + d), load(keys[k] + d), sums[r][k]); });
        }
        each_register<Rows, kKeys / 2>(
            [&](int r, int k) { pairs[r][part + k] = pair_sums(sums[r][2 * k], sums[r][2 * k + 1]); });
      });
      each_register<Rows, 1>(
          [&](int r, int) { store(scores + r * kScorePitch<Chunk> + key, pair_sums(pairs[r][0], pairs[r][1])); });
    }
  }

  NK_INLINE void mix(const float* weights, const auto& sums, int first, int end) const {
    using Strip = Tile<float, Rows, Rows <= 2 ? 4 : 2, 1>;
    multiply_strip<Strip>(weights + first, kScorePitch<Chunk>,
                          plain_panels<Strip>(values_ + first * value_step_, value_step_), end - first, sums, 0, 0,
                          Rows, 0, round_up(Width, Strip::kColumns));
  }

 private:
  [[no_unique_address]] KeyStep key_step_;
  [[no_unique_address]] ValueStep value_step_;
  const float* keys_ = nullptr;
  const float* values_ = nullptr;
};

}  // namespace nk
