// What the subgraphs of a TFLite model share while they are read.

#include <algorithm>

#include "graph/import/formats/tflite_graph.hpp"
#include "graph/import/limits.hpp"

namespace netkiln::importer {

std::string TfliteModel::fresh_name(const std::string& wanted) {
  file.count_fields(1 + std::ssize(wanted) / 64);
  const std::string base = wanted.empty() ? "tensor" : wanted;
  const int uses = ++uses_of_names_[base];
  return uses == 1 ? base : fresh_name(fmt::format("{} ({})", base, uses));
}

std::string TfliteModel::add_constant(const std::string& wanted, SourceConstant::Content content) {
  return result.graph.constants.emplace_back(fresh_name(wanted), std::move(content)).name;
}

void TfliteModel::add_node(SourceGraph& into, SourceNode node) {
  for (const std::string& input : node.inputs) file.count_fields(1 + std::ssize(input) / 64);
  file.count_fields(std::ssize(node.op + node.name) / 64);
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* list = std::get_if<Ints>(&attribute)) file.count_fields(std::ssize(*list) / 4);
    if (const auto* list = std::get_if<Reals>(&attribute)) file.count_fields(std::ssize(*list) / 4);
  }
  into.nodes.push_back(std::move(node));
}

std::string TfliteModel::add_node(SourceGraph& into, const std::string& op, const Names& inputs,
                                  const std::string& wanted, Attributes attributes) {
  std::string name = fresh_name(wanted);
  add_node(into, {op, "", inputs, {name}, std::move(attributes)});
  return name;
}

bool TfliteModel::is_zero(const std::string& name) const {
  const auto constant = std::ranges::find(result.graph.constants, name, &SourceConstant::name);
  const Tensor* tensor = constant == result.graph.constants.end() ? nullptr : std::get_if<Tensor>(&constant->content);
  return tensor != nullptr && std::ranges::all_of(tensor->bytes(), [](std::byte byte) { return byte == std::byte{}; });
}

std::string TfliteModel::add_state(SourcePort input, const std::string& next) {
  SourceGraph& graph = result.graph;
  const std::string output = add_node(graph, "Identity", {next}, input.name + ".next");
  graph.outputs.push_back({.name = output, .type = input.type});
  result.states[input.name] = output;
  return graph.inputs.emplace_back(std::move(input)).name;
}

void TfliteModel::finish_variables() {
  std::string started;
  for (auto& [handle, variable] : variables) {
    const std::string& read = variable.at_start.name;
    if (read.empty()) continue;
    if (!variable.is_assigned) {
      require(!variable.initial.empty(), "the variable '{}' is read, but never given a value", read);
      add_node(result.graph, {"Identity", "", {variable.initial}, {read}});
    } else if (variable.initial.empty() || is_zero(variable.initial)) {
      add_state(variable.at_start, variable.current);
    } else {
      // A state starts as zeros, so one more tells the first run from the others.
      if (started.empty())
        started = add_state({fresh_name("started"), DType::Bool, Shape{}},
                            add_constant("true", Tensor::of_integers(DType::Bool, {}, {1})));
      const std::string kept =
          add_state({fresh_name(read + ".kept"), variable.at_start.type, variable.at_start.shape}, variable.current);
      add_node(result.graph, {"Where", "", {started, kept, variable.initial}, {read}});
    }
  }
}

SourcePort port_of(const tflite::Tensor& tensor, const std::string& name) {
  SourcePort port{name, plain_type(tensor.type())};
  const std::string_view type = tflite::EnumNameTensorType(tensor.type());
  const bool is_for_weights = type == "INT2" || type == "INT4" || type == "UINT4" || type == "BFLOAT16";
  if (!port.type || is_for_weights) return {.name = name, .unsupported = Unsupported{fmt::format("the type {}", type)}};
  const auto* levels = tensor.quantization();
  if (is_integer(*port.type) && levels != nullptr && levels->scale() != nullptr && levels->scale()->size() == 1 &&
      levels->scale()->Get(0) != 0) {
    port.levels = {levels->scale()->Get(0), zero_points_of(*levels).empty() ? 0 : zero_points_of(*levels)[0]};
  }
  Ints dims = list_of(tensor.shape_signature());
  if (dims.empty()) dims = list_of(tensor.shape());
  require(dims.size() <= limits::kRank, "'{}' has {} axes, over the limit of {}", name, dims.size(), limits::kRank);
  Shape& shape = port.shape.emplace();
  for (const int64_t size : dims) shape.push_back(size < 0 ? open_dimension("", name, shape.size()) : size);
  return port;
}

}  // namespace netkiln::importer
