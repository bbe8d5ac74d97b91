#pragma once

#include "cli/console.hpp"
#include "cli/options.hpp"

// What convert-model can do. Each returns its summary, which summary.hpp can put in words.

namespace netkiln {

Json convert_model(ModelFile file, const Options& options, const Progress& progress);
Json inspect_model(ModelFile file, const Options& options);

}  // namespace netkiln
