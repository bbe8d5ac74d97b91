// Inputs that also have a value in the file. Some may be fed, and the others stay constants.
#pragma once

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

/// Those that may be fed unless they decide a shape, each with a type and a shape. There are none in a file that lists
/// a convolution's or product's weights as inputs, since old exporters did so for every constant.
std::vector<SourcePort> default_candidates(const SourceGraph& graph);

/// Imports the model with as many of them as inputs as can be, and always with those that a binding names.
/// `import_as_is` takes any default input that is left for a constant.
ImportedModel import_with_defaults(const SourceModel& model, const Bindings& bindings,
                                   const std::function<ImportedModel(const SourceModel&)>& import_as_is);

}  // namespace netkiln::importer
