#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace netkiln::importer {

/// The end of a message about a misspelt word: " (did you mean 'x'?)", or nothing if no valid word is close.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& valid);

/// As did_you_mean(), but lists the valid words if none is close. For short lists.
std::string valid_words(std::string_view word, const std::vector<std::string>& valid);

/// The three closest, however far they are.
std::vector<std::string> nearest_words(std::string_view word, const std::vector<std::string>& valid);

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace netkiln::importer
