#include "converter/choosers.hpp"

#include <algorithm>
#include <map>

#include "graph/build/builder.hpp"

namespace netkiln {
namespace {

bool finds_extreme(const Node& node) {
  const auto is_extreme = [](const auto* p) {
    return p != nullptr && (p->combine == Op::Max || p->combine == Op::Min);
  };
  return is_extreme(node.as<Reduce>()) || is_extreme(node.as<Pool>());
}

/// Whether a formula gives elements as they are, like that of a Transpose or a Pad.
bool only_moves(const Expr& formula) {
  if (formula->op == Op::Select) return only_moves(formula->operands[1]) && only_moves(formula->operands[2]);
  return formula->op == Op::Load || formula->op == Op::Constant;
}

/// The nodes that lead from `key` to `end`, and only move elements or find their extremes.
std::unordered_set<const Node*> way_from(Value key, Value end) {
  std::map<size_t, const Node*> earlier;  // In the order in which they are computed.
  for (Values open{end}; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    const Node* node = value->producer;
    if (value->id <= key->id || node == nullptr) continue;
    const bool leads_on =
        node->formula ? only_moves(node->formula) : node->as<Reshape>() != nullptr || finds_extreme(*node);
    if (leads_on && earlier.emplace(value->id, node).second) std::ranges::copy(node->inputs, std::back_inserter(open));
  }
  std::unordered_set<const Node*> way;
  const auto is_from_key = [&](Value value) { return value == key || way.contains(value->producer); };
  for (const auto& [id, node] : earlier) {
    if (std::ranges::any_of(node->inputs, is_from_key)) way.insert(node);
  }
  return way;
}

/// ArgMax and its kin, such as MaxPool's indices, look for a key that equals the best of them. Null for other formulas.
Value key_sought_by(const Expr& part) {
  if (part->op != Op::Equal || !std::ranges::all_of(part->operands, only_moves)) return nullptr;
  Values compared = sources_of(part);
  if (compared.size() != 2) return nullptr;
  std::ranges::transform(compared, compared.begin(), underlying);
  const auto [key, best] = std::ranges::minmax(compared, {}, &ValueInfo::id);
  const bool is_best = way_from(key, best).contains(best->producer) && finds_extreme(*best->producer);
  return is_best && is_float(key->type) ? key : nullptr;
}

/// The position of the operand that a primitive sorts.
std::optional<size_t> sorted_operand(const Node& node) {
  if (node.as<TopK>() != nullptr) return 0;
  return node.as<Suppress>() != nullptr ? std::optional<size_t>(1) : std::nullopt;
}

}  // namespace

Values keys_of(const Node& node) {
  Values keys;
  if (const auto sorted = sorted_operand(node); sorted && is_float(node.operands[*sorted]->type)) {
    keys.push_back(underlying(node.operands[*sorted]));
  }
  for (const Expr& part : nodes_of(node.formula)) {
    if (const Value key = key_sought_by(part)) keys.push_back(key);
  }
  return keys;
}

Choosers choosers_in(const Node& node) {
  if (!keys_of(node).empty()) return {&node};
  Choosers found;
  for (const Graph* subgraph : subgraphs_of(node)) std::ranges::copy(choosers_in(*subgraph), std::back_inserter(found));
  return found;
}

Choosers choosers_in(const Graph& graph) {
  Choosers found;
  for (const auto& node : graph.nodes) std::ranges::copy(choosers_in(*node), std::back_inserter(found));
  return found;
}

std::unordered_set<const Node*> detours_of(const Node& chooser) {
  std::unordered_set<const Node*> detours;
  for (const Value key : keys_of(chooser)) {
    for (const Value input : chooser.inputs) detours.merge(way_from(key, input));
  }
  return detours;
}

IsolatedChooser::IsolatedChooser(const Node& chooser) : node_(chooser) {
  if (const auto sorted = sorted_operand(node_)) node_.operands[*sorted] = stand_in_for(node_.operands[*sorted]);
  const auto from_stand_in = [&](const Expr& part) {
    return part->op == Op::Load ? load(stand_in_for(part->source), part->operands) : part;
  };
  if (node_.formula) {
    node_.formula = rewrite(node_.formula, [&](const Expr& part) {
      return key_sought_by(part) != nullptr ? rewrite(part, from_stand_in) : part;
    });
  }
  list_inputs(node_);
}

Value IsolatedChooser::original_of(Value input) const {
  const auto found = std::ranges::find(stand_ins_, input, [](const auto& entry) { return entry.second.get(); });
  return found != stand_ins_.end() ? found->first : nullptr;
}

Value IsolatedChooser::stand_in_for(Value original) {
  auto& stand_in = stand_ins_[original];
  if (!stand_in) stand_in = std::make_unique<ValueInfo>(ValueInfo{.type = original->type, .shape = original->shape});
  return stand_in.get();
}

}  // namespace netkiln
