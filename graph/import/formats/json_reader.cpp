#include "graph/import/errors.hpp"
#include "graph/import/formats/files.hpp"
#include "graph/import/formats/json.hpp"
#include "graph/import/formats/json_value.hpp"
#include "graph/import/formats/npy.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/spelling.hpp"

namespace netkiln::importer {
namespace {

template <class Read>
auto read_each(const std::vector<JsonValue>& elements, const Read& read) {
  std::vector<std::decay_t<std::invoke_result_t<Read, const JsonValue&>>> results;
  results.reserve(elements.size());
  for (const JsonValue& element : elements) results.push_back(std::invoke(read, element));
  return results;
}

double read_real(const JsonValue& json) { return json.number(DType::Float32).real; }

DType read_type(const JsonValue& json) {
  const std::string name = json.text();
  if (const auto type = dtype_named(name)) return *type;
  if (packed_type_named(name) != nullptr) json.fail(fmt::format("only a constant can be {}", name));
  Names valid;
  for (int k = 0; k <= static_cast<int>(DType::Bool); ++k) valid.emplace_back(name_of(static_cast<DType>(k)));
  json.fail(fmt::format("unknown type '{}'{}", name, valid_words(name, valid)));
}

std::vector<JsonValue> axes_in(const JsonValue& dims) {
  if (dims->is_array() && dims->size() > limits::kRank) {
    dims.fail(fmt::format("{} axes are over the limit of {}", dims->size(), limits::kRank));
  }
  return dims.elements();
}

int64_t read_size(const JsonValue& json) {
  const int64_t size = json.integer();
  if (size < 0) json.fail("a size cannot be negative; write null or a name for a dimension that is left open");
  return size;
}

SourcePort read_input(const JsonValue& json) {
  json.allow_keys({"name", "type", "dims", "default"});
  SourcePort port{.name = json["name"].text()};
  if (json.has("type")) port.type = read_type(json["type"]);
  if (!json.has("dims")) return port;
  Shape& shape = port.shape.emplace();
  for (const JsonValue& dim : axes_in(json["dims"])) {
    const std::string name = dim->is_string() ? dim.text() : "";
    if (!name.empty() && name.find_first_not_of("0123456789") == std::string::npos) {
      dim.fail(fmt::format("write the size {} without quotes; a string names a dimension that is left open", name));
    }
    const bool open = dim->is_null() || dim->is_string();
    shape.push_back(open ? open_dimension(name, port.name, shape.size()) : Dim(read_size(dim)));
  }
  return port;
}

Texts read_texts(const JsonValue& json) {
  json.allow_keys({"name", "type", "dims", "data"});
  Texts texts{.values = read_each(json["data"].elements(), &JsonValue::text)};
  texts.dims = json.has("dims") ? read_each(axes_in(json["dims"]), read_size) : Ints{std::ssize(texts.values)};
  const int64_t size = within(json.place(), [&] { return checked_size(DType::Int32, texts.dims); });
  if (size != std::ssize(texts.values))
    json.fail(fmt::format("the dims need {} strings, not {}", size, texts.values.size()));
  return texts;
}

struct Reader {
  ModelFolder folder;
  int opset;
  int64_t file_bytes = 0;

  Tensor file_tensor(const JsonValue& json, std::optional<DType> type) {
    if (json.has("data")) json.fail("give either 'data' or 'file', not both");
    const std::string location = json["file"].text();
    const Tensor stored = within(json.place(), [&] { return read_npy(*folder.files, folder.locate(location)); });
    file_bytes += stored.size() * bytes_of(stored.type());
    require_addressable(file_bytes);
    if (type && type != stored.type()) {
      json["type"].fail(fmt::format("{} holds {} values", location, stored.type()));
    }
    return stored;
  }

  /// `type` replaces the one that is named.
  Tensor tensor(const JsonValue& json, std::optional<DType> type = std::nullopt) {
    json.allow_keys({"name", "type", "dims", "data", "file"});
    if (!type && json.has("type")) type = read_type(json["type"]);
    const Tensor values =
        json.has("file") ? file_tensor(json, type) : json["data"].tensor(type ? *type : read_type(json["type"]));
    if (!json.has("dims")) return values;
    const Ints dims = read_each(axes_in(json["dims"]), read_size);
    const int64_t size = within(json.place(), [&] { return checked_size(values.type(), dims); });
    const std::string wanted = to_string(to_shape(dims));
    if (values.dims().size() > 1 && values.dims() != dims) {
      json.fail(
          fmt::format("the dims are {}, but the values have shape {}", wanted, to_string(to_shape(values.dims()))));
    }
    if (size != values.size())
      json.fail(fmt::format("the dims {} need {} values, not {}", wanted, size, values.size()));
    return values.reshaped(dims);
  }

  SourceConstant::Content weights(const JsonValue& json) {
    if (json.has("type") && json["type"].text() == "string") return read_texts(json);
    const PackedType* packed = json.has("type") ? packed_type_named(json["type"].text()) : nullptr;
    if (packed == nullptr) return tensor(json);
    const Tensor wide = tensor(json, packed->wide);
    return within(json.place(), [&] { return PackedWeights::of(*packed, wide); });
  }

  Attribute attribute(const JsonValue& json, Kind kind) {
    switch (kind) {
      case Kind::Integer: return json.integer();
      case Kind::Real: return read_real(json);
      case Kind::Text: return json.text();
      case Kind::Integers: return read_each(json.elements(), &JsonValue::integer);
      case Kind::Reals: return read_each(json.elements(), read_real);
      case Kind::Texts: return read_each(json.elements(), &JsonValue::text);
      case Kind::Tensor: return tensor(json);
      case Kind::Graph: return std::make_shared<SourceGraph>(graph(json));
      case Kind::Unsupported:
      case Kind::Reference: break;
    }
    json.fail("this attribute is not supported");
  }

  SourceNode node(const JsonValue& json) {
    json.allow_keys({"op", "name", "inputs", "outputs", "attributes"});
    SourceNode result{json["op"].text(), json.has("name") ? json["name"].text() : "",
                      read_each(json.list("inputs"), &JsonValue::text),
                      read_each(json["outputs"].elements(), &JsonValue::text)};
    // An unknown operator is reported later, together with all others.
    const Schema* schema = schema_of(result.op, opset);
    if (schema == nullptr || !json.has("attributes")) return result;
    for (const auto& [name, value] : json["attributes"].members()) {
      const auto rule = schema->attributes.find(name);
      if (rule == schema->attributes.end()) {
        json["attributes"].fail(result.label() + ": " + unknown_attribute(name, *schema, opset));
      }
      if (!value->is_null()) result.attributes[name] = attribute(value, rule->second.kind);
    }
    return result;
  }

  SourceGraph graph(const JsonValue& json) {
    json.allow_keys({"format", "opset", "inputs", "constants", "nodes", "outputs"});
    if (json.has("opset") && json["opset"].integer() != opset) json["opset"].fail("a subgraph has its model's opset");
    SourceGraph result;
    for (const JsonValue& input : json.list("inputs")) {
      const SourcePort port = read_input(input);
      (input.has("default") ? result.default_inputs : result.inputs).push_back(port);
      if (input.has("default")) result.constants.push_back({port.name, tensor(input["default"], port.type)});
    }
    for (const JsonValue& constant : json.list("constants")) {
      const SourceConstant::Content content = weights(constant);
      result.constants.push_back({constant["name"].text(), content});
    }
    for (const JsonValue& element : json.list("nodes")) result.nodes.push_back(node(element));
    for (const JsonValue& output : json["outputs"].elements()) result.outputs.push_back({.name = output.text()});
    return result;
  }
};

}  // namespace

SourceModel read_json(std::istream& stream, const ModelFolder& folder) {
  refuse_other_formats(stream);
  std::string text(bytes_left(stream), '\0');
  read_bytes(stream, std::as_writable_bytes(std::span(text)));
  const nlohmann::json document = parse_json(text);
  const JsonValue json(document);
  require(
      json.has("nodes") || json.has("outputs") || json.has("opset"),
      "this is not a netkiln JSON graph, which is an object with 'format', 'opset', 'inputs', 'nodes' and 'outputs'");
  // A later format may have other keys, so its number is looked at first.
  if (json.has("format") && json["format"].integer() != 1) json["format"].fail("this netkiln reads format 1 only");
  json.allow_keys({"format", "opset", "inputs", "constants", "nodes", "outputs"});
  json["format"].integer();
  const int64_t opset = json["opset"].integer();
  if (opset < 1 || opset > limits::kSize)
    json["opset"].fail(fmt::format("expected 1 to {}, not {}", limits::kNewestOpset, opset));
  Reader reader{folder, static_cast<int>(opset)};
  SourceModel model{reader.graph(json), reader.opset};
  sort_nodes(model.graph);
  return model;
}

Tensor read_json_tensor(const std::string& text, DType type) {
  const nlohmann::json document = parse_json(text);
  return JsonValue(document).tensor(type);
}

}  // namespace netkiln::importer
