#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/ir/graph.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {

using Values = std::vector<Value>;

struct TensorType {
  DType type;
  Shape shape;
};

/// Makes a Graph node by node. It checks operands and infers shapes, and on the way it
///
/// - folds constants, unless that would inflate the download; such a node stays, as `fixed`, and runs once at load,
/// - follows sizes through small tensors, so that Shape, Gather and Concat chains cost nothing,
/// - returns the earlier node's results for a duplicate, and its operand for a node that changes nothing,
/// - and at the end drops whatever no output needs.
///
/// Operands that don't fit throw Error, or Unfit for their shapes. What can't be decided from symbolic sizes becomes a
/// guard.
class Builder {
 public:
  Value input(std::string name, DType declared_type, Shape shape);
  void output(std::string name, DType declared_type, Value value);
  /// Float16 becomes a stored weight: see stored_weights.hpp.
  Value constant(const Tensor& tensor);
  Graph finish() &&;

  /// Labels the nodes and guards made from now on.
  void set_origins(std::vector<std::string> origins) { origins_ = std::move(origins); }
  const std::vector<std::string>& origins() const { return origins_; }

  // Primitives: see graph/ir/primitives.hpp.

  /// `body` reads tensors with load(), and its own position with coordinate().
  Value map(const Shape& shape, const Expr& body);
  /// The caller has made sure that the sizes agree.
  Value reshape(Value x, const Shape& shape);
  Value concat(const Values& parts, size_t axis);
  Value matmul(Value a, Value b, const MatMul& matmul = {});
  Value conv(Value x, Value w, const Conv& conv, const Shape& output_spatial);
  Value pool(Value x, const Pool& pool, const Shape& output_spatial);
  Value reduce(Value x, const Reduce& reduce);
  Value prefix(Value x, const Prefix& prefix);
  Value softmax(Value x, const Softmax& softmax);
  Value normalize(Value x, const Normalize& normalize);
  Value attention(Value q, Value k, Value v, Attention attention);
  /// Returns y and the final state.
  Values recurrent(const Recurrent& recurrent, Value x, Value r, Value initial, Value parameters);
  Value scatter(Value data, Value rows, Value updates, const Scatter& scatter);
  Value top_k(Value x, const Dim& k, const TopK& top_k);
  /// Returns the boxes that are kept, and their counts.
  Values suppress(Value boxes, Value scores, Value limit, Value overlap, Value least);
  Value fourier(Value x, const Dim& terms, const Fourier& fourier);
  /// Rejects a run in which any element of `failed` is true.
  void check(Value failed, const std::string& message);

  /// Any node, with results of the given types. Nothing is checked: for If, Loop and Call, and for copying nodes.
  Values add(Primitive primitive, Values operands, const Expr& formula, const std::vector<TensorType>& results);

  // Sizes.

  /// A tensor of formulas without variables, such as a shape's Dims.
  Value from_elements(const Shape& shape, DType type, const std::vector<Expr>& elements);
  /// The elements of an integer or boolean tensor of static shape. Those that depend on data are read at run time,
  /// saturated to plus or minus 2^31 - 1.
  std::vector<Dim> sizes(Value x);
  /// A new symbol, which the node at hand binds at run time.
  Dim unknown_size(int64_t lowest = 0, int64_t highest = limits::kSize) const;
  /// Refuses the model if `condition` is 0, and any run in which it turns out to be.
  void guard(const Dim& condition, const std::string& message);
  const std::vector<Guard>& guards() const { return graph_.guards; }
  /// Guards that two sizes are equal, and returns the simpler. `what` names them, as in "the inner sizes".
  Dim unify(const Dim& a, const Dim& b, std::string_view what);

 private:
  ValueInfo* make_value(DType type, Shape shape, bool is_stored = true);
  Values append(Node node, const std::vector<TensorType>& results);
  Value add_one(Primitive primitive, Values operands, const TensorType& result);
  Value without_node(const Node& node, const TensorType& result);
  Value moved_halves(const Node& node, const TensorType& result);
  std::string labelled(const std::string& message) const;

  Graph graph_;
  std::vector<std::string> origins_;
  std::unordered_multimap<size_t, Value> constants_;
  std::unordered_multimap<size_t, const Node*> nodes_;
  std::unordered_map<Value, std::vector<Dim>> read_sizes_;
  std::unordered_set<Dim> guarded_;
};

/// The numbers of a `fixed` value, computed now if they were left for load time.
std::optional<Tensor> known_tensor(Value value);

}  // namespace netkiln
