#include "graph/import/context.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/spelling.hpp"

namespace netkiln::importer {

Context::Context(Scope& scope, const SourceNode& node, const Schema& schema, Items inputs)
    : b(scope.b()), scope_(scope), node_(node), schema_(schema), inputs_(std::move(inputs)) {
  while (!inputs_.empty() && !inputs_.back() && !schema_.repeats_input) inputs_.pop_back();
  require(schema_.repeats_input || inputs_.size() <= schema_.inputs.size(),
          "it has {} inputs, but takes at most {} in opset {}", inputs_.size(), schema_.inputs.size(), scope.opset());
  require(output_count() > 0, "it has no outputs");
  require(schema_.repeats_output || output_count() <= schema_.outputs.size(), "it has {} outputs, but gives at most {}",
          output_count(), schema_.outputs.size());
  check_attributes();
  check_inputs();
}

const Schema::Parameter& Context::parameter(size_t k) const {
  return schema_.inputs.at(std::min(k, schema_.inputs.size() - 1));
}

void Context::check_inputs() const {
  std::map<std::string_view, std::string_view> variables;
  for (size_t k = 0; k < std::max(inputs_.size(), schema_.inputs.size()); ++k) {
    const auto& [name, variable, optional, types] = parameter(k);
    // Resize 11 requires its roi and scales, but exporters skip the one that isn't used.
    require(has_input(k) || optional || (k > 0 && node_.op == "Resize"), "its input '{}' is missing", name);
    if (!has_input(k) || inputs_[k].sequence) continue;
    if (inputs_[k].texts != nullptr) {
      require(takes_texts(node_.op, k), "{} holds strings, which are supported only as labels", input_label(k));
      continue;
    }
    const DType type = inputs_[k].declared_type();
    const std::string_view type_name = inputs_[k].type_name();
    if (inputs_[k].packed != nullptr && !takes_packed(node_.op, k)) {
      refuse("{} is {}, which is supported only for weights that are cast or dequantised", input_label(k), type_name);
    }
    if (!types.empty() && std::ranges::find(types, type) == types.end()) {
      refuse("its input '{}' is {}, but opset {} allows only {}", name, type, scope_.opset(), fmt::join(types, ", "));
    }
    const std::string_view first = variables.emplace(variable, type_name).first->second;
    require(variable.empty() || first == type_name, "its inputs have different types, {} and {}", first, type_name);
  }
}

void Context::check_attributes() const {
  for (const auto& [name, attribute] : node_.attributes) {
    const auto rule = schema_.attributes.find(name);
    if (rule == schema_.attributes.end()) throw Error(unknown_attribute(name, schema_, scope_.opset()));
    if (const auto* other = std::get_if<Unsupported>(&attribute)) {
      refuse("the attribute '{}' has {}, which is not supported", name, other->what);
    }
    require(kind_of(attribute) == rule->second.kind, "the attribute '{}' must be {}, but is {}", name,
            describe(rule->second.kind), describe(kind_of(attribute)));
  }
  for (const auto& [name, rule] : schema_.attributes) {
    require(!rule.required || has(name), "the attribute '{}' is missing", name);
  }
}

Value Context::input(size_t k) const {
  if (!has_input(k)) refuse("its input '{}' is missing", parameter(k).name);
  return inputs_[k].tensor();
}

std::string Context::input_label(size_t k) const {
  const std::string& tensor = node_.inputs.at(k);
  return fmt::format("its input '{}'{}", parameter(k).name, tensor.empty() ? "" : fmt::format(" ('{}')", tensor));
}

Values Context::inputs() const {
  Values values;
  for (size_t k = 0; k < inputs_.size(); ++k) values.push_back(input(k));
  return values;
}

Value Context::input_of_rank(size_t k, size_t rank) const {
  const Value x = input(k);
  require_fit(x->rank() == rank, "its input '{}' must have rank {}, but has shape {}", parameter(k).name, rank,
              to_string(x->shape));
  return x;
}

Value Context::input_of_rank_at_least(size_t k, size_t rank) const {
  const Value x = input(k);
  require_fit(x->rank() >= rank, "its input '{}' must have rank {} or more, but has shape {}", parameter(k).name, rank,
              to_string(x->shape));
  return x;
}

Expr Context::scalar(size_t k) const {
  const Value x = input(k);
  if (x->size() != 1) {
    b.guard(is_equal(x->size(), 1),
            fmt::format("its input '{}' must be one value, but has shape {}", parameter(k).name, to_string(x->shape)));
  }
  return load(x, Index(x->rank(), 0));
}

Dim Context::size(size_t k) const {
  const Expr value = scalar(k);
  if (is_float(value->type)) return b.sizes(b.map({}, cast(value, DType::Int64)))[0];
  return b.sizes(b.reshape(input(k), {}))[0];
}

Value Context::short_list(size_t k) const {
  const Dim count = input(k)->size();
  require(count.lowest() <= limits::kListLength, "its input '{}' lists {} values, over the limit of {}",
          parameter(k).name, count, limits::kListLength);
  return input(k);
}

Ints Context::known_integers(size_t k) const {
  if (short_list(k)->size() == 0) return {};
  const std::optional<Tensor> tensor = known_tensor(input(k));
  if (!tensor) {
    refuse("{} must be known at conversion; fix what it depends on with --constant, --shape or --dim", input_label(k));
  }
  Ints values;
  for (int64_t i = 0; i < tensor->size(); ++i) values.push_back(tensor->integer(i));
  return values;
}

int64_t Context::known_integer(size_t k) const {
  const Ints values = known_integers(k);
  require(values.size() == 1, "its input '{}' must be one value, not {}", parameter(k).name, values.size());
  return values[0];
}

std::optional<Ints> Context::integers_or_input(std::string_view name, size_t k) const {
  if (has(name)) return get<Ints>(name);
  if (has_input(k)) return known_integers(k);
  return std::nullopt;
}

Item Context::output(size_t k, Value value) const {
  if (value == nullptr) return {};
  const std::string& variable = schema_.outputs.at(std::min(k, schema_.outputs.size() - 1)).type_variable;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (parameter(i).type_variable != variable) continue;
    // An operator that isn't ONNX's own names no types, and gives floats like those it takes.
    if (inputs_[i].half && value->type == DType::Float32) return {value, true};
    if (inputs_[i].texts != nullptr) return {.value = value, .texts = inputs_[i].texts};
    const PackedType* packed = inputs_[i].packed;
    if (packed != nullptr && value->type == packed->wide) return {.value = value, .packed = packed};
  }
  return {value};
}

Value Context::apply(const std::string& op, const Values& inputs, Attributes attributes) const {
  Items items;
  for (const Value input : inputs) items.push_back({input});
  return call_operator(scope_, op, items, std::move(attributes)).at(0).tensor();
}

const Attribute* Context::find(std::string_view name) const {
  if (const auto given = node_.attributes.find(name); given != node_.attributes.end()) return &given->second;
  const auto rule = schema_.attributes.find(name);
  if (rule == schema_.attributes.end()) return nullptr;
  const std::optional<Attribute>& fallback = rule->second.fallback;
  return fallback ? &*fallback : nullptr;
}

int64_t Context::positive(std::string_view name) const {
  const int64_t value = integer(name);
  require(value > 0 && value <= limits::kSize, "the attribute '{}' must be from 1 to {}, not {}", name, limits::kSize,
          value);
  return value;
}

std::string Context::choice(std::string_view name, const Names& choices) const {
  std::string word = get<std::string>(name, choices.front());
  if (std::ranges::find(choices, word) == choices.end()) {
    refuse("the attribute '{}' cannot be '{}'{}", name, word, valid_words(word, choices));
  }
  return word;
}

Ints Context::integers(std::string_view name, size_t count, int64_t fallback) const {
  Ints values = get<Ints>(name, {});
  if (values.empty()) values.assign(count, fallback);
  require(values.size() == count, "the attribute '{}' must have {} values, not {}", name, count, values.size());
  for (const int64_t value : values) {
    require(value >= -limits::kSize && value <= limits::kSize, "the attribute '{}' cannot hold {}", name, value);
  }
  return values;
}

size_t Context::axis(size_t rank) const { return to_axis(integer("axis"), rank); }

size_t to_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require_fit(axis >= -count && axis < count, "axis {} is out of range for a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Axes to_axes(const Ints& axes, size_t rank) {
  Axes result;
  for (const int64_t axis : axes) {
    require(std::ranges::find(result, to_axis(axis, rank)) == result.end(), "axis {} is named twice", axis);
    result.push_back(to_axis(axis, rank));
  }
  return result;
}

Axes axis_range(size_t first, size_t last) {
  Axes axes;
  for (size_t axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

std::string unknown_attribute(const std::string& name, const Schema& schema, int opset) {
  const bool is_input = std::ranges::find(schema.inputs, name, &Schema::Parameter::name) != schema.inputs.end();
  if (is_input) return fmt::format("in opset {}, '{}' is an input, not an attribute", opset, name);
  return fmt::format("it has no attribute '{}' in opset {}{}", name, opset,
                     valid_words(name, keys_of(schema.attributes)));
}

}  // namespace netkiln::importer
