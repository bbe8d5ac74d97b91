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

/// A tile: up to `Rows` of the rows that share one head of keys, with what they have summed so far.
template <class Sizes, int Rows, int Strip, int Width>
struct AttentionBlock {
  static constexpr int kVectors = round_up(Width, 16) / 4;
  int batch, group, height;
  AttentionRow rows[Rows];
  float queries[round_up(Rows, Strip) * Sizes::kDepth + 4];
  floats sums[Rows][kVectors];

  /// Adds the keys that its rows see to `seen`.
  NK_INLINE void start(int tile, const auto& q, auto query_count, const auto& visibility, Keys& seen) {
    batch = tile;
    const int top = take(batch, ceil_div(query_count * Sizes::kGroup, Sizes::kBlockRows)) * Sizes::kBlockRows;
    group = take(batch, Sizes::kGroups);
    height = min(Rows, query_count * Sizes::kGroup - top);
    for (int r = 0; r < round_up(height, Strip); ++r) {
      int query = top + min(r, height - 1);
      const int head = group * Sizes::kGroup + take(query, Sizes::kGroup);
      copy_roughly(queries + r * Sizes::kDepth, q.at(batch, query, head), Sizes::kDepth);
      if (r >= height) continue;
      const int position = (batch * query_count + query) * Sizes::kGroups * Sizes::kGroup + head;
      // The peak is finite, so that a chunk of keys that are all masked adds 0, not NaN.
      rows[r] = {position, {visibility.first_key(position), max(visibility.end_key(position), 0)}, -__FLT_MAX__, 0};
      seen.include(rows[r].keys);
      for (floats& sum : sums[r]) sum = floats{};
    }
  }

  NK_INLINE void add_chunk(auto& products, const auto& k, const auto& v, int key, int length, const auto& score) {
    constexpr auto kPitch = kScorePitch<Sizes::kChunk>;
    float scores[Strip * kPitch];
    floats chunk_sums[Strip][kVectors];
    products.take(k.at(batch, key, group), v.at(batch, key, group), length);
    for (int row = 0; row < height; row += Strip) {
      const int count = min(Strip, height - row);
      Keys strip;
      for (int r = 0; r < count; ++r) strip.include(rows[row + r].keys.within(key, length));
      if (strip.is_empty()) continue;
      products.score(queries + row * Sizes::kDepth, scores, strip.first, strip.end);
      float rescale[Strip];
      for (int r = 0; r < count; ++r) {
        AttentionRow& own = rows[row + r];
        rescale[r] = own.weigh(scores + r * kPitch, own.keys.within(key, length), strip, key, score);
      }
      products.mix(scores, scratch_output(reinterpret_cast<float*>(chunk_sums), Fixed<4 * kVectors>{}), strip.first,
                   strip.end);
      for (int r = 0; r < count; ++r) {
        for (int at = 0; 4 * at < Width; ++at)
          sums[row + r][at] = madd(sums[row + r][at], splat(rescale[r]), chunk_sums[r][at]);
      }
    }
  }

  NK_INLINE void finish(const auto& out) const {
    for (int r = 0; r < height; ++r) {
      const bool gives_zeros = rows[r].keys.is_empty() || (Sizes::kZerosForNan && !(rows[r].total > 0));
      for (int at = 0; 4 * at < Width; ++at) {
        out.put(gives_zeros ? floats{} : sums[r][at] / rows[r].total, rows[r].position, 4 * at);
      }
    }
  }
};

template <class Sizes, int Width>
NK_INLINE void attend_many(const auto& q, const auto& k, const auto& v, const auto& out, auto queries,
                           const auto& visibility, int begin, int end) {
  PackedProducts<Sizes::kDepth, Width, Sizes::kChunk, decltype(k.step), decltype(v.step)> products(k.step, v.step);
  AttentionBlock<Sizes, Sizes::kBlockRows, decltype(products)::kRows, Width> block;
  for (int tile = begin; tile < end; ++tile) {
    Keys seen;
    block.start(tile, q, queries, visibility, seen);
    for (int key = seen.first; key < seen.end; key += Sizes::kChunk)
      block.add_chunk(products, k, v, key, min(Sizes::kChunk, seen.end - key), visibility.score);
    block.finish(out);
  }
}

/// Brings `length` steps of `count` heads into the processor's cache. WebAssembly has no prefetch, so this reads from
/// each line.
template <int Size>
NK_SEPARATE void fetch_heads(const float* first, auto heads, int count, int length) {
  for (int step = 0; step < length; ++step) {
    for (int head = 0; head < count; ++head) {
      const volatile float* row = first + step * heads.step + head * heads.head;
      each_register<ceil_div(Size, 16), 1>([&](int line, int) { (void)row[16 * line]; });
    }
  }
}

/// A single query waits for memory. A cache has the heads of a step side by side, and reading them in that order is
/// twice as fast as reading one head's steps. So neighbouring heads go through the chunks together.
template <class Sizes, int Width>
NK_INLINE void attend_one(const auto& q, const auto& k, const auto& v, const auto& out, const auto& visibility,
                          int begin, int end) {
  constexpr int kStrip = min(Sizes::kGroup, 4);
  constexpr int kRows = min(Sizes::kGroup, Sizes::kBlockRows);
  constexpr int kTogether = max(min(Sizes::kGroups, Sizes::kBlockRows / round_up(Sizes::kGroup, kStrip)), 1);
  // How the heads are shared among threads must not change the results, so this doesn't depend on it.
  constexpr int kChunk = min(Sizes::kChunk, round_up(65536 / (kTogether * (Sizes::kDepth + Width)), 16));
  DirectProducts<kStrip, Sizes::kDepth, Width, Sizes::kChunk, decltype(k.step), decltype(v.step)> products(k.step,
                                                                                                           v.step);
  AttentionBlock<Sizes, kRows, kStrip, Width> blocks[kTogether];
  for (int tile = begin; tile < end;) {
    Keys seen;
    int count = 0;
    do {
      blocks[count++].start(tile++, q, Fixed<1>{}, visibility, seen);
    } while (count < kTogether && tile < end && tile % Sizes::kGroups != 0);
    for (int key = seen.first / kChunk * kChunk; key < seen.end; key += kChunk) {
      const int length = min(kChunk, seen.end - key);
      fetch_heads<Sizes::kDepth>(k.at(blocks->batch, key, blocks->group), k, count, length);
      fetch_heads<Width>(v.at(blocks->batch, key, blocks->group), v, count, length);
      for (int b = 0; b < count; ++b) blocks[b].add_chunk(products, k, v, key, length, visibility.score);
    }
    for (int b = 0; b < count; ++b) blocks[b].finish(out);
  }
}

template <class Sizes>
NK_INLINE void attention(auto q, auto k, auto v, const auto& out, auto queries, const auto& visibility, int begin,
                         int end) {
  constexpr decltype(out.columns) kWidth;
  if (Sizes::kDepth % 4 == 0 && queries == 1) return attend_one<Sizes, kWidth>(q, k, v, out, visibility, begin, end);
  attend_many<Sizes, kWidth>(q, k, v, out, queries, visibility, begin, end);
}

}  // namespace nk
