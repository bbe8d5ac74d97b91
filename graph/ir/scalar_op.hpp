#pragma once

#include <span>
#include <string_view>

#include "graph/ir/dtype.hpp"

namespace netkiln {

/// What an expression can do. Every operation is total, so code may be hoisted out of loops and both sides of a
/// Select evaluated. Integers wrap. The operands of an operation have one type, Select's condition aside.
enum class Op : uint8_t {
  // Structure: see Expr.
  Constant,
  Size,
  Coordinate,
  Counter,
  Argument,
  Load,
  Fold,
  // Changes of type.
  Cast,          ///< As convert().
  BitCast,       ///< Between types of one width.
  FromHalfBits,  ///< uint16 to float32.
  // Floats.
  Floor,
  Ceil,
  Round,        ///< Ties to even.
  RoundToHalf,  ///< To the nearest value that float16 can hold.
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Sigmoid,
  Pow,  ///< As C's: a negative base with a whole exponent has a result.
  IsNan,
  // Floats and integers.
  Neg,
  Abs,
  Add,
  Sub,
  Mul,
  Div,  ///< Integers truncate, and x / 0 is 0.
  Rem,  ///< Has the sign of the dividend. For integers, x % 0 is 0.
  // Integers and booleans.
  Not,
  And,
  Or,
  Xor,
  ShiftLeft,  ///< A count of the type's width or more shifts everything out.
  ShiftRight,
  // Any type.
  Min,  ///< NaN if either is.
  Max,
  Equal,
  Less,
  LessEqual,
  Select,
};

/// What passes and back ends may ask of an operation. Nothing follows from its place in the enumeration.
struct OpTraits {
  /// The types of its operands.
  enum class Takes : uint8_t { Anything, Floats, Numbers, Integers, IntegersAndBooleans, HalfBits };
  enum class Kind : uint8_t {
    Leaf,        ///< A constant, a size or a variable.
    Access,      ///< Load and Fold, which read more than their operands' values.
    Arithmetic,  ///< Also used for addresses.
    Simple,      ///< Any other that takes a few instructions.
    Costly,      ///< A polynomial, or a call for each lane.
  };

  std::string_view name;  ///< In snake case, such as `less_equal`. Kernel libraries name their functions the same.
  Kind kind;
  Takes takes = Takes::Anything;
  bool commutes = false;

  bool is_computed() const { return kind != Kind::Leaf && kind != Kind::Access; }
  bool accepts(DType type) const;
};
const OpTraits& traits_of(Op op);
inline std::string_view name_of(Op op) { return traits_of(op).name; }
inline bool is_comparison(Op op) { return op == Op::Equal || op == Op::Less || op == Op::LessEqual; }

/// The meaning of an operation that is computed. `from` is the type of the last operand, and `to` of the result.
Scalar apply(Op op, DType from, DType to, std::span<const Scalar> operands);
/// The same for many elements. Each operand points to as many as there are results.
void apply_to_all(Op op, DType from, DType to, std::span<const Scalar* const> operands, std::span<Scalar> results);

/// What a Fold or Reduce with Add, Mul, Min or Max gives for no elements.
Scalar identity_of(Op op, DType type);

}  // namespace netkiln
