#pragma once

#include <set>

#include "graph/import/formats/files.hpp"
#include "graph/import/source.hpp"
#include "graph/ir/files.hpp"

// The JSON graph: see docs/json-format.md.

namespace netkiln::importer {

/// Constants' files are looked for in `folder`.
SourceModel read_json(std::istream& stream, const ModelFolder& folder);
/// A JSON number, or arrays of numbers inside each other, which give the dims.
Tensor read_json_tensor(const std::string& text, DType type);
/// See ModelFile::as_json.
Files json_files(const SourceModel& model, const FileReader& disk, const Path& path,
                 const std::set<std::string>& staying);

}  // namespace netkiln::importer
