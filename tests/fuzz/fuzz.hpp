#pragma once

#include <cstdint>
#include <sstream>

#include "graph/ir/error.hpp"

namespace netkiln {

/// Gives `read` the bytes as a stream. A refusal is a right answer; anything else that it throws is a finding.
template <class Read>
int try_reading(const uint8_t* data, size_t size, const Read& read) {
  std::istringstream stream(std::string(reinterpret_cast<const char*>(data), size));
  try {
    read(stream);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

}  // namespace netkiln
