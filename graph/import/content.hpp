#pragma once

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln {

struct ModelFile::Content {
  importer::SourceModel model;
};

namespace importer {

/// import_model(), for a model that has been read already.
ImportedModel import_source(const SourceModel& model, const Bindings& bindings = {});

}  // namespace importer
}  // namespace netkiln
