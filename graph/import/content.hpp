#pragma once

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln {

struct ModelFile::Content {
  const FileReader* files;
  importer::SourceModel model;
};

namespace importer {

/// import_model(), for a model that has been read already. `files` is for bindings that name one.
ImportedModel import_source(const SourceModel& model, const Bindings& bindings = {}, const FileReader* files = nullptr);

}  // namespace importer
}  // namespace netkiln
