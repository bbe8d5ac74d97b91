#pragma once

#include "converter/options.hpp"

namespace netkiln {

/// The summary of --inspect, which summary.hpp can put in words.
Json inspect_model(ModelFile file, const Options& options);

}  // namespace netkiln
