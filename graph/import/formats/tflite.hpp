#pragma once

#include <istream>
#include <string>

#include "graph/import/formats/files.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

bool starts_as_tflite(std::istream& stream);

/// The graph of one signature, or of the default one if `signature` is empty.
///
/// A builtin operator becomes a node such as `tflite.CONV_2D`, and a custom one such as `custom.Name`. Quantisation,
/// control flow and variables are spelt with ONNX's operators, so the others only ever see real numbers.
SourceModel read_tflite(std::istream& stream, const ModelFolder& folder, const std::string& signature);

}  // namespace netkiln::importer
