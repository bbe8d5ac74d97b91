#pragma once

// Suppress: see graph/ir/primitives.hpp.

#include "sorting.hpp"

namespace nk {

NK_INLINE bool overlaps(floats a, floats b, float threshold) {
  const floats shared = at_most(a, b).zwzw - at_least(a, b).xyxy;
  if (shared[0] <= 0 || shared[1] <= 0) return false;
  const auto area = [](floats box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const float intersection = shared[0] * shared[1];
  return intersection / (area(a) + area(b) - intersection) > threshold;
}

/// Lists the positions of the scores above `least`, and returns their count. In a detector, nearly none are.
NK_SEPARATE inline int list_candidates(const float* scores, int length, float least, int32_t* list) {
  int count = 0;
  for (int first = 0; first < length; first += 16) {
    if (first + 16 <= length && none_beats<true>(scores + first, least)) continue;
    for (int i = first; i < min(first + 16, length); ++i) {
      if (scores[i] == scores[i] && !(scores[i] <= least)) list[count++] = i;
    }
  }
  return count;
}

/// The candidates are a heap, so only as many are sorted as are looked at. Those that are kept gather behind it.
NK_SEPARATE inline int keep_best(const float* boxes, const float* scores, int32_t* list, int count, int limit,
                                 float overlap) {
  const auto is_better = [scores](int i, int j) { return scores[i] != scores[j] ? scores[i] > scores[j] : i < j; };
  for (int at = count / 2 - 1; at >= 0; --at) sink(list, count, at, list[at], is_better);
  int first_kept = count;
  for (int left = count - 1; left >= 0 && count - first_kept < limit; --left) {
    const int best = list[0];
    sink(list, left, 0, list[left], is_better);
    int other = count - 1;
    while (other >= first_kept && !overlaps(load(boxes + 4 * list[other]), load(boxes + 4 * best), overlap)) --other;
    if (other < first_kept) list[--first_kept] = best;
  }
  for (int low = 0, high = count - 1; low < high && high >= first_kept; ++low, --high) {
    const int kept = list[high];
    list[high] = list[low];
    list[low] = kept;
  }
  return count - first_kept;
}

/// A tile is one class of one image.
NK_INLINE void suppress(const float* boxes, const float* scores, int limit, float overlap, float least, int32_t* kept,
                        int32_t* counts, int classes, int length, int begin, int end) {
  for (int group = begin; group < end; ++group) {
    const int candidates = list_candidates(scores + group * length, length, least, kept + group * length);
    counts[group] = keep_best(boxes + group / classes * length * 4, scores + group * length, kept + group * length,
                              candidates, limit, overlap);
  }
}

}  // namespace nk
