#include "graph/ir/dim.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/error.hpp"
#include "graph/ir/interned.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {

struct Polynomial {
  std::vector<Term> terms;
  int depth = 0;  ///< Of the atoms inside each other.
  bool operator==(const Polynomial&) const = default;
  size_t hash() const {
    size_t seed = 0;
    for (const Term& term : terms) {
      seed = hash_combine(seed, term.coefficient);
      for (const auto& factor : term.factors) seed = hash_combine(seed, factor->order);
    }
    return seed;
  }
};

namespace {

using Kind = Atom::Kind;
using AtomPtr = std::shared_ptr<const Atom>;
using Wide = __int128;

constexpr size_t kMostFactors = 256;  ///< In one term. Each squaring doubles them.
constexpr int kDeepestAtom = 2048;    ///< Evaluating, compiling and freeing a Dim all recurse into its atoms.

int64_t checked(Wide value) {
  require(value >= INT64_MIN && value <= INT64_MAX, "a size overflows 64 bits");
  return static_cast<int64_t>(value);
}

int64_t saturated(Wide value) { return static_cast<int64_t>(std::clamp<Wide>(value, -INT64_MAX, INT64_MAX)); }

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  const Wide quotient = Wide{a} / b;
  return checked(quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient);
}

int64_t scaled(int64_t a, float factor) {
  const float product = std::floor(static_cast<float>(a) * factor);
  return static_cast<int64_t>(std::clamp(product, -0x1p62F, 0x1p62F));
}

float factor_of(const Atom& atom) { return std::bit_cast<float>(static_cast<int32_t>(atom.b.value())); }

/// Saturated ends stand for "no bound".
struct Interval {
  int64_t lowest, highest;

  Interval times(const Interval& other) const {
    const auto [low, high] = std::minmax({Wide{lowest} * other.lowest, Wide{lowest} * other.highest,
                                          Wide{highest} * other.lowest, Wide{highest} * other.highest});
    return {saturated(low), saturated(high)};
  }
  Interval plus(const Interval& other) const {
    const bool open_below = lowest == -INT64_MAX || other.lowest == -INT64_MAX;
    const bool open_above = highest == INT64_MAX || other.highest == INT64_MAX;
    return {open_below ? -INT64_MAX : saturated(Wide{lowest} + other.lowest),
            open_above ? INT64_MAX : saturated(Wide{highest} + other.highest)};
  }
};

Interval bounds(const Dim& dim) {
  Interval sum{dim.constant_term(), dim.constant_term()};
  for (const Term& term : dim.terms()) {
    Interval product{term.coefficient, term.coefficient};
    for (const auto& factor : term.factors) product = product.times({factor->lowest, factor->highest});
    sum = sum.plus(product);
  }
  return sum;
}

Dim make_atom(Atom atom) {
  if (atom.kind != Kind::Symbol && atom.lowest == atom.highest) return atom.lowest;
  static uint64_t next_order = 0;
  atom.order = ++next_order;
  return Dim::from_atom(intern(std::move(atom)));
}

Dim make_atom(Kind kind, const Dim& a, const Dim& b, Interval range) {
  return make_atom({.kind = kind, .a = a, .b = b, .lowest = range.lowest, .highest = range.highest});
}

bool older(const AtomPtr& a, const AtomPtr& b) { return a->order < b->order; }

bool term_before(const Term& a, const Term& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, older);
}

/// The terms, with the constant as one that has no factors.
std::vector<Term> all_terms(const Dim& dim) {
  std::vector<Term> terms = dim.terms();
  if (dim.constant_term() != 0) terms.push_back({dim.constant_term(), {}});
  return terms;
}

/// The atom, if `dim` is one atom plus a constant.
const Atom* shifted_atom(const Dim& dim) {
  const auto& terms = dim.terms();
  const bool single = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return single ? terms[0].factors[0].get() : nullptr;
}

const Atom* as_atom(const Dim& dim, Kind kind) {
  const Atom* atom = shifted_atom(dim);
  return atom != nullptr && dim.constant_term() == 0 && atom->kind == kind ? atom : nullptr;
}

/// Proves a <= b from bounds, looking `depth` levels into minima and maxima.
bool proves_at_most(const Dim& a, const Dim& b, int depth = 2) {
  if (a.highest() <= b.lowest() && a.highest() != INT64_MAX && b.lowest() != -INT64_MAX) return true;
  if (a.is_constant() || b.is_constant()) return a == b || b == INT64_MAX || a == INT64_MIN;
  if ((b - a).lowest() >= 0) return true;
  if (depth == 0) return false;
  if (const Atom* atom = shifted_atom(a); atom != nullptr && (atom->kind == Kind::Min || atom->kind == Kind::Max)) {
    const bool first = proves_at_most(atom->a + a.constant_term(), b, depth - 1);
    const bool second = proves_at_most(atom->b + a.constant_term(), b, depth - 1);
    if (atom->kind == Kind::Min ? first || second : first && second) return true;
  }
  if (const Atom* atom = shifted_atom(b); atom != nullptr && (atom->kind == Kind::Min || atom->kind == Kind::Max)) {
    const bool first = proves_at_most(a, atom->a + b.constant_term(), depth - 1);
    const bool second = proves_at_most(a, atom->b + b.constant_term(), depth - 1);
    if (atom->kind == Kind::Max ? first || second : first && second) return true;
  }
  return false;
}

/// Orders the operands of a commutative atom, so that both spellings are one atom.
Dim commutative_atom(Kind kind, const Dim& a, const Dim& b, Interval range) {
  const auto term_order = [](const Term& x, const Term& y) {
    return x.factors == y.factors ? x.coefficient < y.coefficient : term_before(x, y);
  };
  const bool swap = std::ranges::lexicographical_compare(all_terms(a), all_terms(b), term_order);
  return swap ? make_atom(kind, b, a, range) : make_atom(kind, a, b, range);
}

/// a / b, where b is a single term that divides every term of a.
std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  const std::vector<Term> divisors = all_terms(b);
  if (divisors.size() != 1) return std::nullopt;
  const Term& divisor = divisors[0];
  std::vector<Term> quotient;
  for (const Term& term : all_terms(a)) {
    if (Wide{term.coefficient} % divisor.coefficient != 0) return std::nullopt;
    if (!std::ranges::includes(term.factors, divisor.factors, older)) return std::nullopt;
    Term& part = quotient.emplace_back(Term{floor_quotient(term.coefficient, divisor.coefficient), {}});
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(part.factors), older);
  }
  return Dim::from_terms(std::move(quotient));
}

Dim floor_div_by_positive(const Dim& a, int64_t divisor) {
  std::vector<Term> whole{{floor_quotient(a.constant_term(), divisor), {}}};
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) whole.push_back({term.coefficient / divisor, term.factors});
  }
  const Dim quotient = Dim::from_terms(std::move(whole));
  const Dim rest = a - quotient * divisor;
  if (rest.is_constant()) return quotient;
  // floor((floor(x / p) + c) / q) is floor((x + c * p) / (p * q)).
  const Atom* inner = shifted_atom(rest);
  if (inner != nullptr && inner->kind == Kind::FloorDiv && inner->b.is_constant() &&
      Wide{inner->b.value()} * divisor <= limits::kSize) {
    return quotient + floor_div(inner->a + inner->b * rest.constant_term(), inner->b * divisor);
  }
  const Interval range = bounds(rest);
  return quotient + make_atom(Kind::FloorDiv, rest, divisor,
                              {range.lowest == -INT64_MAX ? range.lowest : floor_quotient(range.lowest, divisor),
                               range.highest == INT64_MAX ? range.highest : floor_quotient(range.highest, divisor)});
}

int64_t evaluate_with(const Dim& dim, const std::function<int64_t(const Dim&)>& value_of,
                      std::unordered_map<const Atom*, int64_t>& known) {
  const auto evaluate_atom = [&](const AtomPtr& atom) -> int64_t {
    if (atom->kind == Kind::Symbol) return value_of(Dim::from_atom(atom));
    const int64_t a = evaluate_with(atom->a, value_of, known);
    const int64_t b = evaluate_with(atom->b, value_of, known);
    switch (atom->kind) {
      case Kind::FloorDiv: return floor_quotient(a, b);
      case Kind::Min: return std::min(a, b);
      case Kind::Max: return std::max(a, b);
      case Kind::Broadcast: return a == 1 ? b : a;
      case Kind::Scale: return scaled(a, factor_of(*atom));
      case Kind::Symbol: break;
    }
    throw Bug("unknown kind of atom");
  };
  int64_t sum = dim.constant_term();
  for (const Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const auto& factor : term.factors) {
      if (!known.contains(factor.get())) known[factor.get()] = evaluate_atom(factor);
      product = checked(Wide{product} * known[factor.get()]);
    }
    sum = checked(Wide{sum} + product);
  }
  return sum;
}

Dim substitute(const Dim& dim, const std::function<Dim(const Dim&)>& replacement_of,
               std::unordered_map<const Atom*, Dim>& known) {
  const auto substitute_atom = [&](const AtomPtr& atom) -> Dim {
    if (atom->kind == Kind::Symbol) return replacement_of(Dim::from_atom(atom));
    const Dim a = substitute(atom->a, replacement_of, known);
    const Dim b = substitute(atom->b, replacement_of, known);
    if (a == atom->a && b == atom->b) return Dim::from_atom(atom);
    switch (atom->kind) {
      case Kind::FloorDiv: return floor_div(a, b);
      case Kind::Min: return min(a, b);
      case Kind::Max: return max(a, b);
      case Kind::Broadcast: return broadcast(a, b);
      case Kind::Scale: return scale(a, factor_of(*atom));
      case Kind::Symbol: break;
    }
    throw Bug("unknown kind of atom");
  };
  Dim sum = dim.constant_term();
  for (const Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const auto& factor : term.factors) {
      if (!known.contains(factor.get())) known.emplace(factor.get(), substitute_atom(factor));
      product *= known.at(factor.get());
    }
    sum += product;
  }
  return sum;
}

/// Atoms nest and are shared, so a full spelling can be exponentially long. `depth` cuts it off.
std::string spell(const Dim& dim, int depth);

std::string spell(const Atom& atom, int depth) {
  if (atom.kind == Kind::Symbol) return atom.a == 0 ? atom.name : fmt::format("<from {}>", atom.origin);
  if (depth == 0) return "...";
  const std::string a = spell(atom.a, depth - 1);
  const std::string b = spell(atom.b, depth - 1);
  const auto grouped = [](const Dim& dim, const std::string& text) {
    return dim.is_constant() || dim.is_symbol() ? text : "(" + text + ")";
  };
  switch (atom.kind) {
    case Kind::FloorDiv: return fmt::format("floor({}/{})", grouped(atom.a, a), grouped(atom.b, b));
    case Kind::Min: return fmt::format("min({}, {})", a, b);
    case Kind::Max: return fmt::format("max({}, {})", a, b);
    case Kind::Broadcast: return fmt::format("broadcast({}, {})", a, b);
    case Kind::Scale: return fmt::format("floor({}*{})", grouped(atom.a, a), factor_of(atom));
    case Kind::Symbol: break;
  }
  throw Bug("unknown kind of atom");
}

std::string spell(const Dim& dim, int depth) {
  constexpr size_t kLongestText = 200;  // A sum of many such atoms, like a buffer's offset, would fill gigabytes.
  std::string text;
  for (const Term& term : all_terms(dim)) {
    if (text.size() > kLongestText) return text + " + ...";
    if (term.coefficient < 0) text += text.empty() ? "-" : " - ";
    if (term.coefficient > 0 && !text.empty()) text += " + ";
    std::vector<std::string> parts;
    const Wide magnitude = term.coefficient < 0 ? -Wide{term.coefficient} : term.coefficient;
    if (magnitude != 1 || term.factors.empty()) parts.push_back(std::to_string(static_cast<uint64_t>(magnitude)));
    for (const auto& factor : term.factors) parts.push_back(spell(*factor, depth));
    text += fmt::format("{}", fmt::join(parts, "*"));
  }
  return text.empty() ? "0" : text;
}

}  // namespace

bool Atom::operator==(const Atom& other) const {
  return kind == other.kind && a == other.a && b == other.b && name == other.name;
}

size_t Atom::hash() const {
  return hash_combine(hash_combine(a.hash(), b.hash()), std::hash<std::string>{}(name) + static_cast<size_t>(kind));
}

Dim Dim::symbol(const std::string& name, int64_t instance) {
  return make_atom({.b = instance, .name = name, .highest = limits::kSize});
}

Dim Dim::unknown(int64_t lowest, int64_t highest, const std::string& origin) {
  static int64_t serial = 0;
  return make_atom({.a = ++serial, .origin = origin, .lowest = lowest, .highest = highest});
}

Dim Dim::from_atom(const AtomPtr& atom) { return from_terms({{1, {atom}}}); }

Dim Dim::from_terms(std::vector<Term> terms) {
  const auto require_at_most = [](size_t count, size_t most, std::string_view parts) {
    require(count <= most, "the formula of a size has more than {} {}; fix dimensions with --shape or --dim", most,
            parts);
  };
  require_at_most(terms.size(), limits::kDimTerms, "terms");
  std::ranges::sort(terms, term_before);
  Dim sum;
  Polynomial merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      sum.constant_ = checked(Wide{sum.constant_} + term.coefficient);
    } else if (!merged.terms.empty() && merged.terms.back().factors == term.factors) {
      merged.terms.back().coefficient = checked(Wide{merged.terms.back().coefficient} + term.coefficient);
    } else {
      merged.terms.push_back(std::move(term));
    }
  }
  std::erase_if(merged.terms, [](const Term& term) { return term.coefficient == 0; });
  const auto depth_of = [](const Dim& dim) { return dim.is_constant() ? 0 : dim.polynomial_->depth; };
  for (const Term& term : merged.terms) {
    checked(-Wide{term.coefficient});  // Every size can be negated.
    require_at_most(term.factors.size(), kMostFactors, "factors");
    for (const auto& factor : term.factors) {
      merged.depth = std::max({merged.depth, depth_of(factor->a) + 1, depth_of(factor->b) + 1});
    }
  }
  require_at_most(merged.depth, kDeepestAtom, "levels");
  if (!merged.terms.empty()) sum.polynomial_ = intern(std::move(merged));
  return sum;
}

int64_t Dim::value() const {
  if (!is_constant())
    refuse("the size {} must be known at conversion; fix it with --shape, --dim or --constant", str());
  return constant_;
}

bool Dim::is_symbol() const { return as_atom(*this, Kind::Symbol) != nullptr; }
const Atom& Dim::atom() const { return *terms().at(0).factors.at(0); }
int64_t Dim::lowest() const { return bounds(*this).lowest; }
int64_t Dim::highest() const { return bounds(*this).highest; }

const std::vector<Term>& Dim::terms() const {
  static const std::vector<Term> none;
  return polynomial_ ? polynomial_->terms : none;
}

std::vector<Dim> Dim::symbols() const {
  std::vector<Dim> found;
  if (is_constant()) return found;
  std::unordered_set<const Atom*> seen;
  std::vector<const Dim*> pending{this};
  while (!pending.empty()) {
    const Dim& dim = *pending.back();
    pending.pop_back();
    for (const Term& term : dim.terms()) {
      for (const auto& factor : term.factors) {
        if (!seen.insert(factor.get()).second) continue;
        if (factor->kind == Kind::Symbol) found.push_back(from_atom(factor));
        pending.insert(pending.end(), {&factor->a, &factor->b});
      }
    }
  }
  return found;
}

int64_t Dim::evaluate(const std::function<int64_t(const Dim&)>& value_of) const {
  if (is_constant()) return constant_;
  std::unordered_map<const Atom*, int64_t> known;
  return evaluate_with(*this, value_of, known);
}

Dim Dim::substituted(const std::function<Dim(const Dim&)>& replacement_of) const {
  std::unordered_map<const Atom*, Dim> known;
  return substitute(*this, replacement_of, known);
}

std::string Dim::str() const { return spell(*this, 4); }
size_t Dim::hash() const { return hash_combine(constant_, std::hash<const Polynomial*>{}(polynomial_.get())); }

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked(Wide{a.value()} + b.value());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  std::vector<Term> terms = all_terms(a);
  std::ranges::move(all_terms(b), std::back_inserter(terms));
  return Dim::from_terms(std::move(terms));
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked(Wide{a.value()} * b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  std::vector<Term> terms;
  const std::vector<Term> right = all_terms(b);
  for (const Term& x : all_terms(a)) {
    if (terms.size() > limits::kDimTerms) break;  // from_terms refuses it.
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{checked(Wide{x.coefficient} * y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), older);
    }
  }
  return Dim::from_terms(std::move(terms));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return floor_quotient(a.value(), b.value());
  if (b == 0) return 0;
  if (b.is_constant()) return b.value() > 0 ? floor_div_by_positive(a, b.value()) : floor_div(-a, -b);
  // Cancelling a symbol picks a value for 0 / 0. It is the one that a Reshape to -1 of an empty batch needs.
  if (a == b) return 1;
  if (const auto quotient = exact_quotient(a, b)) return *quotient;
  const int64_t magnitude = std::max(a.highest(), saturated(-Wide{a.lowest()}));
  return make_atom(Kind::FloorDiv, a, b, {a.lowest() >= 0 && b.lowest() >= 0 ? 0 : -magnitude, magnitude});
}

Dim ceil_div(const Dim& a, const Dim& b) { return b.lowest() > 0 ? floor_div(a + b - 1, b) : -floor_div(-a, b); }
Dim floor_mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }
Dim round_up(const Dim& a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

Dim min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  if (proves_at_most(a, b)) return a;
  if (proves_at_most(b, a)) return b;
  return commutative_atom(Kind::Min, a, b, {std::min(a.lowest(), b.lowest()), std::min(a.highest(), b.highest())});
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  if (proves_at_most(a, b)) return b;
  if (proves_at_most(b, a)) return a;
  return commutative_atom(Kind::Max, a, b, {std::max(a.lowest(), b.lowest()), std::max(a.highest(), b.highest())});
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  for (const auto& [size, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (size.is_constant()) return size;
    const Atom* earlier = as_atom(size, Kind::Broadcast);
    if (earlier != nullptr && (earlier->a == other || earlier->b == other)) return size;
    // A table cut to a sequence's length, min(length, 512), is 1 only where the length is.
    const Atom* cut = as_atom(other, Kind::Min);
    if (cut != nullptr && ((cut->a == size && cut->b.lowest() > 1) || (cut->b == size && cut->a.lowest() > 1))) {
      return size;
    }
  }
  if (is_equal(a, 1) == 0) return a;
  if (is_equal(b, 1) == 0) return b;
  return commutative_atom(Kind::Broadcast, a, b,
                          {std::min(a.lowest(), b.lowest()), std::max(a.highest(), b.highest())});
}

Dim scale(const Dim& a, float factor) {
  require(std::isfinite(factor), "the scale {} is not a finite number", factor);
  if (a.is_constant()) return scaled(a.value(), factor);
  // Whole factors and their power-of-two inverses are exact for every size below 2^24.
  if (factor == std::floor(factor) && std::abs(factor) <= 1024) return a * static_cast<int64_t>(factor);
  for (int64_t divisor = 2; divisor <= 1024; divisor *= 2) {
    if (factor * static_cast<float>(divisor) == 1) return floor_div(a, divisor);
  }
  const auto [low, high] = std::minmax({scaled(a.lowest(), factor), scaled(a.highest(), factor)});
  return make_atom(Kind::Scale, a, std::bit_cast<int32_t>(factor), {low, high});
}

Dim is_less(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() < b.value() ? 1 : 0;
  if (proves_at_most(b, a)) return 0;
  if (proves_at_most(a + 1, b)) return 1;
  return min(max(b - a, 0), 1);
}

Dim is_at_most(const Dim& a, const Dim& b) { return 1 - is_less(b, a); }

Dim is_equal(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a == b ? 1 : 0;
  // An even number is not odd, and so on for the common factor of the coefficients.
  const Dim difference = a - b;
  int64_t factor = 0;
  for (const Term& term : difference.terms()) factor = std::gcd(factor, term.coefficient);
  if (factor > 1 && difference.constant_term() % factor != 0) return 0;
  return 1 - max(is_less(a, b), is_less(b, a));
}

Dim select(const Dim& condition, const Dim& then, const Dim& otherwise) {
  if (condition.is_constant()) return condition == 0 ? otherwise : then;
  if (then == otherwise) return then;
  const Dim chosen = otherwise + condition * (then - otherwise);
  // The polynomial forgets that the result is one of the two, so restate the bound that sizes rely on.
  return then.lowest() >= 0 && otherwise.lowest() >= 0 ? max(chosen, 0) : chosen;
}

Dim product(const Shape& shape, size_t first, size_t last) {
  Dim result = 1;
  for (size_t axis = first; axis < std::min(last, shape.size()); ++axis) result *= shape[axis];
  return result;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }
Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

Ints to_ints(const Shape& shape) {
  Ints sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.value());
  return sizes;
}

Ints static_sizes(const Shape& shape) {
  Ints sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.is_constant() ? dim.value() : 1);
  return sizes;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace netkiln
