#include "converter/ties.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>
#include <unordered_set>

#include "graph/build/rewriter.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/eval/compare.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

/// Numbers are tied if they are within this fraction of each other, as sums in another order can make them.
constexpr double kTieWidth = 1e-5;
/// Other orders of the tied numbers are tried until one of these runs out.
constexpr int kMostOrders = 2000;
constexpr int64_t kMostWork = 20'000'000;
/// Work is counted in elements, and even the smallest node costs so many.
constexpr int64_t kWorkOfANode = 64;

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

/// Equal keys get the same nudges in one order, whichever node or trip reads them.
Tensor nudged(const Tensor& keys, int order) {
  std::mt19937 bits(static_cast<uint32_t>(keys.hash() + order));
  const double typical = typical_magnitude(keys);
  Tensor moved(keys.type(), keys.dims());
  for (int64_t k = 0; k < keys.size(); ++k) {
    const double key = keys.real(k);
    const double width = std::isfinite(key) ? kTieWidth * std::max(std::abs(key), typical) : 0;
    moved.set(k, narrow({.real = key + width * (std::ldexp(static_cast<double>(bits()), -32) - 0.5)}, keys.type()));
  }
  return moved;
}

void add_choosers(const Graph& graph, Choosers& found) {
  for (const auto& node : graph.nodes) std::ranges::copy(choosers_in(*node), std::back_inserter(found));
}

/// The nodes by which a chooser reads its keys once more, such as the Reduce that finds the best for ArgMax.
std::unordered_set<const Node*> detours_of(const Node& chooser) {
  const Values keys = keys_of(chooser);
  const size_t first_key = std::ranges::min(keys, {}, &ValueInfo::id)->id;
  std::map<size_t, Value> earlier;  // In the order in which they are computed.
  for (Values open = chooser.inputs; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    if (value->id > first_key && value->producer != nullptr && earlier.emplace(value->id, value).second) {
      std::ranges::copy(value->producer->inputs, std::back_inserter(open));
    }
  }
  std::unordered_set<const Node*> detours;
  const auto is_from_key = [&](Value value) {
    return std::ranges::count(keys, value) > 0 || detours.contains(value->producer);
  };
  for (const auto& [id, value] : earlier) {
    if (std::ranges::any_of(value->producer->inputs, is_from_key)) detours.insert(value->producer);
  }
  return detours;
}

/// Runs something again and again with nudged keys, until each element has had the wanted value in some run. Only
/// choosers see the nudges, so nothing changes unless a choice does.
class TieSearch {
 public:
  TieSearch(Choosers choosers, const Tensors& wanted, std::set<size_t> unknown, double tolerance)
      : choosers_(std::move(choosers)),
        wanted_(wanted),
        unknown_(std::move(unknown)),
        tolerance_(tolerance),
        unmet_(wanted.size()) {
    for (const Node* chooser : choosers_) {
      derived_[chooser] = {};
      for (const Node* detour : detours_of(*chooser)) served_[detour].push_back(chooser);
    }
  }

  /// The choosers, if the search succeeds. `run` must go through interceptor().
  Choosers through(const std::function<Tensors()>& run) {
    if (choosers_.empty()) return {};
    all_are_met_with(run());
    const int64_t work_of_a_run = 4 * work_ + kMostWork / 16;
    for (order_ = 1; order_ <= kMostOrders && (order_ <= 4 || work_ < kMostWork); ++order_) {
      work_limit_ = work_ + work_of_a_run;
      try {
        if (all_are_met_with(run())) return choosers_;
      } catch (const Error&) {
        continue;  // With these choices a run is rejected, or a Loop doesn't end.
      }
    }
    return {};
  }

  Interceptor interceptor() { return std::bind_front(&TieSearch::results_of, this); }

  /// Whether a node's results, or those of a later chooser, need the interceptor.
  bool concerns(const Node& node) const { return served_.contains(&node) || !choosers_in(node).empty(); }

 private:
  Tensors results_of(const Node& node, const Evaluation& evaluation) {
    if (const auto served = served_.find(&node); served != served_.end()) {
      for (const Node* chooser : served->second) {
        const Tensors seen = as_seen_by(*chooser, evaluation);
        for (size_t k = 0; k < seen.size(); ++k) derived_[chooser][node.outputs[k]] = seen[k];
      }
    }
    Tensors results = derived_.contains(&node) ? as_seen_by(node, evaluation) : evaluation.run(interceptor());
    work_ += kWorkOfANode;
    for (const Tensor& result : results) work_ += node.as<Reshape>() == nullptr ? result.size() : 0;
    require(work_ < work_limit_, "the run takes too long");
    return results;
  }

  Tensors as_seen_by(const Node& chooser, const Evaluation& evaluation) {
    const Values keys = keys_of(chooser);
    const auto& derived = derived_.at(&chooser);
    return evaluation.run_on([&](Value input, const Tensor& tensor) {
      work_ += tensor.size();
      if (order_ > 0 && std::ranges::count(keys, input) > 0) return nudged(tensor, order_);
      return derived.contains(input) ? derived.at(input) : tensor;
    });
  }

  bool all_are_met_with(const Tensors& results) {
    for (size_t k = 0; k < results.size(); ++k) {
      const Comparison found =
          unknown_.contains(k) ? Comparison{} : compare_leniently(results[k], wanted_[k], tolerance_);
      if (found.mismatch && found.wrong_positions.empty()) continue;
      Ints still;
      std::ranges::set_intersection(unmet_[k].value_or(found.wrong_positions), found.wrong_positions,
                                    std::back_inserter(still));
      unmet_[k] = std::move(still);
    }
    return std::ranges::all_of(unmet_, [](const auto& positions) { return positions && positions->empty(); });
  }

  Choosers choosers_;
  const Tensors& wanted_;
  std::set<size_t> unknown_;
  double tolerance_;
  /// For each result that has had the wanted dims, the positions that haven't had the wanted value yet.
  std::vector<std::optional<Ints>> unmet_;
  std::unordered_map<const Node*, Choosers> served_;  ///< The choosers of each detour.
  /// For each chooser, what its detours have made of its nudged keys.
  std::unordered_map<const Node*, std::unordered_map<Value, Tensor>> derived_;
  int order_ = 0;  ///< The first run has no nudges.
  int64_t work_ = 0, work_limit_ = INT64_MAX;
};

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

Choosers choosers_in(const Node& node) {
  if (!keys_of(node).empty()) return {&node};
  Choosers found;
  for (const Graph* subgraph : subgraphs_of(node)) add_choosers(*subgraph, found);
  return found;
}

Choosers ties_inside(const Node& loop, const Evaluation& evaluation, const Tensors& wanted, double tolerance) {
  TieSearch search(choosers_in(loop), wanted, {}, tolerance);
  return search.through([&] { return evaluation.run(search.interceptor()); });
}

Choosers ties_to_expected(const Graph& graph, const Sample& sample, const Layers& known, double tolerance) {
  Choosers choosers;
  add_choosers(graph, choosers);
  TieSearch search(std::move(choosers), sample.expected, sample.unknown, tolerance);
  const Interceptor nudging = search.interceptor();
  return search.through([&] {
    // Whatever comes before the first key is read is as it was.
    bool has_begun = false;
    return evaluate(graph, sample.feeds, [&](const Node& node, const Evaluation& evaluation) {
      has_begun = has_begun || search.concerns(node);
      return !has_begun && known.contains(&node) ? known.at(&node) : nudging(node, evaluation);
    });
  });
}

}  // namespace netkiln
