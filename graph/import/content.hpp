#pragma once

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln {

struct ModelFile::Content {
  const FileReader* files;
  Path path;
  importer::SourceModel model;
  bool has_opset = true;
  std::vector<std::string> warnings;
};

namespace importer {

/// import_model(), for a model that has been read already. `files` is for bindings that name one, and `path` for
/// messages.
ImportedModel import_source(const SourceModel& model, const Bindings& bindings = {}, const FileReader* files = nullptr,
                            const Path& path = "MODEL");

}  // namespace importer
}  // namespace netkiln
