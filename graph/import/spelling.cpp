#include "graph/import/spelling.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace netkiln::importer {
namespace {

constexpr size_t kLongestWord = 64;  ///< The distance is quadratic, and a name in a file can be any length.

/// Insertions, deletions, substitutions and swaps of neighbours, whatever the letters' case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) == std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view word, const std::vector<std::string>& valid) {
  if (word.size() > kLongestWord) return "";
  const std::string* nearest = nullptr;
  size_t too_far = std::min<size_t>(word.size() / 3 + 2, 4);
  for (const std::string& candidate : valid) {
    if (candidate.size() >= word.size() + too_far || word.size() >= candidate.size() + too_far) continue;
    const size_t distance = edit_distance(word, candidate);
    if (distance >= too_far || distance >= std::max(word.size(), candidate.size())) continue;
    too_far = distance;
    nearest = &candidate;
  }
  return nearest == nullptr ? "" : fmt::format(" (did you mean '{}'?)", *nearest);
}

std::vector<std::string> nearest_words(std::string_view word, const std::vector<std::string>& valid) {
  // Exporters put a layer's path in front of a name, so the ends tell most, and people often type only those.
  const auto end_of = [](std::string_view text) {
    return text.substr(text.size() - std::min(text.size(), kLongestWord));
  };
  std::vector<std::tuple<bool, size_t, const std::string*>> ranked;
  ranked.reserve(valid.size());
  for (const std::string& candidate : valid) {
    ranked.emplace_back(candidate.find(word) == std::string::npos, edit_distance(end_of(word), end_of(candidate)),
                        &candidate);
  }
  std::ranges::sort(ranked);
  std::vector<std::string> nearest;
  for (const auto& entry : std::views::take(ranked, 3)) nearest.push_back(*std::get<2>(entry));
  return nearest;
}

std::string valid_words(std::string_view word, const std::vector<std::string>& valid) {
  if (std::string suggestion = did_you_mean(word, valid); !suggestion.empty()) return suggestion;
  return valid.empty() ? " (there are none)" : fmt::format(" (choose from '{}')", fmt::join(valid, "', '"));
}

}  // namespace netkiln::importer
