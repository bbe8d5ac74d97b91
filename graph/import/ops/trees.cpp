// The three operators that list decision trees.

#include <algorithm>
#include <map>

#include "graph/import/ops/classical.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/forest.hpp"

namespace netkiln::importer {
namespace {

using Test = Forest::Test;

template <class List>
List of_length(List list, size_t length, std::string_view name) {
  require(list.size() == length, "the attribute '{}' must have {} values, not {}", name, length, list.size());
  return list;
}

Ints integers_of(const Context& c, const std::string& name, size_t length) {
  return of_length(c.get<Ints>(name, {}), length, name);
}

Ints missing_tracks(const Context& c, size_t length) {
  return c.integers("nodes_missing_value_tracks_true", length, 0);
}

/// The trees of the two older operators, where a node goes by its tree's number and its own. `leaf` is what the
/// attributes of the weights start with.
Forest numbered_forest(const Context& c, const std::string& leaf, int64_t targets) {
  static const Names kTests{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                            "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};
  const auto& tests = c.get<Names>("nodes_modes");
  const size_t count = tests.size();
  const Ints trees = integers_of(c, "nodes_treeids", count);
  const Ints numbers = integers_of(c, "nodes_nodeids", count);
  Forest forest{.nodes = std::vector<Forest::Node>(count), .targets = targets};

  std::map<int64_t, std::unordered_map<int64_t, size_t>> positions;
  for (size_t k = 0; k < count; ++k) {
    if (positions[trees[k]].empty()) forest.roots.push_back(k);
    require(positions[trees[k]].emplace(numbers[k], k).second, "tree {} has two nodes {}", trees[k], numbers[k]);
  }
  const auto position = [&](int64_t tree, int64_t number) {
    require(positions[tree].contains(number), "tree {} has no node {}", tree, number);
    return positions[tree].at(number);
  };

  const Ints features = integers_of(c, "nodes_featureids", count);
  const Reals values = of_length(reals_of(c, "nodes_values"), count, "nodes_values");
  const Ints if_true = integers_of(c, "nodes_truenodeids", count);
  const Ints if_false = integers_of(c, "nodes_falsenodeids", count);
  const Ints missing = missing_tracks(c, count);
  for (size_t k = 0; k < count; ++k) {
    const auto test = std::ranges::find(kTests, tests[k]);
    require(test != kTests.end() && !test->empty(), "a node cannot have the mode '{}'", tests[k]);
    if (*test == "LEAF") continue;
    forest.nodes[k] = {static_cast<Test>(test - kTests.begin()),
                       missing[k] != 0,
                       features[k],
                       {values[k]},
                       position(trees[k], if_true[k]),
                       position(trees[k], if_false[k])};
  }

  const Reals weights = reals_of(c, leaf + "_weights");
  const Ints leaf_trees = integers_of(c, leaf + "_treeids", weights.size());
  const Ints leaves = integers_of(c, leaf + "_nodeids", weights.size());
  const Ints leaf_targets = integers_of(c, leaf + "_ids", weights.size());
  for (size_t k = 0; k < weights.size(); ++k)
    forest.nodes[position(leaf_trees[k], leaves[k])].weights.emplace_back(leaf_targets[k], weights[k]);
  return forest;
}

/// TreeEnsemble's trees, whose leaves follow their other nodes here.
Forest listed_forest(const Context& c) {
  const Reals tests = reals_of(c, "nodes_modes");
  const Reals weights = reals_of(c, "leaf_weights");
  const size_t count = tests.size();
  Forest forest{.nodes = std::vector<Forest::Node>(count), .targets = c.positive("n_targets")};
  const Ints targets = integers_of(c, "leaf_targetids", weights.size());
  for (size_t k = 0; k < weights.size(); ++k) forest.nodes.push_back({.weights = {{targets[k], weights[k]}}});

  const auto position = [&](int64_t number, bool is_leaf) {
    require(number >= 0 && std::cmp_less(number, is_leaf ? weights.size() : count), "it has no {} {}",
            is_leaf ? "leaf" : "node", number);
    return static_cast<size_t>(number) + (is_leaf ? count : 0);
  };
  const auto children = [&](const std::string& side) {
    const Ints numbers = integers_of(c, "nodes_" + side + "nodeids", count);
    const Ints are_leaves = integers_of(c, "nodes_" + side + "leafs", count);
    std::vector<size_t> found(count);
    for (size_t k = 0; k < count; ++k) found[k] = position(numbers[k], are_leaves[k] != 0);
    return found;
  };
  const auto if_true = children("true");
  const auto if_false = children("false");
  const Ints features = integers_of(c, "nodes_featureids", count);
  const Reals splits = of_length(reals_of(c, "nodes_splits"), count, "nodes_splits");
  const Ints missing = missing_tracks(c, count);
  const Reals members = reals_of(c, "membership_values");
  auto next_member = members.begin();
  for (size_t k = 0; k < count; ++k) {
    require(tests[k] >= 0 && tests[k] < static_cast<int>(Test::Leaf), "a node cannot have the mode {}", tests[k]);
    Forest::Node& node = forest.nodes[k] = {static_cast<Test>(static_cast<int>(tests[k])),
                                            missing[k] != 0,
                                            features[k],
                                            {splits[k]},
                                            if_true[k],
                                            if_false[k]};
    if (node.test != Test::Member) continue;
    require(next_member != members.end(), "the attribute 'membership_values' has too few sets");
    const auto end = std::find_if(next_member, members.end(), [](double value) { return std::isnan(value); });
    node.values.assign(next_member, end);
    next_member = end == members.end() ? end : end + 1;
  }
  for (const int64_t root : c.get<Ints>("tree_roots")) forest.roots.push_back(position(root, false));
  return forest;
}

Value aggregated(const Context& c, Forest forest, const std::string& function) {
  forest.combine = function == "MIN" ? Op::Min : function == "MAX" ? Op::Max : Op::Add;
  const Value scores = evaluate_forest(c.b, forest, samples_of(c));
  return function == "AVERAGE" ? c.b.map(scores->shape, element_of(scores) / std::max<size_t>(forest.roots.size(), 1))
                               : scores;
}

Value plus_base(const Context& c, Value scores, const Reals& base) {
  if (base.empty()) return scores;
  const Value list = c.b.constant(Tensor::of_reals(scores->type, {std::ssize(base)}, base));
  return c.b.map(scores->shape,
                 element_of(scores) + along_axis(c.b, list, 1, scores->shape[1], "the attribute 'base_values'"));
}

Value tree_ensemble(Context& c) {
  const auto word = [&](std::string_view name, const Names& words) {
    require(c.integer(name) >= 0 && c.integer(name) < std::ssize(words), "the attribute '{}' cannot be {}", name,
            c.integer(name));
    return words[c.integer(name)];
  };
  const Value scores = aggregated(c, listed_forest(c), word("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}));
  return transformed_scores(c.b, scores,
                            word("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Value regressor(Context& c) {
  const Forest forest = numbered_forest(c, "target", c.has("n_targets") ? c.positive("n_targets") : 1);
  const Value scores = aggregated(c, forest, c.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  return cast(c.b, transformed_scores(c.b, plus_base(c, scores, reals_of(c, "base_values")), post_transform(c)),
              DType::Float32);
}

/// With two classes, exporters give weights for only one, and mean the second's. That is a probability if no weight is
/// negative and nothing transforms it, and otherwise a margin.
Items classifier(Context& c) {
  const Classes classes(c, "classlabels_int64s");
  Forest forest = numbered_forest(c, "class", classes.count());
  const Ints weighted = c.get<Ints>("class_ids", {});
  const std::string transform = post_transform(c);
  Reals base = reals_of(c, "base_values");
  const bool has_one_score =
      classes.count() == 2 && std::ranges::adjacent_find(weighted, std::not_equal_to{}) == weighted.end();
  if (has_one_score) {
    forest.targets = 1;
    for (Forest::Node& node : forest.nodes) {
      for (auto& weight : node.weights) weight.first = 0;
    }
    if (!base.empty()) base = {base.back()};
  }
  Value scores = plus_base(c, aggregated(c, forest, "SUM"), base);
  const bool is_probability =
      (transform == "NONE" || transform == "PROBIT") &&
      std::ranges::none_of(reals_of(c, "class_weights"), [](double weight) { return weight < 0; });
  if (has_one_score) scores = with_complement(c.b, scores, is_probability ? 1 : 0);
  return {classes.best(c, scores), {cast(c.b, transformed_scores(c.b, scores, transform), DType::Float32)}};
}

}  // namespace

void add_trees(OperatorTable& table) {
  table.add(classical("TreeEnsemble"), tree_ensemble);
  table.add(classical("TreeEnsembleRegressor"), regressor);
  table.add(classical("TreeEnsembleClassifier"), classifier);
}

}  // namespace netkiln::importer
