// --inputs and --outputs.
#pragma once

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

struct Cut {
  SourceModel model;
  Bindings bindings;  ///< Without those for what was cut off.
  Names warnings;
};

/// What the outputs need, back to the new inputs. Each of those gets the type and shape that the part before it gives,
/// or the ones that the file declares if that part can't be imported.
Cut cut_model(const SourceModel& model, const Names& inputs, const Names& outputs, const Bindings& bindings,
              const FileReader* files);

}  // namespace netkiln::importer
