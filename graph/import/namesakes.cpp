#include "graph/import/namesakes.hpp"

#include <algorithm>
#include <map>

namespace netkiln::importer {
namespace {

bool are_namesakes(const Dim& a, const Dim& b) {
  return a != b && !a.atom().name.empty() && a.atom().name == b.atom().name;
}

Dim with_symbol(const Dim& size, const Dim& old, const Dim& replacement) {
  return size.substituted([&](const Dim& symbol) { return symbol == old ? replacement : symbol; });
}

}  // namespace

Namesakes::Namesakes(std::vector<BoundInput>& inputs) {
  std::map<std::string, int64_t> counts;
  for (BoundInput& input : inputs) {
    for (Dim& size : input.shape) {
      if (size.is_constant()) continue;
      const std::string name = size.atom().name;
      if (counts[name] > 0) ++apart_;
      size = Dim::symbol(name, counts[name]++);
      symbols_.push_back(size);
    }
  }
}

Dim Namesakes::root_of(Dim symbol) const {
  while (parents_.contains(symbol)) symbol = Dim(parents_.at(symbol));
  return symbol;
}

Dim Namesakes::merged(const Dim& size) const {
  return size.is_constant() ? size : size.substituted([&](const Dim& symbol) { return root_of(symbol); });
}

void Namesakes::merge(const Dim& a, const Dim& b) {
  Dim older = root_of(a);
  Dim younger = root_of(b);
  if (older == younger) return;
  if (older.atom().b.value() > younger.atom().b.value()) std::swap(older, younger);
  parents_[younger] = older;
  --apart_;
}

std::vector<std::pair<Dim, Dim>> Namesakes::merge_as_in(const Namesakes& first, const Namesakes& second) {
  std::vector<std::pair<Dim, Dim>> pairs;
  std::unordered_map<Dim, std::unordered_map<Dim, Dim>> oldest;
  for (const Dim& symbol : symbols_) {
    const Dim other = oldest[first.root_of(symbol)].try_emplace(second.root_of(symbol), symbol).first->second;
    if (root_of(other) == root_of(symbol)) continue;
    pairs.emplace_back(root_of(other), root_of(symbol));
    merge(other, symbol);
  }
  return pairs;
}

void Namesakes::learn(const Dim& condition, bool is_guard) {
  const Dim open = merged(condition);
  const std::vector<Dim> symbols = open.symbols();
  const auto is_decided = [&](const Dim& result) { return is_guard ? result == 1 : result.is_constant(); };
  const auto first_namesake = [&](const Dim& symbol) {
    return *std::ranges::find_if(symbols,
                                 [&](const Dim& other) { return other == symbol || are_namesakes(other, symbol); });
  };
  if (!is_decided(open.substituted(first_namesake))) {
    if (is_guard && learn_from_twin(open)) learn(condition, is_guard);
    return;
  }
  for (const Dim& a : symbols) {
    for (const Dim& b : symbols) {
      if (are_namesakes(a, b) && is_decided(with_symbol(open, a, b))) return merge(a, b);
    }
  }
  for (const Dim& symbol : symbols) merge(symbol, first_namesake(symbol));
}

/// Each layer of a decoder combines its own cache with the one mask, which ties the caches to each other.
bool Namesakes::learn_from_twin(const Dim& guard) {
  const std::vector<Dim> symbols = guard.symbols();
  if (symbols.size() < 2 || open_guards_.contains(guard)) return false;
  for (const Dim& symbol : symbols) {
    for (const Dim& other : guarded_symbols_) {
      if (!are_namesakes(symbol, root_of(other)) || !open_guards_.contains(with_symbol(guard, symbol, other))) continue;
      merge(symbol, other);
      return true;
    }
  }
  open_guards_.insert(guard);
  for (const Dim& symbol : symbols) {
    if (std::ranges::count(guarded_symbols_, symbol) == 0) guarded_symbols_.push_back(symbol);
  }
  return false;
}

}  // namespace netkiln::importer
