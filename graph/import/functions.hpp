#pragma once

#include "graph/import/source.hpp"

namespace netkiln::importer {

/// A model's local function, or the body that ONNX gives an operator.
struct Function {
  Names inputs, outputs;
  Attributes defaults;
  std::vector<SourceNode> nodes;
  int opset = 0;
};

/// The function's nodes, reading and writing the names of `call`, with its attributes filled in. Every other name
/// gets `prefix` in front.
std::vector<SourceNode> expand_call(const SourceNode& call, const Function& function, const std::string& prefix);

/// Replaces every call, in subgraphs and in functions too. Refuses recursion, and a result over the limits.
void inline_functions(SourceGraph& graph, const std::map<std::string, Function>& functions);

}  // namespace netkiln::importer
