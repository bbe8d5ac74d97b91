#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace netkiln {

struct Atom;
struct Polynomial;

/// A product of atoms, times a coefficient.
struct Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;
  bool operator==(const Term&) const = default;
};

/// An integer that may depend on sizes known only at run time: a normalised polynomial over symbols, floor
/// divisions, minima and maxima. A static size is a constant Dim.
///
/// `a == b` means provably equal, and `a != b` only that there is no proof.
class Dim {
 public:
  Dim() = default;
  Dim(std::integral auto value) : constant_(static_cast<int64_t>(value)) {}

  /// A named size in 0 to 2^31 - 1. Equal names are one symbol, unless `instance` tells them apart.
  static Dim symbol(const std::string& name, int64_t instance = 0);
  /// A new symbol, different from all others, for a step to bind at run time. `origin` names that step's node.
  static Dim unknown(int64_t lowest, int64_t highest, const std::string& origin);

  bool is_constant() const { return polynomial_ == nullptr; }
  /// The number of a constant Dim. Refuses the model if it is not one.
  int64_t value() const;
  bool is_symbol() const;
  /// The atom that a symbol is.
  const Atom& atom() const;

  /// Bounds over all values of the symbols, saturated to the range of int64_t.
  int64_t lowest() const;
  int64_t highest() const;

  /// The value is constant_term() plus the sum of terms().
  int64_t constant_term() const { return constant_; }
  const std::vector<Term>& terms() const;
  /// Every symbol that the value depends on, each once.
  std::vector<Dim> symbols() const;
  int64_t evaluate(const std::function<int64_t(const Dim& symbol)>& value_of) const;
  /// The same formula of other symbols or sizes, simplified again.
  Dim substituted(const std::function<Dim(const Dim& symbol)>& replacement_of) const;

  std::string str() const;
  size_t hash() const;
  bool operator==(const Dim&) const = default;

  static Dim from_terms(std::vector<Term> terms);
  static Dim from_atom(const std::shared_ptr<const Atom>& atom);

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

/// What polynomial arithmetic cannot look into.
struct Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max, Broadcast, Scale };
  Kind kind = Kind::Symbol;
  /// Operands. Scale: b holds the bits of a float. A symbol: a holds an unknown's serial number, and b the instance.
  Dim a, b;
  std::string name;    ///< Of a named symbol.
  std::string origin;  ///< Of an unknown.
  int64_t lowest = 0, highest = 0;
  uint64_t order = 0;  ///< Age. It sorts factors and terms, and is no part of the identity.

  bool operator==(const Atom& other) const;
  size_t hash() const;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
inline Dim& operator+=(Dim& a, const Dim& b) { return a = a + b; }
inline Dim& operator*=(Dim& a, const Dim& b) { return a = a * b; }

/// Rounds toward minus infinity. Division by a run-time zero gives 0.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
Dim round_up(const Dim& a, int64_t multiple);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// `b` where `a` is 1, else `a`. The caller guards that the two can be broadcast.
Dim broadcast(const Dim& a, const Dim& b);
/// floor(a * factor) in float32 arithmetic, which is how Resize sizes its output.
Dim scale(const Dim& a, float factor);

/// Conditions are Dims too: 1 where they hold, 0 elsewhere. `1 - c` negates, `*` is and, `max` is or.
Dim is_less(const Dim& a, const Dim& b);
Dim is_at_most(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
Dim select(const Dim& condition, const Dim& then, const Dim& otherwise);

inline std::string format_as(const Dim& dim) { return dim.str(); }

using Shape = std::vector<Dim>;
using Ints = std::vector<int64_t>;

/// The product of the sizes of axes `first` up to, not including, `last`.
Dim product(const Shape& shape, size_t first = 0, size_t last = SIZE_MAX);
bool is_static(const Shape& shape);
Shape to_shape(const Ints& sizes);
/// Refuses the model if a size is not constant.
Ints to_ints(const Shape& shape);
/// With 1 for each size that is not constant.
Ints static_sizes(const Shape& shape);
/// Row-major strides, in elements.
Shape strides_of(const Shape& shape);
/// Like `[batch, 3, 224, 224]`.
std::string to_string(const Shape& shape);

}  // namespace netkiln

template <>
struct std::hash<netkiln::Dim> {
  size_t operator()(const netkiln::Dim& dim) const { return dim.hash(); }
};
