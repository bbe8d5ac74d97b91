#pragma once

#include "graph/import/operators.hpp"

namespace netkiln::importer {

/// The attention and embedding layers among ONNX Runtime's fused operators.
void add_microsoft_transformers(OperatorTable& table);

}  // namespace netkiln::importer
