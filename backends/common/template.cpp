#include "backends/common/template.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

void append_indented(std::string& text, std::string_view lines) {
  const size_t line_start = text.rfind('\n') + 1;
  const std::string indent(std::min(text.find_first_not_of(' ', line_start), text.size()) - line_start, ' ');
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  for (const char c : lines) text += c == '\n' ? "\n" + indent : std::string(1, c);
}

}  // namespace

std::string fill_template(std::string_view text, const Tags& tags) {
  std::string filled;
  std::set<std::string> used;
  while (!text.empty()) {
    const size_t close = text.starts_with("{{") ? text.find("}}") : std::string_view::npos;
    if (close == std::string_view::npos || !is_name(text.substr(2, close - 2))) {
      filled += text.front();
      text.remove_prefix(1);
      continue;
    }
    const std::string name(text.substr(2, close - 2));
    if (!tags.contains(name)) throw Bug(fmt::format("the template's tag '{}' has no value", name));
    append_indented(filled, tags.at(name));
    used.insert(name);
    text.remove_prefix(close + 2);
  }
  for (const auto& [name, value] : tags) {
    if (!used.contains(name)) throw Bug(fmt::format("the template has no tag '{}'", name));
  }
  return filled;
}

uint64_t content_hash(std::string_view bytes, uint64_t seed) {
  uint64_t hash = 0xcbf29ce484222325 ^ seed;  // FNV-1a
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return hash ^ (hash >> 32);
}

}  // namespace netkiln
