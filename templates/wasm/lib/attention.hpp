#pragma once

// softmax(score(Q * K)) * V, a strip of rows and a chunk of keys at a time, so the score matrix never exists. Each row
// keeps its largest score and its sum so far, and rescales what it has when a later chunk beats that score.

#include "attention_products.hpp"
#include "rows.hpp"

namespace nk {

/// `Group` heads share each of the `Groups` heads of keys and values. A row is one query of one head.
template <int Depth, int Groups, int Group, int BlockRows, int Chunk, bool ZerosForNan>
struct AttentionSizes {
  static constexpr int kDepth = Depth, kGroups = Groups, kGroup = Group, kBlockRows = BlockRows, kChunk = Chunk;
  static constexpr bool kZerosForNan = ZerosForNan;
};

/// Queries, keys or values [batch, step, head, position], with so many elements from one to the next along each axis.
template <class Batch, class Step, class Head>
struct Heads {
  const float* data;
  [[no_unique_address]] Batch batch;
  [[no_unique_address]] Step step;
  [[no_unique_address]] Head head;

  NK_INLINE const float* at(int b, int s, int h) const { return data + b * batch + s * step + h * head; }
};

/// What a row of the result sees: the keys from `first_key(row)` up to `end_key(row)`. `score(values, row, first, end)`
/// changes its products with such keys in place.
template <class Score, class First, class End>
struct Visibility {
  Score score;
  First first_key;
  End end_key;
};

/// The keys from `first` up to, not including, `end`.
struct Keys {
  int first = __INT_MAX__, end = 0;

  NK_INLINE bool is_empty() const { return first >= end; }
  NK_INLINE void include(Keys other) {
    if (!other.is_empty()) *this = {min(first, other.first), max(end, other.end)};
  }
  /// Counted from the start of a chunk.
  NK_INLINE Keys within(int start, int length) const { return {max(first - start, 0), min(end - start, length)}; }
};

struct AttentionRow {
  int position;  ///< In the result.
  Keys keys;
  float peak, total;

  /// Turns the row's products with the keys `own` of a chunk into weights, and with the others of `strip` into zeros.
  /// Returns the factor for what it has summed before.
  NK_SEPARATE float weigh(float* line, Keys own, Keys strip, int chunk_start, const auto& score) {
    float rescale = 1;
    if (own.is_empty()) {
      own = {strip.end, strip.end};
    } else {
      float* start = line + own.first;
      score(start, position, chunk_start + own.first, chunk_start + own.end);
      const float highest = at_least(splat(peak), splat(peak_of(start, own.end - own.first)))[0];
      rescale = exp_of_negative(splat(peak - highest))[0];
      total = total * rescale + exponentiate(start, start, own.end - own.first, highest);
      peak = highest;
    }
    for (int key = strip.first; key < own.first; key += 4) store(line + key, floats{}, own.first - key);
    for (int key = own.end; key < strip.end; key += 4) store(line + key, floats{});
    return rescale;
  }
};

/// A tile is a block of the rows that share one head of keys.
template <class Sizes, class Products>
NK_INLINE void attend(const auto& q, const auto& k, const auto& v, const auto& out, auto queries,
                      const auto& visibility, int begin, int end) {
  constexpr int kRows = Products::kRows;
  constexpr int kDepth = Sizes::kDepth;
  constexpr int kChunk = Sizes::kChunk;
  constexpr decltype(out.columns) kWidth;
  constexpr int kVectors = round_up(kWidth, 16) / 4;
  Products products(k.step, v.step);
  AttentionRow rows[Sizes::kBlockRows];
  float block[round_up(Sizes::kBlockRows, kRows) * kDepth + 4];
  floats sums[Sizes::kBlockRows][kVectors];
  float scores[kRows * kScorePitch<kChunk>];
  floats chunk_sums[kRows][kVectors];

  for (int tile = begin; tile < end; ++tile) {
    int batch = tile;
    const int top = take(batch, ceil_div(queries * Sizes::kGroup, Sizes::kBlockRows)) * Sizes::kBlockRows;
    const int group = take(batch, Sizes::kGroups);
    const int height = min(Sizes::kBlockRows, queries * Sizes::kGroup - top);
    Keys all;
    for (int r = 0; r < round_up(height, kRows); ++r) {
      int query = top + min(r, height - 1);
      const int head = group * Sizes::kGroup + take(query, Sizes::kGroup);
      copy_roughly(block + r * kDepth, q.at(batch, query, head), kDepth);
      if (r >= height) continue;
      const int position = (batch * queries + query) * Sizes::kGroups * Sizes::kGroup + head;
      // The peak is finite, so that a chunk of keys that are all masked adds 0, not NaN.
      rows[r] = {position, {visibility.first_key(position), max(visibility.end_key(position), 0)}, -__FLT_MAX__, 0};
      all.include(rows[r].keys);
      for (floats& sum : sums[r]) sum = floats{};
    }

    for (int key = all.first; key < all.end; key += kChunk) {
      const int length = min(kChunk, all.end - key);
      products.take(k.at(batch, key, group), v.at(batch, key, group), length);
      for (int row = 0; row < height; row += kRows) {
        const int count = min(kRows, height - row);
        Keys strip;
        for (int r = 0; r < count; ++r) strip.include(rows[row + r].keys.within(key, length));
        if (strip.is_empty()) continue;
        products.score(block + row * kDepth, scores, strip.first, strip.end);
        float rescale[kRows];
        for (int r = 0; r < count; ++r) {
          AttentionRow& own = rows[row + r];
          rescale[r] =
              own.weigh(scores + r * kScorePitch<kChunk>, own.keys.within(key, length), strip, key, visibility.score);
        }
        products.mix(scores, scratch_output(reinterpret_cast<float*>(chunk_sums), Fixed<4 * kVectors>{}), strip.first,
                     strip.end);
        for (int r = 0; r < count; ++r) {
          for (int at = 0; 4 * at < kWidth; ++at)
            sums[row + r][at] = madd(sums[row + r][at], splat(rescale[r]), chunk_sums[r][at]);
        }
      }
    }

    for (int r = 0; r < height; ++r) {
      const bool gives_zeros = rows[r].keys.is_empty() || (Sizes::kZerosForNan && !(rows[r].total > 0));
      for (int at = 0; 4 * at < kWidth; ++at) {
        out.put(gives_zeros ? floats{} : sums[r][at] / rows[r].total, rows[r].position, 4 * at);
      }
    }
  }
}

template <class Sizes>
NK_INLINE void attention(auto q, auto k, auto v, const auto& out, auto queries, const auto& visibility, int begin,
                         int end) {
  constexpr decltype(out.columns) kWidth;
  using Direct =
      DirectProducts<min(Sizes::kGroup, 4), Sizes::kDepth, kWidth, Sizes::kChunk, decltype(k.step), decltype(v.step)>;
  using Packed = PackedProducts<Sizes::kDepth, kWidth, Sizes::kChunk, decltype(k.step), decltype(v.step)>;
  if (Sizes::kDepth % 4 == 0 && queries == 1)
    return attend<Sizes, Direct>(q, k, v, out, Fixed<1>{}, visibility, begin, end);
  attend<Sizes, Packed>(q, k, v, out, queries, visibility, begin, end);
}

}  // namespace nk
