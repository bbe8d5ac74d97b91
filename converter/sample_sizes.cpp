#include "converter/sample_sizes.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

constexpr int64_t kLargest = 1 << 16;

/// The failing guards, then the wishes that aren't met.
using Faults = std::pair<int64_t, int64_t>;

/// Changes one symbol at a time while that removes faults.
class Search {
 public:
  Search(const Graph& graph, int64_t preferred) {
    for (const Port& input : graph.inputs) {
      for (size_t axis = 0; axis < input.value->rank(); ++axis) {
        const Dim& size = input.value->shape[axis];
        // Unequal sizes show up a mix-up of axes.
        const int64_t wanted = axis == 0 && input.value->rank() > 1 ? 2 : preferred + 2 * (std::ssize(symbols_) % 4);
        if (!size.is_constant() && preferred_.emplace(size, wanted).second) symbols_.push_back(size);
      }
    }
    for (int64_t size = 1; size <= 64; ++size) candidates_.insert(size);
    for (int64_t size = 64; size < kLargest; size *= 2) candidates_.insert({size, size * 3 / 2});
    collect(graph, guards_);
  }

  SymbolSizes run() const {
    SymbolSizes best = improve(preferred_);
    // A guard on two symbols may need both to move at once.
    for (const int64_t size : {1, 32, 256, 1024}) {
      if (faults(best) == Faults{}) break;
      SymbolSizes start = preferred_;
      for (const Dim& symbol : symbols_) start[symbol] = size;
      start = improve(start);
      if (faults(start) < faults(best)) best = start;
    }
    return best;
  }

 private:
  /// Each condition holds where it is positive. A subgraph's guards are only wishes, as it may not run.
  void collect(const Graph& graph, std::unordered_set<Dim>& guards) {
    const auto add = [&](std::unordered_set<Dim>& conditions, const Dim& condition) {
      if (condition.is_constant() || conditions.contains(condition)) return;
      const auto is_input = [&](const Dim& symbol) { return preferred_.contains(symbol); };
      if (std::ranges::all_of(condition.symbols(), is_input)) conditions.insert(condition);
    };
    for (const Guard& guard : graph.guards) {
      add(guards, guard.condition);
      add_numbers(guard.condition);
    }
    for (const auto& value : graph.values) {
      for (const Dim& size : value->shape) add(wishes_, size);
    }
    for (const auto& node : graph.nodes) {
      for (const Graph* subgraph : subgraphs_of(*node)) collect(*subgraph, wishes_);
    }
  }

  /// A number in a guard is often the one size that meets it.
  void add_numbers(const Dim& dim) {
    if (!searched_.insert(dim).second) return;
    const int64_t number = dim.constant_term();
    if (number != 0 && -kLargest < number && number < kLargest) {
      candidates_.insert({std::abs(number), std::abs(number) + 1, std::max<int64_t>(1, std::abs(number) - 1)});
    }
    for (const Term& term : dim.terms()) {
      for (const auto& atom : term.factors) {
        add_numbers(atom->a);
        add_numbers(atom->b);
      }
    }
  }

  Faults faults(const SymbolSizes& sizes) const {
    const auto fails = [&](const Dim& condition) {
      try {
        return condition.evaluate([&](const Dim& symbol) { return sizes.at(symbol); }) <= 0;
      } catch (const Error&) {
        return true;  // It overflows.
      }
    };
    return {std::ranges::count_if(guards_, fails), std::ranges::count_if(wishes_, fails)};
  }

  SymbolSizes improve(SymbolSizes sizes) const {
    for (Faults before{INT64_MAX, 0}; faults(sizes) < before;) {
      before = faults(sizes);
      for (const Dim& symbol : symbols_) move_to_best(symbol, sizes);
    }
    return sizes;
  }

  void move_to_best(const Dim& symbol, SymbolSizes& sizes) const {
    const int64_t wanted = preferred_.at(symbol);
    std::vector<int64_t> order(candidates_.begin(), candidates_.end());
    order.insert(order.end(), {wanted, sizes[symbol]});
    std::ranges::stable_sort(order, {}, [&](int64_t size) { return std::abs(size - wanted); });
    std::pair<Faults, int64_t> best{{INT64_MAX, 0}, 0};
    for (const int64_t size : order) {
      sizes[symbol] = size;
      if (const Faults found = faults(sizes); found < best.first) best = {found, size};
      if (best.first == Faults{}) break;
    }
    sizes[symbol] = best.second;
  }

  std::vector<Dim> symbols_;
  SymbolSizes preferred_;
  std::unordered_set<Dim> guards_, wishes_, searched_;
  std::set<int64_t> candidates_;
};

}  // namespace

SymbolSizes sample_sizes(const Graph& graph, int64_t preferred) { return Search(graph, preferred).run(); }

}  // namespace netkiln
