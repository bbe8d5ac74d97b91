// The ports of a TFLite model: its signature, and its variables.

#include "graph/import/formats/tflite.hpp"

#include <algorithm>
#include <array>

#include "graph/import/formats/tflite_graph.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/spelling.hpp"

namespace netkiln::importer {
namespace {

using flatbuffers::GetString;

const tflite::SignatureDef* chosen_signature(const tflite::Model& model, const std::string& wanted) {
  Names keys;
  if (model.signature_defs() != nullptr) {
    for (const auto* signature : *model.signature_defs()) keys.push_back(GetString(signature->signature_key()));
  }
  const auto found = std::ranges::find(keys, wanted.empty() ? "serving_default" : wanted);
  if (found != keys.end()) return model.signature_defs()->Get(found - keys.begin());
  require(wanted.empty(), "--signature: the model has no signature '{}'{}", wanted, valid_words(wanted, keys));
  return keys.empty() ? nullptr : model.signature_defs()->Get(0);
}

/// What a signature calls a tensor, or nothing.
Names names_in(const flatbuffers::Vector<flatbuffers::Offset<tflite::TensorMap>>* ports, int64_t tensor) {
  Names names;
  if (ports == nullptr) return names;
  for (const auto* port : *ports) {
    if (port->tensor_index() == tensor && !GetString(port->name()).empty()) names.push_back(port->name()->str());
  }
  return names;
}

}  // namespace

bool starts_as_tflite(std::istream& stream) {
  std::array<char, 8> head{};
  if (bytes_left(stream) < std::ssize(head)) return false;
  read_bytes(stream, std::as_writable_bytes(std::span(head)));
  stream.seekg(0);
  return tflite::ModelBufferHasIdentifier(head.data());
}

SourceModel read_tflite(std::istream& stream, const ModelFolder& folder, const std::string& signature_key) {
  if (!starts_as_tflite(stream)) refuse_other_formats(stream);
  TfliteFile file(stream, folder);
  const auto* signature = chosen_signature(file.model(), signature_key);
  const tflite::SubGraph& main = file.subgraph(signature == nullptr ? 0 : signature->subgraph_index());
  const auto tensor = [&](int64_t number) -> auto& { return entry_of(main.tensors(), number, "tensor"); };
  const Ints inputs = list_of(main.inputs());
  const Ints outputs = list_of(main.outputs());
  require(std::ssize(inputs) + std::ssize(outputs) <= limits::kListLength, "it has more than {} inputs and outputs",
          limits::kListLength);

  TfliteModel model(file);
  SourceGraph& graph = model.result.graph;
  Names input_names;
  for (const int64_t number : inputs) {
    const Names names = names_in(signature == nullptr ? nullptr : signature->inputs(), number);
    input_names.push_back(model.fresh_name(names.empty() ? GetString(tensor(number).name()) : names[0]));
    graph.inputs.push_back(port_of(tensor(number), input_names.back()));
  }
  // The signature's names are claimed before any tensor can take them.
  std::map<int64_t, std::vector<SourcePort>> named;
  for (const int64_t number : outputs) {
    if (named.contains(number)) continue;
    for (const std::string& name : names_in(signature == nullptr ? nullptr : signature->outputs(), number)) {
      SourcePort& port = named[number].emplace_back(port_of(tensor(number), model.fresh_name(name)));
      if (port.name != name) port.alias = name;
    }
  }

  const Names results = translate_main_graph(model, main, input_names);
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!named.contains(outputs[k])) {
      graph.outputs.push_back(port_of(tensor(outputs[k]), results[k]));
      continue;
    }
    for (const SourcePort& port : std::exchange(named[outputs[k]], {})) {
      model.add_node(graph, {"Identity", "", {results[k]}, {port.name}});
      graph.outputs.push_back(port);
    }
  }
  model.finish_variables();
  model.result.opset = limits::kNewestOpset;
  model.result.selection.signature = signature_key;
  sort_nodes(graph);
  return std::move(model.result);
}

}  // namespace netkiln::importer
