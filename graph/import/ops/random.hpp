#pragma once

#include "graph/build/builder.hpp"

namespace netkiln::importer {

/// The runtime feeds a model that has random operators so many int32: the low and the high half of the seed, the
/// number of the run, and 1 if the seed is the caller's own.
inline constexpr int64_t kSeedWords = 4;

/// The words for one trip of a loop, whose number is an int64 scalar.
Value seed_of_trip(Builder& b, Value seed, Value trip);

}  // namespace netkiln::importer
