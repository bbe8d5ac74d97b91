#include <algorithm>
#include <set>

#include "backends/gpu/launch.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/gpu/wide_integers.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::gpu {
namespace {

constexpr std::string_view kNoFloat64 = "needs float64, which GPUs lack";
constexpr std::string_view kTooWide = "has a 64-bit constant that doesn't fit the 32 bits in which a GPU holds it";

bool is_double(Value value) { return value->type == DType::Float64; }
bool is_too_wide(Value value) { return value->constant && !fits_32_bits(*value->constant); }

std::string_view obstacle(const Node& node) {
  // What is the same in every run is computed at conversion.
  if (uses_doubles(node)) return node.outputs.size() == 1 && node.output()->fixed ? "" : kNoFloat64;
  const bool fits =
      constants_fit_32_bits(node.formula) && std::ranges::all_of(formulas_in(node.primitive), constants_fit_32_bits);
  return fits && std::ranges::none_of(node.inputs, is_too_wide) ? "" : kTooWide;
}

/// What a node computes in each run is that node's obstacle.
std::string_view obstacle(const Port& output) {
  if (output.value->producer != nullptr && !output.value->fixed) return "";
  if (is_double(output.value)) return kNoFloat64;
  return is_too_wide(output.value) ? kTooWide : "";
}

}  // namespace

bool uses_doubles(const Node& node) {
  const auto computes_double = [](const Expr& part) { return part->type == DType::Float64; };
  return std::ranges::any_of(node.inputs, is_double) || std::ranges::any_of(nodes_of(node.formula), computes_double);
}

std::vector<std::string> lacks(const Graph& graph) {
  std::vector<std::string> reasons;
  std::set<std::string> seen;
  const auto add = [&](const std::string& subject, std::string_view reason) {
    const std::string text = fmt::format("{} {}", subject, reason);
    if (!reason.empty() && seen.insert(text).second) reasons.push_back(text);
  };
  const std::function<void(const Graph&)> add_nodes = [&](const Graph& part) {
    for (const auto& node : part.nodes) {
      add(origin_of(*node), obstacle(*node));
      for (const Graph* subgraph : subgraphs_of(*node)) {
        add_nodes(*subgraph);
        for (const Port& output : subgraph->outputs) add(origin_of(*node), obstacle(output));
      }
    }
  };
  add_nodes(graph);
  for (const Port& output : graph.outputs) add(fmt::format("the output '{}'", output.name), obstacle(output));
  return reasons;
}

}  // namespace netkiln::gpu
