// A forest as Maps without a branch. Every test becomes "is this integer above that one", a node's two children lie
// side by side in a table, and a leaf leads to itself. So all trees take the same steps, four at a time.

#include "graph/import/ops/forest.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "graph/build/tensor_ops.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

using Test = Forest::Test;

constexpr int kDeepestTree = 1000;
/// More steps in one formula would only make its kernel longer.
constexpr int kStepsPerMap = 12;
constexpr int64_t kLanes = 4;

/// Keys are integers that compare as the floats do. A sample's row of them starts with the lowest key, which is for
/// leaves to read. Then each feature has two: the first is the lowest for NaN, and the second the highest.
struct Keys {
  DType real;

  DType type() const { return real == DType::Float32 ? DType::Int32 : DType::Int64; }
  int64_t highest() const { return highest_of(type()).integer; }
  static int64_t column(int64_t feature, bool nan_is_high) { return 1 + 2 * feature + (nan_is_high ? 1 : 0); }

  /// The key of the largest float that is at most `value`, and whether that is `value` itself.
  std::pair<int64_t, bool> at_most(double value) const {
    const double near = narrow({.real = value}, real).real;
    const int64_t magnitude = real == DType::Float32 ? std::bit_cast<int32_t>(static_cast<float>(std::abs(near)))
                                                     : std::bit_cast<int64_t>(std::abs(near));
    return {(near < 0 ? -magnitude : magnitude) - (near > value ? 1 : 0), near == value};
  }

  Value of(Builder& b, Value samples, int64_t features) const {
    const Expr column = coordinate(1);
    const Expr x = load(samples, {coordinate(0), binary(Op::ShiftRight, max(column - 1, 0), 1)});
    const Expr magnitude = bit_cast(unary(Op::Abs, x), type());
    const Expr for_nan = select(equal(column & 1, 0), typed(highest(), type()), -highest());
    const Expr key = select(unary(Op::IsNan, x), for_nan, select(x < 0, -magnitude, magnitude));
    return b.map({samples->shape[0], 1 + 2 * features}, select(column < 1, -highest(), key));
  }
};

/// A test as ranges of keys that are true and false by turns. Each but the last ends with a bound.
struct Ranges {
  Ranges(const Forest::Node& node, const Keys& keys) {
    Reals values = node.values;
    std::erase_if(values, [](double value) { return std::isnan(value); });
    std::ranges::sort(values);
    const bool is_set = node.test >= Test::Equal;
    first_is_true = is_set ? node.test == Test::NotEqual : node.test <= Test::Below && !values.empty();
    for (const double value : values) {
      const auto [key, is_exact] = keys.at_most(value);
      const bool is_strict = node.test == Test::Below || node.test == Test::AtLeast;
      if (!is_set) bounds.push_back(is_strict && is_exact ? key - 1 : key);
      if (is_set && is_exact && (bounds.empty() || bounds.back() < key)) bounds.insert(bounds.end(), {key - 1, key});
    }
    const bool nan_is_true = node.missing_is_true || node.test == Test::NotEqual;
    nan_is_high = nan_is_true != first_is_true;
    if (nan_is_high && is_true(bounds.size()) != nan_is_true) bounds.push_back(keys.highest() - 1);
    if (bounds.empty()) bounds.push_back(keys.highest());
  }

  bool is_true(size_t range) const { return first_is_true == (range % 2 == 0); }

  Ints bounds;
  bool first_is_true, nan_is_high;
};

/// A step from one place goes to `next`, or to the place after it if the key in `column` is above `bound`. A leaf has
/// no `next` but its own place, and its bound is its row of weights.
struct Step {
  int64_t column = 0, bound = 0;
  std::optional<int64_t> next;
};

/// The steps of all trees, and their leaves.
class Table {
 public:
  Table(const Forest& forest, const Keys& keys) : forest_(forest), keys_(keys), known_(forest.nodes.size()) {}

  /// What lies below a node.
  struct Subtree {
    Step step;
    int depth = 0;
    std::optional<int64_t> target;  ///< The only one that its leaves have, or kMany.
  };
  static constexpr int64_t kMany = -1;

  /// Returns its place.
  int64_t add_root(const Subtree& root) {
    steps.push_back(root.step);
    return std::ssize(steps) - 1;
  }

  Subtree subtree(size_t number, int level = 0) {
    require(level <= kDeepestTree, "a tree has a cycle, or is more than {} nodes deep", kDeepestTree);
    if (known_[number]) return known_[number].value();
    const Forest::Node& node = forest_.nodes[number];
    if (node.test == Test::Leaf) return known_[number].emplace(leaf(node));
    require(node.feature >= 0 && node.feature < INT32_MAX / 2, "a node reads the feature {}", node.feature);
    features = std::max(features, node.feature + 1);
    const Ranges ranges(node, keys_);
    const std::array outcomes{subtree(node.if_false, level + 1), subtree(node.if_true, level + 1)};
    return known_[number].emplace(
        search(ranges, Keys::column(node.feature, ranges.nan_is_high), outcomes, 0, ranges.bounds.size()));
  }

  std::vector<Step> steps;
  std::vector<const Forest::Node*> leaves{nullptr};  ///< The first has no weights.
  int64_t features = 0;

 private:
  static std::optional<int64_t> merged(std::optional<int64_t> a, std::optional<int64_t> b) {
    return !a ? b : !b || a == b ? a : kMany;
  }

  Subtree leaf(const Forest::Node& node) {
    Subtree found{{.bound = std::ssize(leaves)}};
    leaves.push_back(&node);
    for (const auto& [target, weight] : node.weights) {
      require(target >= 0 && target < forest_.targets, "a leaf has the target {}, but there are {}", target,
              forest_.targets);
      found.target = merged(found.target, target);
    }
    return found;
  }

  /// A binary search among the ranges `first` to `last`.
  Subtree search(const Ranges& ranges, int64_t column, const std::array<Subtree, 2>& outcomes, size_t first,
                 size_t last) {
    if (first == last) return outcomes[ranges.is_true(first) ? 1 : 0];
    const size_t middle = (first + last) / 2;
    const Subtree low = search(ranges, column, outcomes, first, middle);
    const Subtree high = search(ranges, column, outcomes, middle + 1, last);
    steps.insert(steps.end(), {low.step, high.step});
    return {{column, ranges.bounds[middle], std::ssize(steps) - 2},
            1 + std::max(low.depth, high.depth),
            merged(low.target, high.target)};
  }

  const Forest& forest_;
  const Keys& keys_;
  std::vector<std::optional<Subtree>> known_;
};

/// The trees in groups of equal size. Boosted trees have one target each, and are grouped by it. Otherwise there is one
/// group, and a leaf has a weight for every target.
Tensor grouped_roots(const Forest& forest, Table& table, int& depth) {
  std::map<int64_t, Ints> by_target;
  Ints all;
  for (const size_t root : forest.roots) {
    const Table::Subtree tree = table.subtree(root);
    depth = std::max(depth, tree.depth);
    by_target[tree.target.value_or(0)].push_back(all.emplace_back(table.add_root(tree)));
  }
  int64_t size = 1;
  for (const auto& [target, roots] : by_target) size = std::max<int64_t>(size, std::ssize(roots));
  const bool is_grouped = !by_target.contains(Table::kMany) && size * forest.targets <= 2 * std::ssize(all);
  if (!is_grouped) by_target = {{0, all}};
  const int64_t quads = (std::max<int64_t>(is_grouped ? size : std::ssize(all), 1) + kLanes - 1) / kLanes;

  const Tensor roots(DType::Int32, {is_grouped ? forest.targets : 1, quads, kLanes});
  std::ranges::fill(roots.data<int32_t>(), table.add_root({}));
  for (const auto& [target, group] : by_target)
    std::ranges::copy(group, roots.data<int32_t>().begin() + target * quads * kLanes);
  return roots;
}

Tensor leaf_weights(const Forest& forest, const Table& table, DType type, int64_t width) {
  Tensor weights(type, {std::ssize(table.leaves), width});
  for (int64_t k = 0; k < weights.size(); ++k) weights.set(k, identity_of(forest.combine, type));
  for (int64_t row = 1; row < std::ssize(table.leaves); ++row) {
    for (const auto& [target, weight] : table.leaves[row]->weights) {
      const int64_t at = row * width + target % width;
      weights.set(at, apply(forest.combine, type, type, std::array{weights.get(at), narrow({.real = weight}, type)}));
    }
  }
  return weights;
}

}  // namespace

Value evaluate_forest(Builder& b, const Forest& forest, Value samples) {
  const Keys keys{samples->type};
  Table table(forest, keys);
  int depth = 0;
  const Value roots = b.constant(grouped_roots(forest, table, depth));
  b.guard(is_at_most(table.features, samples->shape[1]),
          fmt::format("the trees read {} features, but the input has {}", table.features, samples->shape[1]));

  const auto column_of = [&](DType type, const auto& field) {
    Ints values;
    for (const Step& step : table.steps) values.push_back(field(step, std::ssize(values)));
    return b.constant(Tensor::of_integers(type, {std::ssize(values)}, values));
  };
  const Value columns = column_of(DType::Int32, [](const Step& step, int64_t) { return step.column; });
  const Value bounds = column_of(keys.type(), [](const Step& step, int64_t) { return step.bound; });
  const Value nexts =
      column_of(DType::Int32, [](const Step& step, int64_t place) { return step.next.value_or(place); });

  // All samples pass through four trees before the next four, which keeps those in the cache.
  const Dim& count = samples->shape[0];
  const Shape walks{roots->shape[0], roots->shape[1], count, kLanes};
  const Value rows = depth > 0 ? keys.of(b, samples, table.features) : nullptr;
  Expr place = load(roots, {coordinate(0), coordinate(1), coordinate(3)});
  for (int step = 0; step < depth; ++step) {
    if (step > 0 && step % kStepsPerMap == 0) place = element_of(b.map(walks, place));
    const Expr is_above = load(rows, {coordinate(2), load(columns, {place})}) > load(bounds, {place});
    place = load(nexts, {place}) + cast(is_above, DType::Int32);
  }
  const Value leaves = b.map(walks, cast(load(bounds, {place}), DType::Int32));

  const int64_t width = forest.targets / roots->shape[0].value();
  const Value weights = b.constant(leaf_weights(forest, table, samples->type, width));
  // One running sum keeps equal votes exactly equal, so a tie goes to the first class as it does in training.
  const Expr leaf = load(leaves, {coordinate(0), counter(0) / kLanes, coordinate(1), counter(0) % kLanes});
  Expr total = fold(forest.combine, 0, walks[1] * kLanes, load(weights, {leaf, coordinate(2)}));
  if (forest.combine != Op::Add)
    total = select(equal(total, constant(total->type, identity_of(forest.combine, total->type))), 0, total);
  return b.reshape(move_axis(b, b.map({walks[0], count, width}, total), 0, 1), {count, forest.targets});
}

}  // namespace netkiln::importer
