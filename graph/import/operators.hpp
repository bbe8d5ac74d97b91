#pragma once

#include "graph/import/context.hpp"

// The table of operators. Each file in ops/ adds a family to it.

namespace netkiln::importer {

struct Operator {
  std::function<Items(Context&)> lower;
  std::optional<Schema> schema;  ///< For an operator that ONNX doesn't define.
  bool is_random = false;
};

class OperatorTable {
 public:
  /// `lower` takes a Context, and returns a Value, Values, or Items if it decides the declared types itself.
  template <class Lower>
  Operator& add(const std::string& name, Lower lower) {
    return insert(name, {[lower](Context& c) { return as_items(c, lower(c)); }});
  }
  /// An operator that is lowered by inlining the body that ONNX gives it.
  void add_function(const std::string& name);

  const std::map<std::string, Operator>& all() const { return operators_; }

 private:
  Operator& insert(const std::string& name, Operator entry);
  static Items as_items(const Context& c, Value value) { return {c.output(0, value)}; }
  static Items as_items(const Context& c, const Values& values);
  static Items as_items(const Context& /*c*/, Items items) { return items; }

  std::map<std::string, Operator> operators_;
};

/// The schema of an operator that ONNX doesn't define. `inputs` is like "x w b?", where b is optional, or "parts...".
Schema make_schema(std::string_view inputs, size_t outputs, Schema::AttributeRules attributes = {});
inline Schema::AttributeRule required(Kind kind) { return {kind, true}; }
inline Schema::AttributeRule optional(Kind kind) { return {kind, false}; }
inline Schema::AttributeRule by_default(const Attribute& value) { return {kind_of(value), false, value}; }

const OperatorTable& operator_table();
/// Null if netkiln lacks the operator, or the opset does.
const Schema* schema_of(const std::string& op, int opset);
Items lower_operator(Scope& scope, const SourceNode& node, Items inputs);
/// An operator, in its newest version, as one step of another. It can't be one that add_function() adds.
Items call_operator(Scope& scope, const std::string& op, const Items& inputs, Attributes attributes = {},
                    size_t outputs = 1);

// The families.
void add_elementwise(OperatorTable& table);
void add_activations(OperatorTable& table);
void add_generators(OperatorTable& table);
void add_shapes(OperatorTable& table);
void add_movement(OperatorTable& table);
void add_gathers(OperatorTable& table);
void add_reductions(OperatorTable& table);
void add_normalizations(OperatorTable& table);
void add_products(OperatorTable& table);
void add_convolutions(OperatorTable& table);
void add_pooling(OperatorTable& table);
void add_resize(OperatorTable& table);
void add_recurrent(OperatorTable& table);
void add_einsum(OperatorTable& table);
void add_attention(OperatorTable& table);
void add_rotary(OperatorTable& table);
void add_scatters(OperatorTable& table);
void add_selection(OperatorTable& table);
void add_quantized(OperatorTable& table);
void add_signal(OperatorTable& table);
void add_sampling(OperatorTable& table);
void add_branches(OperatorTable& table);
void add_loops(OperatorTable& table);
void add_packing(OperatorTable& table);
void add_gguf_blocks(OperatorTable& table);
void add_trees(OperatorTable& table);
void add_classifiers(OperatorTable& table);
void add_features(OperatorTable& table);
void add_tflite_arithmetic(OperatorTable& table);
void add_tflite_layers(OperatorTable& table);
void add_tflite_movement(OperatorTable& table);
void add_tflite_indexing(OperatorTable& table);
void add_sequences(OperatorTable& table);
void add_random(OperatorTable& table);
void add_microsoft(OperatorTable& table);
void add_microsoft_transformers(OperatorTable& table);
void add_group_query_attention(OperatorTable& table);
void add_microsoft_quantized(OperatorTable& table);
void add_microsoft_blocks(OperatorTable& table);

}  // namespace netkiln::importer
