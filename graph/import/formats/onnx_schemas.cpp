// What libonnx knows about operators, in plain types.

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>

#include <algorithm>

#include "graph/import/formats/onnx_decoder.hpp"
#include "graph/import/schema.hpp"
#include "graph/ir/error.hpp"
#include "graph/ir/primitives.hpp"

namespace netkiln::importer {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;

onnx::TypeProto tensor_type(DType type) {
  onnx::TypeProto proto;
  proto.mutable_tensor_type()->set_elem_type(onnx_number(type));
  return proto;
}

Schema::Parameter parameter(const OpSchema::FormalParameter& formal) {
  // The values of a heterogeneous list, such as a Loop's, share no type.
  Schema::Parameter result{formal.GetName(), formal.GetIsHomogeneous() ? formal.GetTypeStr() : "",
                           formal.GetOption() == OpSchema::Optional ||
                               (formal.GetOption() == OpSchema::Variadic && formal.GetMinArity() == 0)};
  for (int k = 0; k <= static_cast<int>(DType::Bool); ++k) {
    const auto type = static_cast<DType>(k);
    const std::string spelling = fmt::format("tensor({})", onnx_type_name(onnx_number(type)));
    const auto is_this = [&](onnx::DataType allowed) { return *allowed == spelling; };
    if (std::ranges::any_of(formal.GetTypes(), is_this)) result.types.push_back(type);
  }
  return result;
}

Kind attribute_kind(AttributeProto::AttributeType type) {
  switch (type) {
    case AttributeProto::INT: return Kind::Integer;
    case AttributeProto::FLOAT: return Kind::Real;
    case AttributeProto::STRING: return Kind::Text;
    case AttributeProto::INTS: return Kind::Integers;
    case AttributeProto::FLOATS: return Kind::Reals;
    case AttributeProto::STRINGS: return Kind::Texts;
    case AttributeProto::TENSOR:
    case AttributeProto::SPARSE_TENSOR: return Kind::Tensor;
    case AttributeProto::GRAPH: return Kind::Graph;
    default: return Kind::Unsupported;
  }
}

Schema plain_schema(const OpSchema& original) {
  const auto repeats = [](const auto& list) { return !list.empty() && list.back().GetOption() == OpSchema::Variadic; };
  Schema schema{.repeats_input = repeats(original.inputs()),
                .repeats_output = repeats(original.outputs()),
                .version = original.since_version()};
  std::ranges::transform(original.inputs(), std::back_inserter(schema.inputs), parameter);
  std::ranges::transform(original.outputs(), std::back_inserter(schema.outputs), parameter);
  for (const auto& [name, attribute] : original.attributes()) {
    auto& rule = schema.attributes[name] = {attribute_kind(attribute.type), attribute.required};
    AttributeProto fallback = attribute.default_value;
    if (fallback.has_type()) rule.fallback = OnnxDecoder().attribute(fallback);
  }
  // A hint about memory in the oldest versions, which files often leave out.
  if (const auto hint = schema.attributes.find("consumed_inputs"); hint != schema.attributes.end()) {
    hint->second.required = false;
  }
  return schema;
}

/// As much of a call as libonnx looks at when it writes a body.
onnx::NodeProto node_proto(const SourceNode& call) {
  onnx::NodeProto proto;
  proto.set_op_type(call.op);
  for (const std::string& input : call.inputs) proto.add_input(input);
  for (const std::string& output : call.outputs) proto.add_output(output);
  for (const auto& entry : call.attributes) {
    const auto add = [&](const auto& value) { *proto.add_attribute() = onnx::MakeAttribute(entry.first, value); };
    std::visit(Overloaded{[&](int64_t value) { add(value); }, [&](double value) { add(static_cast<float>(value)); },
                          [&](const std::string& value) { add(value); }, [&](const Ints& value) { add(value); },
                          [](const auto&) { throw Bug("a function body needs an attribute of another kind"); }},
               entry.second);
  }
  return proto;
}

}  // namespace

const Schema* onnx_schema(const std::string& op, int opset) {
  static std::map<const OpSchema*, Schema> schemas;
  // The versions of a classical operator only add attributes, so the newest serves for all.
  const bool is_classical = op.starts_with(kClassical);
  const OpSchema* original =
      is_classical ? onnx::OpSchemaRegistry::Schema(op.substr(kClassical.size()), std::string(onnx::AI_ONNX_ML_DOMAIN))
                   : onnx::OpSchemaRegistry::Schema(op, opset);
  if (original == nullptr) return nullptr;
  if (schemas.contains(original)) return &schemas.at(original);
  Schema& schema = schemas[original] = plain_schema(*original);
  if (op == "ai.onnx.ml.LabelEncoder") schema.attributes["classes_strings"] = {Kind::Texts};  // Only the first has it.
  return &schema;
}

Function onnx_function(const SourceNode& call, int opset, const std::vector<std::optional<DType>>& input_types) {
  const OpSchema& schema = *onnx::OpSchemaRegistry::Schema(call.op, opset);
  onnx::FunctionProto proto;
  if (schema.HasFunction()) {
    proto = *schema.GetFunction(schema.function_opset_versions().front());
  } else {
    std::vector<onnx::TypeProto> types;
    types.reserve(input_types.size());
    for (const auto& type : input_types) types.push_back(type ? tensor_type(*type) : onnx::TypeProto());
    const onnx::NodeProto node = node_proto(call);
    require(schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types), proto),
            "ONNX defines no result for these attributes and input types");
  }
  Function function = OnnxDecoder().function(proto);
  for (const auto& [name, rule] : onnx_schema(call.op, opset)->attributes) {
    if (rule.fallback) function.defaults.emplace(name, *rule.fallback);
  }
  return function;
}

}  // namespace netkiln::importer
