#include "converter/layer_comparison.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_set>

#include "graph/build/rewriter.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

/// Later layers go unwatched once so many bytes of results have been kept.
constexpr size_t kMostBytes = size_t{256} << 20;

/// Numbers are tied if they are within this fraction of the largest one, as sums in another order can make them.
constexpr double kTieWidth = 1e-5;
/// Other orders of the tied numbers are tried until one of these runs out.
constexpr int kMostOrders = 2000;
constexpr int64_t kMostElementsTried = 20'000'000;

/// The float tensors whose order decides a node's results. ArgMax and its kin look for an element that equals the best.
Values keys_of(const Node& node) {
  Values keys;
  if (node.as<TopK>() != nullptr) keys = {node.operands[0]};
  if (node.as<Suppress>() != nullptr) keys = {node.operands[1]};
  const auto is_best = [](Value value) { return produced_by<Reduce>(underlying(value)) != nullptr; };
  for (const Expr& part : node.formula ? nodes_of(node.formula) : Exprs{}) {
    const Values compared = part->op == Op::Equal ? sources_of(part) : Values{};
    if (compared.size() == 2 && std::ranges::any_of(compared, is_best)) {
      keys.push_back(is_best(compared[1]) ? compared[0] : compared[1]);
    }
  }
  std::erase_if(keys, [](Value key) { return !is_float(key->type); });
  std::ranges::transform(keys, keys.begin(), underlying);
  return keys;
}

Tensor nudged(const Tensor& keys, std::mt19937& bits) {
  const double width = kTieWidth * compare(keys, keys).largest_magnitude;
  Tensor moved(keys.type(), keys.dims());
  for (int64_t k = 0; k < keys.size(); ++k) {
    const double noise = width * (std::ldexp(static_cast<double>(bits()), -32) - 0.5);
    moved.set(k, narrow({.real = keys.real(k) + noise}, keys.type()));
  }
  return moved;
}

/// A row of Suppress's first result holds anything after its count of boxes.
Tensor meaningful_part(const Node& node, const Tensors& results, size_t position) {
  const Tensor& whole = results[position];
  if (node.as<Suppress>() == nullptr || position > 0) return whole;
  Tensor kept(whole.type(), whole.dims());
  const int64_t length = whole.dims().back();
  for (int64_t k = 0; k < whole.size(); ++k) {
    if (k % length < results[1].integer(k / length)) kept.set(k, whole.get(k));
  }
  return kept;
}

std::string layer_name(const Node& node) {
  return node.origins.empty() ? origin_of(node) : fmt::format("{}", fmt::join(node.origins, " + "));
}

}  // namespace

Comparison compare_leniently(const Tensor& actual, const Tensor& expected, double tolerance) {
  Comparison comparison = compare(actual, expected, tolerance);
  if (comparison.mismatch && !compare(actual, expected).mismatch) {
    comparison.mismatch.reset();
    comparison.wrong_positions.clear();
  }
  return comparison;
}

LayerComparison::LayerComparison(const Graph& optimised, Sample sample, double tolerance)
    : graph_(copy_of(optimised)), sample_(std::move(sample)), tolerance_(tolerance) {
  size_t bytes = 0;
  outputs_ = evaluate(graph_, sample_.feeds, [&](const Node& node, const auto& run) {
    Tensors results = run();
    if (results.empty() || node.output()->fixed || node.as<Reshape>() != nullptr) return results;
    for (const Tensor& result : results) bytes += result.bytes().size();
    if (bytes <= kMostBytes) reference_[watched_.emplace_back(&node)] = results;
    return results;
  });
}

Graph LayerComparison::probe() {
  const std::vector<Port> own = graph_.outputs;
  for (const Node* node : watched_) {
    for (const Value result : node->outputs) graph_.outputs.push_back({"", result->type, result});
  }
  Graph probe = copy_of(graph_);
  graph_.outputs = own;
  for (size_t k = 0; k < probe.outputs.size(); ++k) probe.outputs[k].name = fmt::format("result{}", k);
  return probe;
}

std::optional<LayerComparison::Parting> LayerComparison::parting(const Node& node, const Tensors& results,
                                                                 const Tensors& right) const {
  for (size_t k = 0; k < results.size(); ++k) {
    const Comparison comparison =
        compare_leniently(meaningful_part(node, results, k), meaningful_part(node, right, k), tolerance_);
    if (comparison.mismatch) return Parting{&node, *comparison.mismatch};
  }
  return std::nullopt;
}

std::optional<LayerComparison::Parting> LayerComparison::first_parting(const Layers& layers) const {
  for (const Node* node : watched_) {
    if (auto found = parting(*node, layers.at(node), reference_.at(node))) return found;
  }
  return std::nullopt;
}

/// Gives each layer the back end's own inputs, so that it doesn't inherit a difference from those before it.
std::optional<LayerComparison::Parting> LayerComparison::first_wrong_layer(const Layers& layers) const {
  std::optional<Parting> wrong;
  evaluate(graph_, sample_.feeds, [&](const Node& node, const auto& run) {
    Tensors right = run();
    if (wrong || !layers.contains(&node)) return right;
    wrong = parting(node, layers.at(&node), right);
    return wrong ? right : layers.at(&node);
  });
  return wrong;
}

bool LayerComparison::agree(const Tensors& first, const Tensors& second) const {
  for (size_t k = 0; k < outputs_.size(); ++k) {
    if (!sample_.unknown.contains(k) && compare_leniently(first[k], second[k], tolerance_).mismatch) return false;
  }
  return true;
}

std::vector<const Node*> LayerComparison::ties_to_expected() const {
  std::vector<const Node*> choosers;
  std::unordered_set<Value> keys;
  for (const auto& node : graph_.nodes) {
    const Values own = keys_of(*node);
    if (!own.empty()) choosers.push_back(node.get());
    keys.insert(own.begin(), own.end());
  }

  // For each output that has had the expected dims, the positions that haven't had the expected value yet.
  std::vector<std::optional<Ints>> unmet(outputs_.size());
  const auto all_are_met_with = [&](const Tensors& outputs) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      const Comparison found =
          sample_.unknown.contains(k) ? Comparison{} : compare_leniently(outputs[k], sample_.expected[k], tolerance_);
      if (found.mismatch && found.wrong_positions.empty()) continue;
      Ints still;
      std::ranges::set_intersection(unmet[k].value_or(found.wrong_positions), found.wrong_positions,
                                    std::back_inserter(still));
      unmet[k] = std::move(still);
    }
    return std::ranges::all_of(unmet, [](const auto& positions) { return positions && positions->empty(); });
  };
  all_are_met_with(outputs_);

  std::mt19937 bits(1);
  int64_t tried = 0;
  for (int order = 0; !choosers.empty() && order < kMostOrders && (order < 4 || tried < kMostElementsTried); ++order) {
    // Whatever comes before the first key is as it was.
    bool has_changed = false;
    const auto nudge_if_key = [&](Value value, Tensor& tensor) {
      if (!keys.contains(value)) return;
      tensor = nudged(tensor, bits);
      tried += tensor.size();
      has_changed = true;
    };
    Tensors feeds = sample_.feeds;
    for (size_t k = 0; k < feeds.size(); ++k) nudge_if_key(graph_.inputs[k].value, feeds[k]);
    const Tensors outputs = evaluate(graph_, feeds, [&](const Node& node, const auto& run) {
      const bool is_known = !has_changed && reference_.contains(&node);
      Tensors results = is_known ? reference_.at(&node) : run();
      for (size_t k = 0; k < results.size(); ++k) {
        if (!is_known && node.as<Reshape>() == nullptr) tried += results[k].size();
        nudge_if_key(node.outputs[k], results[k]);
      }
      return results;
    });
    if (all_are_met_with(outputs)) return choosers;
  }
  return {};
}

Finding LayerComparison::judge(const Tensors& probed, const Tensors& actual) const {
  Layers layers;
  size_t next = outputs_.size();
  for (const Node* node : watched_) {
    layers[node] = sublist(probed, next, next + node->outputs.size());
    next += node->outputs.size();
  }
  if (const auto wrong = first_wrong_layer(layers)) {
    return {.explanation = fmt::format("The first layer at which the results part is {}, which {}.",
                                       layer_name(*wrong->node), wrong->how)};
  }
  if (!agree(probed, actual)) {
    return {.explanation =
                "No layer is wrong when each keeps its result, so the results part where a kernel joins layers."};
  }
  std::vector<const Node*> ties;
  if (!agree(actual, outputs_)) {
    const auto first = first_parting(layers);
    if (!first) return {};
    if (keys_of(*first->node).empty()) {
      return {.explanation = fmt::format("The first layer at which the results part is {}, which {}. It is right for "
                                         "the inputs that it got, and magnifies their rounding errors.",
                                         layer_name(*first->node), first->how)};
    }
    ties = {first->node};
  }
  if (!agree(outputs_, sample_.expected)) {
    const std::vector<const Node*> more = ties_to_expected();
    if (more.empty()) return {.explanation = "Every layer of the optimised graph agrees with the reference evaluator."};
    if (ties.empty()) ties = more;
  }
  if (ties.empty()) return {};
  std::vector<std::string> names;
  std::ranges::transform(ties, std::back_inserter(names), [](const Node* node) { return origin_of(*node); });
  return {true, fmt::format("a tie in {} sorts the other way, which is no error", fmt::join(names, " or "))};
}

}  // namespace netkiln
