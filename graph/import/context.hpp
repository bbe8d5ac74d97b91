#pragma once

#include "graph/build/tensor_ops.hpp"
#include "graph/import/schema.hpp"
#include "graph/import/scope.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {

/// One node, as the function that lowers it sees it. Its inputs and attributes already fit the operator's schema, and
/// any error gets the node's label in front.
class Context {
 public:
  Context(Scope& scope, const SourceNode& node, const Schema& schema, Items inputs);

  Builder& b;

  Scope& scope() const { return scope_; }
  const SourceNode& node() const { return node_; }
  /// The opset that introduced this version of the operator.
  int version() const { return schema_.version; }

  // Inputs and outputs.

  Value input(size_t k) const;
  /// Null if it is left out.
  Value optional_input(size_t k) const { return has_input(k) ? input(k) : nullptr; }
  bool has_input(size_t k) const { return k < inputs_.size() && inputs_[k]; }
  Values inputs() const;
  const Items& items() const { return inputs_; }
  /// For messages: "its input 'scales' ('layer.3.scales')".
  std::string input_label(size_t k) const;
  /// Refuses an input of another rank.
  Value input_of_rank(size_t k, size_t rank) const;
  Value input_of_rank_at_least(size_t k, size_t rank) const;
  /// The value of an input that has one element, for use in a formula.
  Expr scalar(size_t k) const;
  /// The same for a size, which may be read at run time.
  Dim size(size_t k) const;
  Shape sizes(size_t k) const { return b.sizes(short_list(k)); }
  /// An input that must be known at conversion.
  Ints known_integers(size_t k) const;
  int64_t known_integer(size_t k) const;
  /// A list that was an attribute in older versions, and is input k now. Nothing if it is left out.
  std::optional<Ints> integers_or_input(std::string_view name, size_t k) const;

  size_t output_count() const { return node_.outputs.size(); }
  bool wants_output(size_t k) const { return k < output_count() && !node_.outputs[k].empty(); }
  /// Output k, declared as float16 or a packed type if an input that shares its type is.
  Item output(size_t k, Value value) const;

  /// call_operator(), for tensors in and one tensor out.
  Value apply(const std::string& op, const Values& inputs, Attributes attributes = {}) const;

  // Attributes, with the schema's defaults.

  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  int64_t integer(std::string_view name, int64_t fallback) const { return has(name) ? integer(name) : fallback; }
  /// Refuses anything outside 1 to 2^31 - 1.
  int64_t positive(std::string_view name) const;
  /// False if this version has no such attribute.
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  double real(std::string_view name) const { return get<double>(name); }
  double real(std::string_view name, double fallback) const { return has(name) ? real(name) : fallback; }
  /// One of `choices`, the first if this version has no such attribute.
  std::string choice(std::string_view name, const Names& choices) const;
  /// A list of exactly `count`, or `fallback` repeated.
  Ints integers(std::string_view name, size_t count, int64_t fallback) const;
  const SourceGraph& graph(std::string_view name) const { return *get<Subgraph>(name); }
  /// The attribute "axis", made non-negative.
  size_t axis(size_t rank) const;

  template <class T>
  const T& get(std::string_view name) const {
    const Attribute* attribute = find(name);
    require(attribute != nullptr, "the attribute '{}' is missing", name);
    return std::get<T>(*attribute);
  }
  template <class T>
  T get(std::string_view name, const T& fallback) const {
    return has(name) ? get<T>(name) : fallback;
  }

 private:
  const Attribute* find(std::string_view name) const;
  const Schema::Parameter& parameter(size_t k) const;
  Value short_list(size_t k) const;
  void check_inputs() const;
  void check_attributes() const;

  Scope& scope_;
  const SourceNode& node_;
  const Schema& schema_;
  Items inputs_;
};

/// A negative axis counts from the end. Refuses one out of range.
size_t to_axis(int64_t axis, size_t rank);
/// Also refuses an axis that is named twice.
Axes to_axes(const Ints& axes, size_t rank);
/// `first` up to, not including, `last`.
Axes axis_range(size_t first, size_t last);

/// The message for an attribute that an operator lacks.
std::string unknown_attribute(const std::string& name, const Schema& schema, int opset);

}  // namespace netkiln::importer
