#include "converter/ties.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_set>

#include "graph/build/rewriter.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/eval/compare.hpp"
#include "graph/eval/evaluate.hpp"

namespace netkiln {
namespace {

/// Numbers are tied if they are within this fraction of each other, as sums in another order can make them.
constexpr double kTieWidth = 1e-5;
/// Other orders of the tied numbers are tried until one of these runs out.
constexpr int kMostOrders = 2000;
constexpr int64_t kMostElementsTried = 20'000'000;

/// A sum near zero has the rounding error of its terms, for which the median key stands. Masked scores, such as -1e9,
/// may be most of the keys, so it counts for 1 at most.
double typical_magnitude(const Tensor& keys) {
  std::vector<double> magnitudes(keys.size());
  for (int64_t k = 0; k < keys.size(); ++k) magnitudes[k] = std::fmin(std::abs(keys.real(k)), 1);
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + keys.size() / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

Tensor nudged(const Tensor& keys, std::mt19937& bits) {
  const double typical = typical_magnitude(keys);
  Tensor moved(keys.type(), keys.dims());
  for (int64_t k = 0; k < keys.size(); ++k) {
    const double key = keys.real(k);
    const double width = std::isfinite(key) ? kTieWidth * std::max(std::abs(key), typical) : 0;
    moved.set(k, narrow({.real = key + width * (std::ldexp(static_cast<double>(bits()), -32) - 0.5)}, keys.type()));
  }
  return moved;
}

}  // namespace

Values keys_of(const Node& node) {
  Values keys;
  if (node.as<TopK>() != nullptr) keys = {node.operands[0]};
  if (node.as<Suppress>() != nullptr) keys = {node.operands[1]};
  // ArgMax and its kin, such as MaxPool's indices, look for an element that equals the best.
  const auto is_best = [](Value value) {
    return produced_by<Reduce>(underlying(value)) != nullptr || produced_by<Pool>(underlying(value)) != nullptr;
  };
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

std::vector<const Node*> ties_to_expected(const Graph& graph, const Sample& sample, const Tensors& outputs,
                                          const Layers& known, double tolerance) {
  std::vector<const Node*> choosers;
  std::unordered_set<Value> keys;
  for (const auto& node : graph.nodes) {
    const Values own = keys_of(*node);
    if (!own.empty()) choosers.push_back(node.get());
    keys.insert(own.begin(), own.end());
  }

  // For each output that has had the expected dims, the positions that haven't had the expected value yet.
  std::vector<std::optional<Ints>> unmet(outputs.size());
  const auto all_are_met_with = [&](const Tensors& results) {
    for (size_t k = 0; k < results.size(); ++k) {
      const Comparison found =
          sample.unknown.contains(k) ? Comparison{} : compare_leniently(results[k], sample.expected[k], tolerance);
      if (found.mismatch && found.wrong_positions.empty()) continue;
      Ints still;
      std::ranges::set_intersection(unmet[k].value_or(found.wrong_positions), found.wrong_positions,
                                    std::back_inserter(still));
      unmet[k] = std::move(still);
    }
    return std::ranges::all_of(unmet, [](const auto& positions) { return positions && positions->empty(); });
  };
  all_are_met_with(outputs);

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
    Tensors feeds = sample.feeds;
    for (size_t k = 0; k < feeds.size(); ++k) nudge_if_key(graph.inputs[k].value, feeds[k]);
    const Tensors reordered = evaluate(graph, feeds, [&](const Node& node, const Evaluation& evaluation) {
      const bool is_known = !has_changed && known.contains(&node);
      Tensors results = is_known ? known.at(&node) : evaluation.run();
      for (size_t k = 0; k < results.size(); ++k) {
        if (!is_known && node.as<Reshape>() == nullptr) tried += results[k].size();
        nudge_if_key(node.outputs[k], results[k]);
      }
      return results;
    });
    if (all_are_met_with(reordered)) return choosers;
  }
  return {};
}

}  // namespace netkiln
