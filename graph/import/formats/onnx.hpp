#pragma once

#include "graph/import/formats/files.hpp"
#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

/// External data is looked for in `folder`.
SourceModel read_onnx(std::istream& stream, const ModelFolder& folder);
/// A file that holds one TensorProto.
NamedTensor read_onnx_tensor(std::istream& stream, const ModelFolder& folder);

}  // namespace netkiln::importer
