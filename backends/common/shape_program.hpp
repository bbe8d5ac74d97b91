#pragma once

#include <unordered_map>
#include <unordered_set>

#include "backends/common/artifact.hpp"

namespace netkiln {

/// Turns Dims into the integer program that the runtime runs when shapes change. See `Size`, `SizeCode` and `Port`
/// in runtime-js/src/manifest.ts.
class ShapeProgram {
 public:
  /// A number, or the register that holds `dim`, adding the code for it to the current stage.
  Json size(const Dim& dim);
  Json sizes(const Shape& dims);
  /// Gives a symbol its register, for the runtime to fill.
  int bind(const Dim& symbol);

  /// A tensor that the runtime hands over. It binds those of its sizes that are symbols not yet bound.
  Json receive(Value value);
  /// A tensor that the runtime takes.
  Json send(Value value);
  /// Ports for the inputs of a whole model. A feed whose elements are read as sizes binds those too, so the nodes for
  /// which reads_feed() holds need no step.
  Json receive_feeds(const Graph& graph);

  /// Adds to the current stage, and takes off the list, the guards whose symbols are bound.
  void add_guards(std::vector<Guard>& pending);
  /// Returns the `code` and `guards` added since the last call.
  Json finish_stage();
  /// Goes on with a stage that was put aside by finishing it.
  void resume_stage(Json stage);

  /// What a branch or a loop's body computes must be forgotten after it: it may not have run.
  using Known = std::unordered_map<Dim, int>;
  const Known& known() const { return known_; }
  void forget_all_but(Known known) { known_ = std::move(known); }

  int register_count() const { return registers_; }

 private:
  bool is_bound(const Dim& dim) const;
  Json emit(std::string_view op, const Json& a, const Json& b);
  Json atom(const Atom& atom);

  Known known_;
  std::unordered_set<Dim> feeds_;  ///< The symbols that the feeds bind.
  int registers_ = 0;
  Json code_ = Json::array();
  Json guards_ = Json::array();
};

/// Whether a node of the model's own graph is a ReadSizes of one of its inputs.
bool reads_feed(const Node& node);

/// A stand-in for a size when choosing between plans: its value with every symbol at a moderate number.
int64_t typical(const Dim& dim, int64_t moderate = 128);

}  // namespace netkiln
