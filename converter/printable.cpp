#include "converter/printable.hpp"

#include <fmt/format.h>

#include <ranges>

namespace netkiln {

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

std::string error_text(std::string_view message) {
  std::string text = "convert-model: ";
  for (const auto line : std::views::split(message, '\n')) text += printable({line.begin(), line.end()}) + "\n";
  return text;
}

}  // namespace netkiln
