#include "graph/import/cut.hpp"

#include "graph/import/content.hpp"
#include "graph/import/spelling.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

using Ports = std::vector<SourcePort>;

const SourcePort* port_named(const Ports& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &SourcePort::name);
  return found == ports.end() ? nullptr : &*found;
}

Ports named_tensors(std::string_view flag, const Names& names, const SourceGraph& graph) {
  Names known;
  for (const SourcePort& input : graph.inputs) known.push_back(input.name);
  for (const SourceNode& node : graph.nodes) std::ranges::copy(node.outputs, std::back_inserter(known));
  for (const SourceConstant& constant : graph.constants) known.push_back(constant.name);
  std::erase(known, "");
  Ports ports;
  for (const std::string& name : names) {
    const auto output = std::ranges::find(graph.outputs, name, &SourcePort::public_name);
    if (flag == "--outputs" && output != graph.outputs.end()) {
      ports.push_back(*output);
      continue;
    }
    if (std::ranges::count(known, name) == 0) {
      refuse("{}: the model has no tensor '{}'. The nearest names are '{}'", flag, name,
             fmt::join(nearest_words(name, known), "', '"));
    }
    if (port_named(ports, name) == nullptr) ports.push_back({.name = name});
  }
  return ports;
}

/// The part between the ports, with the bindings that concern it.
Cut part_between(const SourceModel& model, const Ports& inputs, const Ports& outputs, Bindings bindings) {
  const SourceGraph& whole = model.graph;
  Cut cut{{.opset = model.opset, .names_are_sizes = model.names_are_sizes}};
  SourceGraph& part = cut.model.graph;
  part.outputs = outputs;
  std::unordered_set<std::string> needed;
  for (const SourcePort& output : outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& name) {
    return needed.contains(name) && port_named(inputs, name) == nullptr;
  };
  // A state that is read must be written, which may read more of them.
  for (bool grew = true; std::exchange(grew, false);) {
    part.nodes.clear();
    for (const SourceNode& node : std::views::reverse(whole.nodes)) {
      if (std::ranges::none_of(node.outputs, is_needed)) continue;
      for (const std::string& name : node.reads()) needed.insert(name);
      for (std::string& name : part.nodes.emplace_back(node).outputs) {
        if (port_named(inputs, name) != nullptr) name += " (cut off)";
      }
    }
    for (const auto& [input, output] : model.states) {
      if (!is_needed(input) || !cut.model.states.emplace(input, output).second) continue;
      part.outputs.push_back(*port_named(whole.outputs, output));
      grew |= needed.insert(output).second;
    }
  }
  std::ranges::reverse(part.nodes);
  part.inputs = inputs;
  std::ranges::copy_if(whole.inputs, std::back_inserter(part.inputs), is_needed, &SourcePort::name);
  std::ranges::copy_if(whole.default_inputs, std::back_inserter(part.default_inputs), is_needed, &SourcePort::name);
  std::ranges::copy_if(whole.constants, std::back_inserter(part.constants), is_needed, &SourceConstant::name);

  const auto has_input = [](const SourceGraph& graph, const std::string& name) {
    return port_named(graph.inputs, name) != nullptr;
  };
  const auto has_dimension = [](const SourceGraph& graph, const std::string& name) {
    return std::ranges::any_of(graph.inputs, [&](const SourcePort& input) {
      return std::ranges::count(input.shape.value_or(Shape{}), Dim::symbol(name)) > 0;
    });
  };
  const auto is_lost = [&](const auto& has) {
    return [&](const auto& entry) { return has(whole, entry.first) && !has(part, entry.first); };
  };
  std::erase_if(bindings.shapes, is_lost(has_input));
  std::erase_if(bindings.constants, is_lost(has_input));
  std::erase_if(bindings.dims, is_lost(has_dimension));
  cut.bindings = std::move(bindings);
  return cut;
}

/// The tensor's type and shape, if the part before it can be imported.
std::optional<SourcePort> inferred(const SourceModel& model, const std::string& name, const Bindings& all,
                                   const FileReader* files) {
  Bindings bindings{.shapes = all.shapes, .dims = all.dims, .constants = all.constants};
  const auto is_new = [&](const auto& entry) { return port_named(model.graph.inputs, entry.first) == nullptr; };
  std::erase_if(bindings.shapes, is_new);
  std::erase_if(bindings.constants, is_new);
  std::erase_if(bindings.dims, [&](const auto& entry) { return entry.first.starts_with(name + ':'); });
  const Cut head = part_between(model, {}, {{.name = name}}, bindings);
  try {
    const ImportedModel imported = import_source(head.model, head.bindings, files);
    const Port& output = imported.graph.outputs[0];
    Shape shape;
    for (const Dim& size : output.value->shape) {
      shape.push_back(
          size.is_constant() ? size : open_dimension(size.is_symbol() ? size.atom().name : "", name, shape.size()));
    }
    if (imported.labels.contains(name))
      return SourcePort{.name = name, .unsupported = Unsupported{"a tensor of strings or maps"}};
    return SourcePort{name, output.declared_type, shape};
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Gives the inputs that have no type the first with which the model can be imported.
void guess_types(Cut& cut, const FileReader* files) {
  for (const DType type : {DType::Float32, DType::Int64, DType::Int32, DType::Uint8, DType::Bool, DType::Float16}) {
    SourceModel guess = cut.model;
    Names warnings;
    for (SourcePort& input : guess.graph.inputs) {
      if (input.type) continue;
      input.type = type;
      warnings.push_back(fmt::format("the file gives no type for '{}', so it is taken to be {}", input.name, type));
    }
    if (warnings.empty()) return;
    try {
      import_source(guess, cut.bindings, files);
    } catch (const Error&) {
      continue;
    }
    cut.warnings = warnings;
    cut.model = std::move(guess);
    return;
  }
  // The error that the import then reports is the one for the commonest type.
  for (SourcePort& input : cut.model.graph.inputs) input.type = input.type.value_or(DType::Float32);
}

}  // namespace

Cut cut_model(const SourceModel& model, const Names& inputs, const Names& outputs, const Bindings& bindings,
              const FileReader* files) {
  const SourceGraph& graph = model.graph;
  Ports new_inputs = named_tensors("--inputs", inputs, graph);
  for (SourcePort& input : new_inputs) {
    if (const SourcePort* own = port_named(graph.inputs, input.name)) {
      input = *own;
    } else if (const auto found = inferred(model, input.name, bindings, files)) {
      input = *found;
    } else if (const SourcePort* declared = port_named(graph.declared, input.name)) {
      input = *declared;
    }
  }
  Ports new_outputs = outputs.empty() ? graph.outputs : named_tensors("--outputs", outputs, graph);
  for (const auto& state : model.states)
    std::erase_if(new_outputs, [&](const SourcePort& port) { return port.name == state.second; });
  for (Ports* ports : {&new_inputs, &new_outputs}) {
    for (SourcePort& port : *ports) {
      if (const SourcePort* declared = port_named(graph.declared, port.name)) port.levels = declared->levels;
    }
  }
  Cut cut = part_between(model, new_inputs, new_outputs, bindings);
  cut.model.selection = {model.selection.signature, inputs, outputs};
  guess_types(cut, files);
  return cut;
}

}  // namespace netkiln::importer
