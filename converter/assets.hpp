#pragma once

#include <map>
#include <string_view>

namespace netkiln {

/// What converter/CMakeLists.txt makes of converter/assets, by name.
const std::map<std::string_view, std::string_view>& converter_assets();

}  // namespace netkiln
