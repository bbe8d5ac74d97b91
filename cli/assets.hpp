#pragma once

#include <map>
#include <string_view>

namespace netkiln {

/// The files of cli/assets, by name.
const std::map<std::string_view, std::string_view>& cli_assets();

}  // namespace netkiln
