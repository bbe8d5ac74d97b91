#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/dim.hpp"
#include "graph/ir/scalar_op.hpp"

namespace netkiln {

struct ValueInfo;
/// A tensor in a graph, owned by that graph. Null stands for an absent optional operand.
using Value = const ValueInfo*;

struct ExprNode;

/// The formula for one element of a tensor: the body of a Map, or the epilogue of a heavier primitive.
///
///     relu(x + bias)   max(load(x, {i, j}) + load(bias, {j}), 0)     where i = coordinate(0), j = coordinate(1)
///     transpose        load(x, {j, i})
///     gather           load(table, {load(ids, {i}), j})
///     running sum      fold(Op::Add, 0, j + 1, load(x, {i, counter(0)}))
///
/// Expressions are immutable and interned, so `==` compares structure at no cost. Making one simplifies it.
class Expr {
 public:
  Expr() = default;
  // A bare number or Dim takes the type of the operand beside it. Alone, it is int32 or float32.
  Expr(const Dim& size);
  Expr(std::integral auto number) : Expr(Dim(static_cast<int64_t>(number))) {}
  Expr(std::floating_point auto number) : Expr(bare_real(number)) {}
  explicit Expr(ExprNode node);

  /// Whether there is an expression at all; never its truth.
  explicit operator bool() const { return node_ != nullptr; }
  const ExprNode* operator->() const { return node_.get(); }
  bool operator==(const Expr& other) const { return node_ == other.node_; }
  size_t hash() const { return std::hash<const ExprNode*>{}(node_.get()); }

 private:
  static Expr bare_real(double number);
  friend Expr typed(const Expr& expr, DType type);
  friend DType common_type(const Expr& a, const Expr& b);

  std::shared_ptr<const ExprNode> node_;
  std::optional<double> bare_;  ///< Set for a bare number or Dim. For a real, its value before rounding.
};

/// One int32 expression for each axis.
using Index = std::vector<Expr>;

struct ExprNode {
  Op op = Op::Constant;
  DType type = DType::Int32;
  std::vector<Expr> operands;  ///< Load: the index. Fold: the extent and the body.
  Scalar constant;             ///< Constant.
  Dim size;                    ///< Size: an integer or boolean that the shape program computes.
  int id = 0;                  ///< Coordinate: the axis. Counter and Fold: the loop. Argument: the position.
  Op combine = Op::Add;        ///< Fold.
  Value source = nullptr;      ///< Load.
  uint64_t variables = 0;      ///< What it depends on, as a mask of the bits below.

  bool operator==(const ExprNode& other) const;
  size_t hash() const;
};

inline constexpr uint64_t kCoordinateBits = 0xffff;
inline constexpr uint64_t kCounterBits = 0xffff0000;
inline constexpr uint64_t kArgumentBit = 1ULL << 32;  ///< Any Argument.
inline constexpr uint64_t kLoadBit = 1ULL << 33;      ///< Any Load.
inline constexpr uint64_t kFoldBit = 1ULL << 34;      ///< Any Fold.
inline uint64_t coordinate_bit(size_t axis) { return 1ULL << axis; }
inline uint64_t counter_bit(int loop) { return 1ULL << (16 + loop); }
inline bool depends_on(const Expr& expr, uint64_t variables) { return (expr->variables & variables) != 0; }

// Leaves.

Expr constant(DType type, Scalar value);
/// A number or Dim of the given type. Other expressions must have that type already.
Expr typed(const Expr& expr, DType type);
/// The position, along `axis`, of the element being computed.
Expr coordinate(size_t axis);
/// All coordinates of a tensor of this shape, with 0 for an axis of size 1.
Index coordinates(const Shape& shape);
/// The variable of the enclosing fold() with this number. Nested folds use different numbers, from 0 to 15.
Expr counter(int loop);
/// A value that the primitive supplies. In an epilogue, argument 0 is the primitive's own result.
Expr argument(int position, DType type);
/// An element of `source`. The index must be in range whenever `source` has elements: clamp what isn't sure to be.
Expr load(Value source, Index index);

// Operations. Operands of different types, or a type that the operation doesn't take, refuse the model.

/// Combines `body` with Add, Mul, Min or Max while counter(loop) goes from 0 to `extent` - 1.
Expr fold(Op combine, int loop, const Expr& extent, const Expr& body);
Expr unary(Op op, const Expr& x);
Expr binary(Op op, const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr cast(const Expr& x, DType type);
Expr bit_cast(const Expr& x, DType type);
DType common_type(const Expr& a, const Expr& b);

inline Expr operator-(const Expr& x) { return unary(Op::Neg, x); }
inline Expr operator~(const Expr& x) { return unary(Op::Not, x); }  ///< Also the negation of a boolean.
inline Expr operator+(const Expr& a, const Expr& b) { return binary(Op::Add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary(Op::Sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary(Op::Mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary(Op::Div, a, b); }
inline Expr operator%(const Expr& a, const Expr& b) { return binary(Op::Rem, a, b); }
inline Expr operator&(const Expr& a, const Expr& b) { return binary(Op::And, a, b); }
inline Expr operator|(const Expr& a, const Expr& b) { return binary(Op::Or, a, b); }
inline Expr operator<(const Expr& a, const Expr& b) { return binary(Op::Less, a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return binary(Op::LessEqual, a, b); }
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr equal(const Expr& a, const Expr& b) { return binary(Op::Equal, a, b); }
inline Expr min(const Expr& a, const Expr& b) { return binary(Op::Min, a, b); }
inline Expr max(const Expr& a, const Expr& b) { return binary(Op::Max, a, b); }
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }

// On two Dims these would silently make an Expr. Use is_less(), floor_div() and so on, or write Expr(a).
void operator<(const Dim&, const Dim&) = delete;
void operator<=(const Dim&, const Dim&) = delete;
void operator>(const Dim&, const Dim&) = delete;
void operator>=(const Dim&, const Dim&) = delete;
void operator/(const Dim&, const Dim&) = delete;
void operator%(const Dim&, const Dim&) = delete;

/// An int32 position moved into 0 to `size` - 1, or to 0 if the axis is empty.
Expr clamp_index(const Expr& position, const Dim& size);

// Taking expressions apart.

/// The Dim that an integer or boolean Constant or Size stands for.
std::optional<Dim> as_dim(const Expr& expr);
/// Whether `expr` is a Constant with this value.
bool is_number(const Expr& expr, double value);

/// The same operation on other operands, simplified.
Expr with_operands(const Expr& expr, std::vector<Expr> operands);
/// Rebuilds bottom-up: `rule` sees each distinct node once, its operands already rewritten, and returns what
/// replaces it. A rebuilt node may equal one that the rule has seen before, so look for a given part with replaced().
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule);
/// `expr` with `replacement` wherever it has `part` now.
Expr replaced(const Expr& expr, const Expr& part, const Expr& replacement);
/// The element at `index` of a Map with this body.
Expr at_index(const Expr& body, const Index& index);
/// Every distinct node, operands first.
std::vector<Expr> nodes_of(const Expr& expr);
/// The distinct Load nodes, and the distinct tensors they read, in order of first use.
std::vector<Expr> loads_of(const Expr& expr);
std::vector<Value> sources_of(const Expr& expr);

/// offset + the sum of coordinate(axis) * steps[axis].
struct Affine {
  Dim offset;
  Shape steps;
};
/// Fails for anything that isn't linear in the coordinates of `rank` axes.
std::optional<Affine> as_affine(const Expr& position, size_t rank);
/// The row-major position of `index` in a tensor of this shape, and the reverse.
Expr flat_position(const Index& index, const Shape& shape);
Index split_position(const Expr& position, const Shape& shape);

std::string to_string(const Expr& expr);

}  // namespace netkiln

template <>
struct std::hash<netkiln::Expr> {
  size_t operator()(const netkiln::Expr& expr) const { return expr.hash(); }
};
