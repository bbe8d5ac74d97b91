#include <algorithm>
#include <set>

#include "backends/common/shape_program.hpp"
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
  if (node.as<If>() != nullptr) return "chooses a branch at run time";
  if (node.as<Loop>() != nullptr) return "is a loop that runs at run time";
  if (node.as<Suppress>() != nullptr) return "suppresses boxes one after the other";
  if (node.as<ReadSizes>() != nullptr && !reads_feed(node)) return "has a size that depends on computed data";
  // What is the same in every run is computed at conversion.
  if (uses_doubles(node)) return node.outputs.size() == 1 && node.output()->fixed ? "" : kNoFloat64;
  const bool fits =
      constants_fit_32_bits(node.formula) && std::ranges::all_of(formulas_in(node.primitive), constants_fit_32_bits);
  return fits && std::ranges::none_of(node.inputs, is_too_wide) ? "" : kTooWide;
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
  for (const auto& node : graph.nodes) add(origin_of(*node), obstacle(*node));
  for (const Port& output : graph.outputs) {
    if (output.value->producer != nullptr && !output.value->fixed) continue;
    const std::string_view reason = is_too_wide(output.value) ? kTooWide : "";
    add(fmt::format("the output '{}'", output.name), is_double(output.value) ? kNoFloat64 : reason);
  }
  return reasons;
}

}  // namespace netkiln::gpu
