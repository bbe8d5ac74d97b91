#pragma once

#include <map>
#include <string_view>

namespace netkiln {

/// What cli/CMakeLists.txt makes of cli/assets, by name.
const std::map<std::string_view, std::string_view>& cli_assets();

}  // namespace netkiln
