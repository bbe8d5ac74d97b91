#pragma once

#include <cstdint>

namespace netkiln {

/// What the integers of a quantised input or output stand for: scale * (level - zero_point).
struct Levels {
  double scale;
  int64_t zero_point;
};

}  // namespace netkiln
