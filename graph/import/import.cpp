#include "graph/import/import.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "graph/import/bindings.hpp"
#include "graph/import/content.hpp"
#include "graph/import/errors.hpp"
#include "graph/import/formats/files.hpp"
#include "graph/import/formats/json.hpp"
#include "graph/import/formats/npy.hpp"
#include "graph/import/formats/onnx.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/ops/random.hpp"
#include "graph/import/spelling.hpp"
#include "graph/import/states.hpp"

namespace netkiln::importer {
namespace {

void for_each_graph(const SourceGraph& graph, const std::function<void(const SourceGraph&)>& visit) {
  visit(graph);
  for (const SourceNode& node : graph.nodes) {
    for (const SourceGraph* subgraph : node.subgraphs()) for_each_graph(*subgraph, visit);
  }
}

std::map<std::string, std::vector<const SourceNode*>> nodes_by_operator(const SourceModel& model) {
  std::map<std::string, std::vector<const SourceNode*>> nodes;
  for_each_graph(model.graph, [&](const SourceGraph& graph) {
    for (const SourceNode& node : graph.nodes) nodes[node.op].push_back(&node);
  });
  return nodes;
}

std::string why_unsupported(const std::string& op, int opset) {
  if (onnx_schema(op, limits::kNewestOpset) == nullptr) return did_you_mean(op, keys_of(operator_table().all()));
  if (!operator_table().all().contains(op)) return "";
  int first = opset;
  while (onnx_schema(op, first) == nullptr) ++first;
  return fmt::format(" (it needs opset {}, and the model has {})", first, opset);
}

void require_supported_operators(const SourceModel& model) {
  constexpr size_t kMostLines = 200;  // More than ONNX has operators.
  Names lines;
  for (const auto& [op, nodes] : nodes_by_operator(model)) {
    if (schema_of(op, model.opset) != nullptr || lines.size() == kMostLines) continue;
    const std::string others = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    lines.push_back(nodes[0]->label() + others + why_unsupported(op, model.opset));
  }
  require(lines.empty(), "the model has unsupported operators:\n  {}", fmt::join(lines, "\n  "));
}

bool has_half_weights(const SourceModel& model) {
  int64_t surplus = 0;
  const auto count = [&](const Tensor* tensor) {
    if (tensor == nullptr || !is_float(tensor->type())) return;
    surplus += tensor->type() == DType::Float16 ? tensor->size() : -tensor->size();
  };
  for_each_graph(model.graph, [&](const SourceGraph& graph) {
    for (const SourceConstant& constant : graph.constants) count(std::get_if<Tensor>(&constant.content));
    for (const SourceNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) count(std::get_if<Tensor>(&attribute));
    }
  });
  return surplus > 0;
}

void add_output(Builder& b, const SourcePort& port, const Item& item) {
  if (port.unsupported) refuse("{} is not supported", port.unsupported->what);
  const DType type = port.type.value_or(item.declared_type());
  require(computed_as(type) == item.tensor()->type, "the file declares it as {}, but it is {}", type,
          item.declared_type());
  b.output(port.name, type, item.tensor());
}

std::vector<ModelFile::Declaration> declarations(const std::vector<SourcePort>& ports) {
  std::vector<ModelFile::Declaration> list;
  list.reserve(ports.size());
  for (const SourcePort& port : ports) list.push_back({port.name, port.type, port.shape});
  return list;
}

bool has_extension(const Path& path, std::string_view extension) {
  return std::ranges::equal(path.extension().string(), extension,
                            [](unsigned char found, char wanted) { return std::tolower(found) == wanted; });
}

bool has_random_operators(const SourceModel& model) {
  return std::ranges::any_of(nodes_by_operator(model),
                             [](const auto& entry) { return operator_table().all().at(entry.first).is_random; });
}

Graph build_graph(const SourceModel& model, const std::vector<BoundInput>& inputs, NamedSizes* sizes = nullptr) {
  const auto body = [&](Scope& scope) {
    Builder& b = scope.b();
    Items items;
    for (const BoundInput& input : inputs) {
      const Value value = within(fmt::format("input '{}'", input.name), [&] {
        return input.constant ? b.constant(*input.constant) : b.input(input.name, input.type, input.shape);
      });
      items.push_back({.value = value, .half = input.type == DType::Float16, .is_state = input.is_state});
    }
    if (has_random_operators(model)) scope.set_seed(b.input("", DType::Int32, {kSeedWords}));
    const Items results = scope.lower(model.graph, items);
    std::set<std::string> names;  // Results are handed out by name, so one that is listed twice is given once.
    for (size_t k = 0; k < results.size(); ++k) {
      const SourcePort& port = model.graph.outputs[k];
      if (!names.insert(port.name).second) continue;
      within(fmt::format("output '{}'", port.name), [&] { add_output(b, port, results[k]); });
    }
  };
  return Scope::build_model(model.opset, body, sizes);
}

/// The graph with different symbols for sizes that share only their name. If the trial ends early, none differ.
Graph build_with_sizes_apart(const SourceModel& model, const std::vector<BoundInput>& inputs) {
  std::vector<BoundInput> apart = inputs;
  NamedSizes sizes{.everywhere = Namesakes(apart)};
  if (model.names_are_sizes || !sizes.everywhere.any_apart()) return build_graph(model, inputs);
  try {
    build_graph(model, apart, &sizes);
  } catch (const Error&) {
    return build_graph(model, inputs);
  }
  sizes.is_trial = false;
  for (BoundInput& input : apart) {
    for (Dim& size : input.shape) size = sizes.everywhere.merged(size);
  }
  return build_graph(model, apart, &sizes);
}

}  // namespace

ImportedModel import_source(const SourceModel& model, const Bindings& bindings, const FileReader* files) {
  require_supported_operators(model);
  require(!model.graph.outputs.empty(), "the model has no outputs");
  std::vector<BoundInput> inputs = bind_inputs(model.graph.inputs, bindings, files);
  const auto states = match_states(model.graph, bindings);
  for (BoundInput& input : inputs) input.is_state = states.contains(input.name);

  ImportedModel imported{.graph = build_with_sizes_apart(model, inputs),
                         .has_half_weights = has_half_weights(model),
                         .is_seeded = has_random_operators(model)};
  imported.states = states_of(imported.graph, states);
  imported.last_outputs = last_outputs(imported.graph, imported.states, bindings);
  for (const BoundInput& input : inputs) {
    if (input.constant) imported.bound_inputs.push_back({input.name, *input.constant});
  }
  return imported;
}

}  // namespace netkiln::importer

namespace netkiln {

using namespace importer;

ModelFile::ModelFile(const FileReader& files, const Path& path) : content_(std::make_unique<Content>(&files)) {
  const bool is_json = has_extension(path, ".json");
  InputFile stream(files, path, is_json ? limits::kJsonBytes : limits::kOnnxBytes);
  content_->model = within(
      path.string(), [&] { return (is_json ? read_json : read_onnx)(stream, {&files, path.parent_path(), path}); });
}

ModelFile::ModelFile(ModelFile&&) noexcept = default;
ModelFile& ModelFile::operator=(ModelFile&&) noexcept = default;
ModelFile::~ModelFile() = default;

std::vector<ModelFile::Declaration> ModelFile::inputs() const { return declarations(content_->model.graph.inputs); }
std::vector<ModelFile::Declaration> ModelFile::outputs() const { return declarations(content_->model.graph.outputs); }
int ModelFile::opset() const { return content_->model.opset; }

std::vector<ModelFile::OperatorUse> ModelFile::operators() const {
  std::vector<OperatorUse> uses;
  for (const auto& [op, nodes] : nodes_by_operator(content_->model)) {
    uses.push_back({op, static_cast<int>(nodes.size()), schema_of(op, opset()) != nullptr});
  }
  return uses;
}

Files ModelFile::as_json(const Path& path) const { return json_files(content_->model, *content_->files, path); }

ImportedModel import_model(ModelFile file, const Bindings& bindings) {
  // Taken out, so that the file's weights are freed here and not when the caller's expression ends.
  const SourceModel model = std::move(file.content().model);
  return import_source(model, bindings, file.content().files);
}

Tensor seed_feed(int64_t run) { return Tensor::of_integers(DType::Int32, {kSeedWords}, {0, 0, run, 1}); }

NamedTensor read_tensor_file(const FileReader& files, const Path& path) {
  if (has_extension(path, ".npy")) return {"", read_npy(files, path)};
  InputFile stream(files, path, limits::kOnnxBytes);
  return within(path.string(), [&] { return read_onnx_tensor(stream, {&files, path.parent_path(), path}); });
}

}  // namespace netkiln
