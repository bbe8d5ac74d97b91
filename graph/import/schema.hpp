#pragma once

#include "graph/import/functions.hpp"

namespace netkiln::importer {

/// What one version of an operator takes and gives.
struct Schema {
  struct Parameter {
    std::string name;
    std::string type_variable;  ///< Parameters that share one have the same type.
    bool optional = false;
    std::vector<DType> types;  ///< Those allowed. Empty allows any.
  };
  struct AttributeRule {
    Kind kind;
    bool required = false;
    std::optional<Attribute> fallback;
  };

  using AttributeRules = std::map<std::string, AttributeRule, std::less<>>;

  std::vector<Parameter> inputs, outputs;
  AttributeRules attributes;
  bool repeats_input = false, repeats_output = false;  ///< The last one stands for any number.
  int version = 1;                                     ///< The opset that introduced this version.
};

/// What the operators of classical machine learning have in front of their names.
inline constexpr std::string_view kClassical = "ai.onnx.ml.";

/// ONNX's definition of an operator in an opset, or null.
const Schema* onnx_schema(const std::string& op, int opset);

/// The body that ONNX gives an operator, for a call with inputs of these types. Skipped inputs have none.
Function onnx_function(const SourceNode& call, int opset, const std::vector<std::optional<DType>>& input_types);

/// The element type with this number in ONNX's TensorProto. Refuses one that netkiln lacks.
DType onnx_type(int64_t number);

}  // namespace netkiln::importer
