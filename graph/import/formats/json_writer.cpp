#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "graph/build/tensor_ops.hpp"
#include "graph/import/default_inputs.hpp"
#include "graph/import/errors.hpp"
#include "graph/import/formats/json.hpp"
#include "graph/import/formats/npy.hpp"
#include "graph/ir/primitives.hpp"

namespace netkiln::importer {
namespace {

/// A constant with more elements goes into a file.
constexpr int64_t kListedElements = 64;

std::string string_text(const std::string& text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    refuse("the name '{}' is not valid UTF-8, so JSON cannot hold it", text);
  }
}

std::string number_text(Scalar value, DType type) {
  if (is_float(type)) {
    if (std::isnan(value.real)) return "\"NaN\"";
    if (std::isinf(value.real)) return value.real > 0 ? "\"Infinity\"" : "\"-Infinity\"";
    if (value.real == 0 && std::signbit(value.real)) return "-0.0";
    return type == DType::Float64 ? fmt::format("{}", value.real) : fmt::format("{}", static_cast<float>(value.real));
  }
  const std::string digits =
      type == DType::Uint64 ? std::to_string(static_cast<uint64_t>(value.integer)) : std::to_string(value.integer);
  return std::abs(convert(value, type, DType::Float64).real) >= 0x1p53 ? '"' + digits + '"' : digits;
}

std::string integer_text(int64_t value) { return number_text({value}, DType::Int64); }
std::string real_text(double value) { return number_text({.real = value}, DType::Float32); }

template <class List, class Spell>
Names spelled(const List& list, const Spell& spell) {
  Names parts;
  for (const auto& element : list) parts.push_back(spell(element));
  return parts;
}

std::string array_text(const Names& parts) { return fmt::format("[{}]", fmt::join(parts, ", ")); }
std::string object_text(const Names& members) { return fmt::format("{{ {} }}", fmt::join(members, ", ")); }
std::string member(const std::string& key, const std::string& value) { return string_text(key) + ": " + value; }

/// One part to a line. Strings hold no line breaks, so every break in a part is one to indent.
std::string block_text(char open, const Names& parts, char close) {
  std::string text(1, open);
  for (const char letter : fmt::format("{}{}", parts.empty() ? "" : "\n", fmt::join(parts, ",\n"))) {
    text += letter;
    if (letter == '\n') text += "  ";
  }
  return text + (parts.empty() ? "" : "\n") + close;
}

Names input_members(const SourcePort& input) {
  Names members{member("name", string_text(input.name))};
  if (input.type) members.push_back(member("type", fmt::format("\"{}\"", *input.type)));
  if (!input.shape) return members;
  Names dims;
  for (const Dim& dim : *input.shape) {
    // The reader takes a name of digits for a size in quotes.
    const bool is_number = !dim.is_constant() && dim.str().find_first_not_of("0123456789") == std::string::npos;
    const bool unnamed = is_number || dim == open_dimension("", input.name, dims.size());
    const std::string size = dim.is_constant() ? dim.str() : string_text(dim.str());
    dims.push_back(unnamed ? "null" : size);
  }
  members.push_back(member("dims", array_text(dims)));
  return members;
}

struct Writer {
  const FileReader& disk;
  Path path;
  const std::set<std::string>& staying;
  Files files;

  /// Files are numbered, since a tensor's name may be anything. Another's file is used only if it is the same.
  std::string file_for(const Tensor& tensor) {
    while (true) {
      const std::string name = fmt::format("{}.{}.npy", path.stem().string(), next_file++);
      if (!staying.contains(name)) {
        std::ostringstream bytes;
        bytes.exceptions(std::ios::badbit);  // It would otherwise keep quiet about running out of memory.
        write_npy(bytes, tensor);
        files[name] = std::move(bytes).str();
        return name;
      }
      if (holds(path.parent_path() / name, tensor)) return name;
    }
  }

  bool holds(const Path& file, const Tensor& tensor) const {
    try {
      return read_npy(disk, file) == tensor;
    } catch (const Error&) {
      return false;
    }
  }

  std::string tensor_text(const Tensor& tensor, Names members = {}, const PackedType* packed = nullptr) {
    const std::string type = member("type", fmt::format("\"{}\"", packed ? packed->name : name_of(tensor.type())));
    if (tensor.size() > kListedElements) {
      if (packed != nullptr) members.push_back(type);
      members.push_back(member("file", string_text(file_for(tensor))));
      Tensor::unload_all();
      return object_text(members);
    }
    Names data;
    for (int64_t k = 0; k < tensor.size(); ++k) data.push_back(number_text(tensor.get(k), tensor.type()));
    members.push_back(type);
    members.push_back(member("dims", array_text(spelled(tensor.dims(), integer_text))));
    members.push_back(member("data", array_text(data)));
    return object_text(members);
  }

  std::string attribute_text(const Attribute& attribute) {
    return std::visit(
        Overloaded{[](int64_t value) { return integer_text(value); }, [](double value) { return real_text(value); },
                   [](const std::string& value) { return string_text(value); },
                   [](const Ints& values) { return array_text(spelled(values, integer_text)); },
                   [](const Reals& values) { return array_text(spelled(values, real_text)); },
                   [](const Names& values) { return array_text(spelled(values, string_text)); },
                   [&](const Tensor& tensor) { return tensor_text(tensor); },
                   [&](const Subgraph& graph) { return graph_text(*graph, {}); },
                   [](const Unsupported& other) -> std::string { refuse("{} is not supported", other.what); },
                   [](const Reference&) -> std::string { refuse("an attribute refers to a function's, outside one"); }},
        attribute);
  }

  std::string constant_text(const SourceConstant& constant) {
    if (const auto* other = std::get_if<Unsupported>(&constant.content)) {
      refuse("the weights '{}': {} is not supported", constant.name, other->what);
    }
    const Names name{member("name", string_text(constant.name))};
    if (const auto* weights = std::get_if<PackedWeights>(&constant.content)) {
      return tensor_text(weights->widened(), name, weights->type);
    }
    if (const auto* texts = std::get_if<Texts>(&constant.content)) {
      return object_text({name[0], member("type", "\"string\""),
                          member("dims", array_text(spelled(texts->dims, integer_text))),
                          member("data", array_text(spelled(texts->values, string_text)))});
    }
    return tensor_text(std::get<Tensor>(constant.content), name);
  }

  std::string node_text(const SourceNode& node) {
    Names members{member("op", string_text(node.op))};
    if (!node.name.empty()) members.push_back(member("name", string_text(node.name)));
    members.push_back(member("inputs", array_text(spelled(node.inputs, string_text))));
    members.push_back(member("outputs", array_text(spelled(node.outputs, string_text))));
    const auto entry_text = [&](const auto& entry) { return member(entry.first, attribute_text(entry.second)); };
    const Names attributes = within(node.label(), [&] { return spelled(node.attributes, entry_text); });
    if (!attributes.empty()) members.push_back(member("attributes", object_text(attributes)));
    return object_text(members);
  }

  std::string graph_text(const SourceGraph& graph, Names members, const std::vector<SourcePort>& default_inputs = {}) {
    Names inputs = spelled(graph.inputs, [](const SourcePort& input) { return object_text(input_members(input)); });
    std::vector<SourceConstant> constants = graph.constants;
    for (const SourcePort& input : default_inputs) {
      const auto constant = std::ranges::find(constants, input.name, &SourceConstant::name);
      const auto& tensor = std::get<Tensor>(constant->content);
      inputs.push_back(object_text(joined({input_members(input), {member("default", tensor_text(tensor))}})));
      constants.erase(constant);
    }
    const auto add = [&](const std::string& key, const auto& list, const auto& spell) {
      members.push_back(member(key, block_text('[', spelled(list, spell), ']')));
    };
    add("inputs", inputs, std::identity{});
    add("constants", constants, [&](const SourceConstant& constant) { return constant_text(constant); });
    add("nodes", graph.nodes, [&](const SourceNode& node) { return node_text(node); });
    add("outputs", graph.outputs, [](const SourcePort& output) { return string_text(output.name); });
    return block_text('{', members, '}');
  }

  int next_file = 0;
};

}  // namespace

Files json_files(const SourceModel& model, const FileReader& disk, const Path& path,
                 const std::set<std::string>& staying) {
  // A subgraph's input needs no type, so it may be a sequence.
  for (const SourcePort& input : model.graph.inputs) {
    if (input.unsupported) refuse("input '{}': {} is not supported", input.name, input.unsupported->what);
  }
  require(model.states.empty(), "the model has variables, which a JSON graph cannot hold");
  for (const SourcePort& output : model.graph.outputs) {
    require(output.alias.empty(), "an input and an output are both called '{}', which a JSON graph cannot say",
            output.alias);
  }
  Writer writer{disk, path, staying};
  const std::string text =
      writer.graph_text(model.graph, {member("format", "1"), member("opset", integer_text(model.opset))},
                        default_candidates(model.graph));
  writer.files[path.filename()] = text + '\n';
  return std::move(writer.files);
}

}  // namespace netkiln::importer
