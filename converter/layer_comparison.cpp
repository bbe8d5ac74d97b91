#include "converter/layer_comparison.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "converter/taken_branches.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/eval/compare.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

/// Once so many bytes of results have been kept, later layers go unwatched, but for choosers and their keys.
constexpr size_t kMostBytes = size_t{256} << 20;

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

LayerComparison::LayerComparison(const Graph& optimised, Sample sample, double tolerance)
    : graph_(with_taken_branches(optimised, sample.feeds)), sample_(std::move(sample)), tolerance_(tolerance) {
  std::unordered_set<Value> choices;
  for (const auto& node : graph_.nodes) {
    for (const Value key : keys_of(*node)) choices.insert(key);
    if (!choosers_in(*node).empty()) choices.insert(node->outputs.begin(), node->outputs.end());
  }
  const auto is_choice = [&](Value value) { return choices.contains(value); };
  size_t bytes = 0;
  outputs_ = evaluate(graph_, sample_.feeds, [&](const Node& node, const Evaluation& evaluation) {
    Tensors results = evaluation.run();
    if (results.empty() || node.output()->fixed || node.as<Reshape>() != nullptr) return results;
    for (const Tensor& result : results) bytes += result.bytes().size();
    if (bytes <= kMostBytes || std::ranges::any_of(node.outputs, is_choice))
      reference_[watched_.emplace_back(&node)] = results;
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

LayerComparison::Replay LayerComparison::with_choices_of(const Layers& layers) const {
  Replay replay;
  replay.outputs = evaluate(graph_, sample_.feeds, [&](const Node& node, const Evaluation& evaluation) {
    Tensors right = evaluation.run();
    if (replay.parting || !layers.contains(&node)) return right;
    const auto found = parting(node, layers.at(&node), right);
    if (!found) return right;
    // Its keys have been compared already, unless they are a Loop's own.
    const Choosers ties =
        keys_of(node).empty() ? ties_inside(node, evaluation, layers.at(&node), tolerance_) : Choosers{&node};
    if (ties.empty()) replay.parting = found;
    std::ranges::copy(ties, std::back_inserter(replay.ties));
    return ties.empty() ? right : layers.at(&node);
  });
  return replay;
}

/// Gives each layer the back end's own inputs, so that it doesn't inherit a difference from those before it.
std::optional<LayerComparison::Parting> LayerComparison::first_wrong_layer(const Layers& layers) const {
  std::optional<Parting> wrong;
  evaluate(graph_, sample_.feeds, [&](const Node& node, const Evaluation& evaluation) {
    Tensors right = evaluation.run();
    if (wrong || !layers.contains(&node)) return right;
    wrong = parting(node, layers.at(&node), right);
    if (wrong && node.as<Loop>() != nullptr && !ties_inside(node, evaluation, layers.at(&node), tolerance_).empty())
      wrong.reset();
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
  Choosers ties;
  if (!agree(actual, outputs_)) {
    const Replay replay = with_choices_of(layers);
    if (!agree(actual, replay.outputs)) {
      if (!replay.parting) return {.explanation = "The results part after the layers that there was room to compare."};
      return {.explanation = fmt::format("The first layer at which the results part is {}, which {}. It is right for "
                                         "the inputs that it got, and magnifies their rounding errors.",
                                         layer_name(*replay.parting->node), replay.parting->how)};
    }
    ties = replay.ties;
  }
  if (!agree(outputs_, sample_.expected)) {
    const Choosers more = ties_to_expected(graph_, sample_, reference_, tolerance_);
    if (more.empty()) return {.explanation = "Every layer of the optimised graph agrees with the reference evaluator."};
    if (ties.empty()) ties = more;
  }
  if (ties.empty()) return {};
  std::vector<std::string> names;
  std::ranges::transform(ties, std::back_inserter(names), [](const Node* node) { return origin_of(*node); });
  return {true, fmt::format("a tie in {} sorts the other way, which is no error", fmt::join(names, " or "))};
}

}  // namespace netkiln
