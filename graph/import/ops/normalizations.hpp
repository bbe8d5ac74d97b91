#pragma once

#include "graph/import/context.hpp"

namespace netkiln::importer {

/// Normalises over all axes from `axis` on, then scales and shifts. `bias` may be null.
Value normalize_layer(Builder& b, Value x, Normalize how, Value scale, Value bias);

}  // namespace netkiln::importer
