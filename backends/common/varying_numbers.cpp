#include "backends/common/varying_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

/// A compiler can do more with a literal, which is worth a second kernel but not a third.
constexpr size_t kFewestValues = 3;

struct Member {
  const Node* node;
  std::vector<Expr> numbers;
};

/// By a text that is the same for formulas that differ only in their numbers.
using Families = std::map<std::string, std::vector<Member>>;

/// Back ends treat infinities, NaN and zeros in ways of their own.
bool is_ordinary_number(const Expr& x) {
  if (x->op != Op::Constant || x->type == DType::Bool) return false;
  return !is_float(x->type) || std::isnormal(static_cast<float>(x->constant.real));
}

void enrol(const Node& node, const VaryingNumbers::Rules& rules, Families& families) {
  std::vector<Expr> parts;
  const auto add_parts = [&](const Expr& formula) {
    if (formula) std::ranges::copy(nodes_of(rules.as_written(formula)), std::back_inserter(parts));
  };
  add_parts(node.formula);
  std::ranges::for_each(formulas_in(node.primitive), add_parts);
  if (parts.empty()) return;
  const auto* call = node.as<Call>();
  std::string outline = fmt::format("{} {}", call != nullptr ? call->kernel : "",
                                    rules.shapes_matter ? to_string(node.output()->shape) : "");
  Member member{&node};
  std::unordered_map<Expr, size_t> positions;
  for (const Expr& part : parts) {
    positions.emplace(part, positions.size());
    outline += fmt::format(";{} {} {}", name_of(part->op), part->type, part->id);
    for (const Expr& operand : part->operands) outline += fmt::format(" {}", positions.at(operand));
    if (is_ordinary_number(part)) {
      member.numbers.push_back(part);
    } else if (part->op == Op::Constant) {
      outline += to_string(part);
    }
  }
  if (!member.numbers.empty()) families[outline].push_back(std::move(member));
}

void enrol(const Graph& graph, const VaryingNumbers::Rules& rules, Families& families) {
  for (const auto& node : graph.nodes) {
    enrol(*node, rules, families);
    for (const Graph* subgraph : subgraphs_of(*node)) enrol(*subgraph, rules, families);
  }
}

}  // namespace

VaryingNumbers::VaryingNumbers(const Graph& lowered, const Rules& rules) {
  Families families;
  enrol(lowered, rules, families);
  for (const auto& [outline, members] : families) {
    for (size_t k = 0; k < members[0].numbers.size(); ++k) {
      Numbers values;
      for (const Member& member : members) values.insert(member.numbers[k]);
      if (values.size() < kFewestValues) continue;
      for (const Member& member : members) numbers_[member.node].insert(member.numbers[k]);
    }
  }
}

const Numbers& VaryingNumbers::of(const Node& node) const {
  static const Numbers none;
  const auto found = numbers_.find(&node);
  return found != numbers_.end() ? found->second : none;
}

}  // namespace netkiln
