#pragma once

#include <filesystem>
#include <iosfwd>

#include "graph/import/source.hpp"

// The JSON graph: see docs/json-format.md.

namespace netkiln::importer {

/// Constants' files are looked for in `folder`.
SourceModel read_json(std::istream& stream, const std::filesystem::path& folder);
/// A JSON number, or arrays of numbers inside each other, which give the dims.
Tensor read_json_tensor(const std::string& text, DType type);
/// Large constants go into .npy files beside `path`.
void write_json(const SourceModel& model, const std::filesystem::path& path);

}  // namespace netkiln::importer
