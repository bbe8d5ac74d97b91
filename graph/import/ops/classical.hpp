#pragma once

#include <string>
#include <variant>

#include "graph/import/operators.hpp"

// What the operators of classical machine learning share. Their input has a row of features for each sample.

namespace netkiln::importer {

inline std::string classical(std::string_view name) { return fmt::format("{}{}", kClassical, name); }

/// Input 0 as [samples, features], and as float32 unless it is float64. A list is one sample.
Value samples_of(const Context& c);

/// An attribute that lists numbers, or its twin that is a tensor, which holds them more precisely. Empty without both.
Reals reals_of(const Context& c, const std::string& name);

/// A constant, from an attribute that must have just enough values.
Value table_of(const Context& c, const std::string& name, DType type, const Ints& dims);

/// A function of each row of scores, by its name in the attribute post_transform.
Value transformed_scores(Builder& b, Value scores, const std::string& transform);
std::string post_transform(const Context& c);

/// One score for each sample, [samples, 1], as two: `total` minus it, and itself.
Value with_complement(Builder& b, Value scores, double total);

class Classes {
 public:
  /// From classlabels_strings, or else from the attribute for integers, whose name differs between operators.
  Classes(const Context& c, std::string_view integers);

  int64_t count() const;
  const std::variant<Names, Ints>& labels() const { return labels_; }
  /// The label of each row's first largest score.
  Item best(const Context& c, Value scores) const;

 private:
  std::variant<Names, Ints> labels_;
};

}  // namespace netkiln::importer
