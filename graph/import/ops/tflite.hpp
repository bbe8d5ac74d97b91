#pragma once

#include <string>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

// What the families of TFLite's builtin operators share. Their attributes are their options in TFLite's schema, and
// `type` is that of their last output.

namespace netkiln::importer {

/// Adds operators by their names in TFLite, each with its schema. See make_schema() for `inputs`.
struct TfliteTable {
  OperatorTable& table;

  template <class Lower>
  Operator& add(const std::string& name, std::string_view inputs, Schema::AttributeRules options, Lower lower) const {
    Operator& entry = table.add(name.starts_with("custom.") ? name : "tflite." + name, lower);
    entry.schema = make_schema(inputs, 1, std::move(options));
    entry.schema->repeats_output = true;
    return entry;
  }

  /// One that ONNX has too, under another name.
  void add_alias(const std::string& name, std::string_view inputs, const std::string& onnx_name) const {
    add(name, inputs, {}, [onnx_name](Context& c) { return c.apply(onnx_name, c.inputs()); });
  }
};

/// Options that are numbers or flags, and 0 if they are left out.
inline Schema::AttributeRules integer_options(std::initializer_list<const char*> names,
                                              Schema::AttributeRules others = {}) {
  for (const char* name : names) others[name] = by_default(int64_t{0});
  return others;
}

inline Schema::AttributeRules with_activation(Schema::AttributeRules others = {}) {
  others["fused_activation_function"] = optional(Kind::Text);
  return others;
}

inline Schema::AttributeRules with_type(Schema::AttributeRules others = {}) {
  others["type"] = required(Kind::Text);
  return others;
}

Expr activated(const Context& c, const Expr& x);
inline Value activated(const Context& c, Value x) { return c.b.map(x->shape, activated(c, element_of(x))); }

DType output_type(const Context& c);

/// What the attribute `combiner` names: the one operator of a StableHLO subgraph, or none for taking the new value.
std::optional<Op> combiner_of(const Context& c);

/// A list of sizes as ONNX's operators take it.
inline Value size_list(Builder& b, const Shape& sizes) {
  return b.from_elements({sizes.size()}, DType::Int64, {sizes.begin(), sizes.end()});
}

}  // namespace netkiln::importer
