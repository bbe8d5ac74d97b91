#pragma once

#include <map>
#include <string>

namespace netkiln {

/// Contents by relative path.
using Files = std::map<std::string, std::string>;

}  // namespace netkiln
