#pragma once

#include <string>
#include <string_view>

namespace netkiln {

/// Spells out control characters, so that a name from a model can't steer the terminal or start a line.
std::string printable(std::string_view text);

/// For standard error: the program's name, and then only line breaks and printable text.
std::string error_text(std::string_view message);

}  // namespace netkiln
