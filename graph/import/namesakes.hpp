#pragma once

#include <unordered_map>
#include <unordered_set>

#include "graph/import/bindings.hpp"

namespace netkiln::importer {

/// Exporters give one name to sizes that differ. So each open axis of an ONNX file's inputs starts as a symbol of its
/// own, and symbols of one name become one where an operator combines them. A trial import finds where that is.
class Namesakes {
 public:
  /// Gives each axis of the inputs its own symbol.
  explicit Namesakes(std::vector<BoundInput>& inputs);

  /// Whether any two symbols of one name are still apart.
  bool any_apart() const { return apart_ > 0; }

  /// Merges the symbols that have to be one for a condition to be decided. A guard must come out as true.
  void learn(const Dim& condition, bool is_guard);

  /// A size with one symbol, the oldest, for each set of those that are merged.
  Dim merged(const Dim& size) const;

  /// Merges the symbols that both of these have merged, and returns the pairs that were still apart.
  std::vector<std::pair<Dim, Dim>> merge_as_in(const Namesakes& first, const Namesakes& second);

 private:
  Dim root_of(Dim symbol) const;
  void merge(const Dim& a, const Dim& b);
  bool learn_from_twin(const Dim& guard);

  std::vector<Dim> symbols_;
  std::unordered_map<Dim, Dim> parents_;
  std::unordered_set<Dim> open_guards_;  ///< Those that no merging decides.
  std::vector<Dim> guarded_symbols_;
  int64_t apart_ = 0;
};

/// What the trial finds. An operator in one branch of an If combines its sizes only in the runs that take that branch.
struct NamedSizes {
  Namesakes everywhere;
  std::unordered_map<const SourceGraph*, Namesakes> in_branches;
  bool is_trial = true;
};

}  // namespace netkiln::importer
