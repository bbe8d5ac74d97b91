#include "cli/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <ranges>

namespace netkiln {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (size_t k = 0; k < text.size(); ++k) {
    const auto byte = static_cast<unsigned char>(text[k]);
    // U+0080 to U+009F, in UTF-8.
    const bool starts_c1 = byte == 0xc2 && k + 1 < text.size() && (text[k + 1] & 0xe0) == 0x80;
    if (starts_c1) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++k]));
    } else if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[k];
    }
  }
  return result;
}

void print_error(std::string_view message) {
  std::string text = "convert-model: ";
  for (const auto line : std::views::split(message, '\n')) text += printable({line.begin(), line.end()}) + "\n";
  std::fputs(text.c_str(), stderr);
}

Progress::Progress(bool wanted) : visible_(wanted && isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (visible_) std::fputs(kEraseLine, stderr);
}

void Progress::show(std::string_view activity) const {
  if (visible_) fmt::print(stderr, "{}{}...", kEraseLine, printable(activity));
}

}  // namespace netkiln
