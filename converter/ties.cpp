#include "converter/ties.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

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

/// Runs something again and again with nudged keys, until each element has had the wanted value in some run. Only
/// the choosers' comparisons see the nudges, so nothing changes unless a choice does.
class TieSearch {
 public:
  TieSearch(Choosers choosers, const Tensors& wanted, std::set<size_t> unknown, double tolerance)
      : choosers_(std::move(choosers)),
        wanted_(wanted),
        unknown_(std::move(unknown)),
        tolerance_(tolerance),
        unmet_(wanted.size()) {
    for (const Node* chooser : choosers_) {
      views_.try_emplace(chooser, View{keys_of(*chooser), IsolatedChooser(*chooser)});
      for (const Node* detour : detours_of(*chooser)) served_[detour].push_back(chooser);
    }
  }

  /// The choosers, if the search succeeds. `run` must get its results from results_of().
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

  /// Whether a node's results, or those of a later chooser, can depend on the nudges.
  bool concerns(const Node& node) const { return served_.contains(&node) || !choosers_in(node).empty(); }

  Tensors results_of(const Node& node, const Evaluation& evaluation) {
    if (const auto served = served_.find(&node); served != served_.end()) {
      for (const Node* chooser : served->second) {
        View& view = views_.at(chooser);
        view.derived[node.output()] =
            evaluation.run_as(node, [&](Value input) { return seen(view, input, evaluation); })[0];
      }
    }
    const auto view = views_.find(&node);
    Tensors results = view != views_.end()
                          ? choose(view->second, evaluation)
                          : evaluation.run(std::bind_front(&TieSearch::results_of, this), [&] { spend(kWorkOfANode); });
    spend(kWorkOfANode);
    if (node.as<Reshape>() != nullptr) return results;
    // A primitive reads all of its operands. A Map has none, and may read only a row of a large table.
    for (const Value operand : node.operands) spend(evaluation.input(operand).size());
    for (const Tensor& result : results) spend(result.size());
    return results;
  }

 private:
  /// How one chooser sees the run.
  struct View {
    Values keys;
    IsolatedChooser chooser;
    std::unordered_map<Value, Tensor> derived;  ///< What its detours have made of its nudged keys.
  };

  void spend(int64_t work) {
    work_ += work;
    require(work_ < work_limit_, "the run takes too long");
  }

  Tensor seen(const View& view, Value input, const Evaluation& evaluation) {
    const Tensor& tensor = evaluation.input(input);
    spend(tensor.size());
    if (order_ > 0 && std::ranges::count(view.keys, input) > 0) return nudged(tensor, order_);
    return view.derived.contains(input) ? view.derived.at(input) : tensor;
  }

  Tensors choose(const View& view, const Evaluation& evaluation) {
    return evaluation.run_as(view.chooser.node(), [&](Value input) {
      const Value original = view.chooser.original_of(input);
      return original != nullptr ? seen(view, original, evaluation) : evaluation.input(input);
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
  std::unordered_map<const Node*, View> views_;
  int order_ = 0;  ///< The first run has no nudges.
  int64_t work_ = 0, work_limit_ = INT64_MAX;
};

}  // namespace

Choosers ties_inside(const Node& loop, const Evaluation& evaluation, const Tensors& wanted, double tolerance) {
  TieSearch search(choosers_in(loop), wanted, {}, tolerance);
  return search.through([&] { return search.results_of(loop, evaluation); });
}

Choosers ties_to_expected(const Graph& graph, const Sample& sample, const Layers& known, double tolerance) {
  TieSearch search(choosers_in(graph), sample.expected, sample.unknown, tolerance);
  return search.through([&] {
    // Whatever comes before the first key is read is as it was.
    bool has_begun = false;
    return evaluate(graph, sample.feeds, [&](const Node& node, const Evaluation& evaluation) {
      has_begun = has_begun || search.concerns(node);
      return !has_begun && known.contains(&node) ? known.at(&node) : search.results_of(node, evaluation);
    });
  });
}

}  // namespace netkiln
