#include "converter/folder_plan.hpp"

#include <cmath>
#include <map>

#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

/// On one line. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value, bool ascii_only = false) {
  return value.dump(-1, ' ', ascii_only, Json::error_handler_t::replace);
}

/// A dimension that is computed from others has no name of its own.
Json declared_size(const FolderPort& port, size_t axis) {
  const Dim& size = port.shape[axis];
  if (size.is_constant()) return size.value();
  const std::string name = size.is_symbol() ? size.atom().name : "";
  return name.empty() ? fmt::format("{}:{}", port.name, axis) : name;
}

/// Numbers that JSON can't hold are spelt as JavaScript prints them.
Json element(const Tensor& tensor, int64_t index) {
  if (is_float(tensor.type())) {
    const double value = tensor.real(index);
    if (std::isnan(value)) return "NaN";
    if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
    return value;
  }
  const int64_t value = tensor.get(index).integer;
  constexpr int64_t kExact = int64_t{1} << 53;
  if (tensor.type() == DType::Uint64 && value < 0) return std::to_string(static_cast<uint64_t>(value));
  return value > kExact || value < -kExact ? Json(std::to_string(value)) : Json(value);
}

Json number_or_formula(const Dim& size) { return size.is_constant() ? Json(size.value()) : Json(size.str()); }

Json describe(const PlannedStep& step) {
  Json json{{"kernel", step.kernel},
            {"nodes", step.origins},
            {"inputs", step.inputs},
            {"outputs", step.outputs},
            {"operations", number_or_formula(step.operations)}};
  if (step.at_load) json["atLoad"] = true;
  if (step.scope) json["scope"] = *step.scope;
  return json;
}

Json describe(const PlannedScope& scope) {
  Json json{{"node", scope.node}, {"kind", scope.kind}};
  if (scope.parent) json["scope"] = *scope.parent;
  if (scope.kind == "body") json["mostTrips"] = number_or_formula(scope.trips);
  return json;
}

Json describe(const PlannedTensor& tensor) {
  Json json{{"type", name_of(tensor.type)},
            {"shape", describe_shape(tensor.shape)},
            {"offset", number_or_formula(tensor.offset)},
            {"bytes", number_or_formula(tensor.bytes)}};
  if (tensor.fixed) {
    json["weight"] = true;
  } else {
    json["live"] = {tensor.first, tensor.last};
  }
  return json;
}

/// Each entry starts with its position, by which others refer to it.
template <class Entry>
Json numbered(const std::vector<Entry>& entries) {
  Json list = Json::array();
  for (const Entry& entry : entries) {
    Json json{{"id", list.size()}};
    json.update(describe(entry));
    list.push_back(std::move(json));
  }
  return list;
}

/// Indents objects, and puts each element of an array on one line.
void print(const Json& value, size_t depth, std::string& text) {
  if (!value.is_structured() || value.empty()) {
    text += json_text(value);
    return;
  }
  text += value.is_array() ? '[' : '{';
  const char* separator = "\n";
  for (const auto& [key, member] : value.items()) {
    text += separator + std::string(2 * (depth + 1), ' ');
    separator = ",\n";
    if (value.is_array()) {
      text += json_text(member);
    } else {
      text += json_text(key) + ": ";
      print(member, depth + 1, text);
    }
  }
  text += '\n' + std::string(2 * depth, ' ') + (value.is_array() ? ']' : '}');
}

}  // namespace

std::string inert_json(const Json& value) {
  std::string text;
  for (const char c : json_text(value, /*ascii_only=*/true)) {
    // These occur only inside strings, where an escape means the same.
    const bool is_active = c == '<' || c == '*' || c == '\'' || c == '`';
    text += is_active ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return text;
}

Json describe_shape(const Shape& shape) {
  Json sizes = Json::array();
  for (const Dim& size : shape) sizes.push_back(number_or_formula(size));
  return sizes;
}

Json declarations(const std::vector<FolderPort>& ports) {
  Json list = Json::array();
  std::map<std::string, std::string> originals;
  for (const FolderPort& port : ports) {
    const auto known = originals.try_emplace(json_text(port.name), port.name).first;
    require(known->second == port.name, "two names read as {}, because they are not UTF-8. Rename them", known->first);
    Json shape = Json::array();
    for (size_t axis = 0; axis < port.shape.size(); ++axis) shape.push_back(declared_size(port, axis));
    list.push_back({{"name", port.name}, {"type", name_of(port.type)}, {"shape", shape}});
    if (!port.labels) continue;
    list.back()["labels"] = std::visit([](const auto& values) { return Json(values); }, port.labels->values);
    if (port.labels->are_elements) list.back()["isText"] = true;
  }
  return list;
}

Json input_declarations(const FolderContent& content) {
  Json list = declarations(content.inputs);
  std::unordered_map<Dim, size_t> numbers;
  const auto numbered_sizes = [&](const Shape& shape) {
    Json sizes = Json::array();
    for (const Dim& size : shape) {
      sizes.push_back(size.is_constant() ? Json(size.value())
                                         : Json::array({numbers.try_emplace(size, numbers.size()).first->second}));
    }
    return sizes;
  };
  for (size_t k = 0; k < list.size(); ++k) {
    const FolderPort& input = content.inputs[k];
    list[k]["sizes"] = numbered_sizes(input.shape);
    if (input.fallback) list[k]["fallback"] = bound_declarations({{input.name, *input.fallback}})[0];
  }
  for (const State& state : content.states) {
    list[state.input]["state"] = {
        {"output", state.output}, {"start", numbered_sizes(state.start)}, {"outerAxis", state.outer_axis}};
  }
  return list;
}

Json bound_declarations(const std::vector<NamedTensor>& inputs) {
  Json list = Json::array();
  for (const auto& [name, tensor] : inputs) {
    Json data = Json::array();
    for (int64_t index = 0; index < tensor.size(); ++index) data.push_back(element(tensor, index));
    list.push_back({{"name", name}, {"type", name_of(tensor.type())}, {"shape", tensor.dims()}, {"data", data}});
  }
  return list;
}

std::string readable_plan(const FolderContent& content, const std::vector<std::string>& files) {
  Json backends = Json::object();
  for (const auto& [backend, artifact] : content.artifacts) {
    backends[backend] = {{"kernels", artifact.kernel_count},
                         {"workingBytes", number_or_formula(artifact.working_bytes)},
                         {"weightBytes", number_or_formula(artifact.weight_bytes)},
                         {"steps", numbered(artifact.steps)},
                         {"scopes", numbered(artifact.scopes)},
                         {"tensors", numbered(artifact.tensors)}};
  }
  Json states = Json::object();
  for (const State& state : content.states)
    states[content.inputs[state.input].name] = content.outputs[state.output].name;
  const Json plan{{"generator", "netkiln"},
                  {"inputs", declarations(content.inputs)},
                  {"outputs", declarations(content.outputs)},
                  {"constants", bound_declarations(content.bound_inputs)},
                  {"state", states},
                  {"files", files},
                  {"backends", std::move(backends)}};
  std::string text;
  print(plan, 0, text);
  return text + '\n';
}

}  // namespace netkiln
