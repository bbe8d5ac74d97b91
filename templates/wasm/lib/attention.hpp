#pragma once

// softmax(score(Q * K)) * V, a strip of queries and a chunk of keys at a time, so the score matrix never exists.
// Each row keeps its largest score and its sum so far, and rescales what it has when a later chunk beats that score.

#include "rows.hpp"
#include "tile.hpp"

namespace nk {

/// q is [heads, queries, depth], k [heads, depth, keys] and v [heads, keys, columns]. A tile is a strip of one head's
/// queries. `score(values, row, first, last)` changes the products of one query with keys `first` to `last` in place.
template <class Tile>
NK_INLINE void attention(const float* q, const float* k, const float* v, const auto& out, auto queries, auto keys,
                         auto depth, auto chunk, auto score, int begin, int end) {
  constexpr int kRows = Tile::kRows;
  constexpr decltype(out.columns) kColumns;
  constexpr Fixed<round_up(kColumns, 4)> kWidth;
  float strip[kRows * depth + 4];
  float scores[kRows * chunk];
  floats chunk_sums[kRows * kWidth / 4];
  floats sums[kRows * kWidth / 4];

  for (int tile = begin; tile < end; ++tile) {
    int head = tile;
    const int first_query = take(head, ceil_div(queries, kRows)) * kRows;
    const int row = head * queries + first_query;
    const int count = min(kRows, queries - first_query);
    float peaks[kRows];
    float totals[kRows] = {};
    for (int r = 0; r < kRows; ++r) {
      copy_roughly(strip + r * depth, q + (row + min(r, count - 1)) * depth, depth);
      peaks[r] = -__FLT_MAX__;  // Finite, so that a chunk of keys that are all masked adds 0, not NaN.
    }
    for (floats& sum : sums) sum = floats{};

    for (int key = 0; key < keys; key += chunk) {
      const int length = min(chunk, keys - key);
      float rescale[kRows];
      multiply_strip<Tile>(strip, depth, plain_panels<Tile>(k + head * depth * keys + key, keys), depth,
                           scratch_output(scores, chunk), 0, 0, kRows, 0, round_up(length, Tile::kColumns));
      for (int r = 0; r < count; ++r) {
        float* line = scores + r * chunk;
        score(line, row + r, key, key + length);
        const float peak = at_least(splat(peaks[r]), splat(peak_of(line, length)))[0];
        rescale[r] = exp_of_negative(splat(peaks[r] - peak))[0];
        totals[r] = totals[r] * rescale[r] + exponentiate(line, line, length, peak);
        peaks[r] = peak;
      }
      multiply_strip<Tile>(scores, chunk, plain_panels<Tile>(v + (head * keys + key) * kColumns, kColumns), length,
                           scratch_output(reinterpret_cast<float*>(chunk_sums), kWidth), 0, 0, kRows, 0, kWidth);
      for (int at = 0; at < count * kWidth / 4; ++at)
        sums[at] = madd(sums[at], splat(rescale[at / (kWidth / 4)]), chunk_sums[at]);
    }
    for (int at = 0; at < count * kWidth / 4 && keys > 0; ++at) sums[at] /= totals[at / (kWidth / 4)];
    out.put_block(sums, kWidth / 4, row, 0, count, 0, kColumns);
  }
}

}  // namespace nk
