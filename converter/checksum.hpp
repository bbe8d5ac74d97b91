#pragma once

#include <cstdint>
#include <string_view>

namespace netkiln {

/// What runtime-js/src/checksum.ts computes of a file as it arrives.
int32_t checksum(std::string_view bytes);

}  // namespace netkiln
