#include "graph/import/operators.hpp"

#include <algorithm>
#include <sstream>

#include "graph/import/limits.hpp"

namespace netkiln::importer {
namespace {

Items inline_body(Context& c) {
  std::vector<std::optional<DType>> types;
  for (const Item& input : c.items()) types.push_back(input ? std::optional(input.declared_type()) : std::nullopt);
  SourceNode call = c.node();
  call.inputs.resize(types.size());
  const Function function = onnx_function(call, c.scope().opset(), types);

  // The body sees the model's names, so its own start with something that no exporter writes.
  SourceGraph body{.nodes = expand_call(call, function, "\x1f" + call.op + "/")};
  for (const std::string& output : call.outputs) body.outputs.push_back({.name = output});
  return c.scope().lower_body(body, function.opset);
}

}  // namespace

Operator& OperatorTable::insert(const std::string& name, Operator entry) {
  const auto [position, is_new] = operators_.emplace(name, std::move(entry));
  invariant(is_new, "an operator is in the table twice");
  return position->second;
}

void OperatorTable::add_function(const std::string& name) { add(name, inline_body); }

Items OperatorTable::as_items(const Context& c, const Values& values) {
  Items items;
  for (const Value value : values) items.push_back(c.output(items.size(), value));
  return items;
}

Schema make_schema(std::string_view inputs, size_t outputs, Schema::AttributeRules attributes) {
  Schema schema{.outputs = std::vector<Schema::Parameter>(outputs),
                .attributes = std::move(attributes),
                .repeats_input = inputs.ends_with("...")};
  std::istringstream words{std::string(inputs)};
  for (std::string word; words >> word;) {
    schema.inputs.push_back({.name = word.substr(0, word.find_first_of("?.")), .optional = word.ends_with('?')});
  }
  return schema;
}

const OperatorTable& operator_table() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add_family : {add_elementwise,
                                  add_activations,
                                  add_generators,
                                  add_shapes,
                                  add_movement,
                                  add_gathers,
                                  add_reductions,
                                  add_normalizations,
                                  add_products,
                                  add_convolutions,
                                  add_pooling,
                                  add_resize,
                                  add_recurrent,
                                  add_einsum,
                                  add_attention,
                                  add_rotary,
                                  add_scatters,
                                  add_selection,
                                  add_quantized,
                                  add_signal,
                                  add_sampling,
                                  add_branches,
                                  add_loops,
                                  add_packing,
                                  add_gguf_blocks,
                                  add_trees,
                                  add_classifiers,
                                  add_features,
                                  add_tflite_arithmetic,
                                  add_tflite_layers,
                                  add_tflite_movement,
                                  add_tflite_indexing,
                                  add_sequences,
                                  add_microsoft,
                                  add_microsoft_transformers,
                                  add_group_query_attention,
                                  add_microsoft_quantized,
                                  add_microsoft_blocks,
                                  add_random}) {
      add_family(all);
    }
    return all;
  }();
  return table;
}

const Schema* schema_of(const std::string& op, int opset) {
  const auto entry = operator_table().all().find(op);
  if (entry == operator_table().all().end()) return nullptr;
  const std::optional<Schema>& own = entry->second.schema;
  if (own) return &*own;
  // ONNX Runtime's optimiser wrote LayerNormalization into models before opset 17 adopted it.
  return onnx_schema(op, op == "LayerNormalization" ? std::max(opset, 17) : opset);
}

Items call_operator(Scope& scope, const std::string& op, const Items& inputs, Attributes attributes, size_t outputs) {
  const Schema& schema = *schema_of(op, limits::kNewestOpset);
  const SourceNode node{op, "", Names(inputs.size()), Names(outputs, op), std::move(attributes)};
  Context context(scope, node, schema, inputs);
  return operator_table().all().at(op).lower(context);
}

Items lower_operator(Scope& scope, const SourceNode& node, Items inputs) {
  const Schema* schema = schema_of(node.op, scope.opset());
  require(schema != nullptr, "the operator is not supported in opset {}", scope.opset());
  Context context(scope, node, *schema, std::move(inputs));
  return operator_table().all().at(node.op).lower(context);
}

}  // namespace netkiln::importer
