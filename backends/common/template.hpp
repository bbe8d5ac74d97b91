#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace netkiln {

using Tags = std::map<std::string, std::string>;

/// Replaces each `{{name}}` in `text`. That is the whole template language. A replacement of several lines takes the
/// indentation of its tag, and is not searched for tags. Throws Bug for a tag without a value, or a value without a
/// tag.
std::string fill_template(std::string_view text, const Tags& tags);

/// A short hash that is the same on every machine.
uint64_t content_hash(std::string_view bytes, uint64_t seed = 0);

}  // namespace netkiln
