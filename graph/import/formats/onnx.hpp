#pragma once

#include <filesystem>
#include <iosfwd>

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

/// External data is looked for in `folder`.
SourceModel read_onnx(std::istream& stream, const std::filesystem::path& folder);
/// A file that holds one TensorProto.
NamedTensor read_onnx_tensor(std::istream& stream, const std::filesystem::path& folder);

}  // namespace netkiln::importer
