#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/primitives.hpp"
#include "graph/ir/tensor.hpp"

namespace netkiln {

struct Node;

/// What a Value points to. A value is a constant, a graph's input, or a node's output.
struct ValueInfo {
  size_t id = 0;  ///< Its position in Graph::values.
  DType type = DType::Float32;
  Shape shape;
  const Node* producer = nullptr;
  std::optional<Tensor> constant;
  /// The elements of a small tensor computed from sizes alone, as formulas without variables.
  std::vector<Expr> symbolic;
  /// The same in every run: a constant, or computed from constants once, at load.
  bool fixed = false;

  size_t rank() const { return shape.size(); }
  Dim size() const { return product(shape); }
  Dim bytes() const { return size() * bytes_of(type); }
  /// Whether element() can answer.
  bool is_known() const { return constant || !symbolic.empty(); }
  Expr element(int64_t position) const;
};

struct Node {
  Primitive primitive;
  std::vector<Value> operands;
  /// A Map's body, or an epilogue: what is stored in place of the primitive's result, argument 0. An epilogue loads
  /// only in the ways that epilogue_access() names.
  Expr formula;
  /// Everything read: the operands, then the tensors that the primitive's formulas and its own load.
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  /// The model's nodes that this came from, for messages and profiles.
  std::vector<std::string> origins;

  Value output() const { return outputs.at(0); }
  template <class P>
  const P* as() const {
    return std::get_if<P>(&primitive);
  }
};

/// The node that makes `value`, if it is a P.
template <class P>
const Node* produced_by(Value value) {
  return value->producer != nullptr && value->producer->as<P>() != nullptr ? value->producer : nullptr;
}

/// The value behind any Reshapes.
inline Value underlying(Value value) {
  while (const Node* reshape = produced_by<Reshape>(value)) value = reshape->operands[0];
  return value;
}

/// An input or output. A subgraph's have no names.
struct Port {
  std::string name;
  DType declared_type;  ///< The value's type, or Float16.
  Value value;
};

/// Something about sizes that could not be proved. A run in which `condition` is 0 is rejected with the message.
struct Guard {
  Dim condition;
  std::string message;
};

/// Made by a Builder and not changed afterwards: a pass builds a new one. Nodes are in an order that can run.
struct Graph {
  std::vector<Port> inputs, outputs;
  std::vector<std::unique_ptr<ValueInfo>> values;
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<Guard> guards;
};

/// An output that the model keeps, and reads as an input in the next run.
struct State {
  size_t input, output;   ///< Positions among a graph's ports.
  Shape start;            ///< Of the zeros that it starts as. Each size is a constant, or a symbol of another input.
  size_t outer_axis = 0;  ///< The model's axis that the graph's two ports have in front.
};

/// Who reads each value. Being an output counts as a use, without a reader.
class Uses {
 public:
  explicit Uses(const Graph& graph);
  const std::vector<const Node*>& readers(Value value) const { return readers_[value->id]; }
  bool is_output(Value value) const { return is_output_[value->id]; }
  /// The reader, if there is one and the value has no other use.
  const Node* only_reader(Value value) const;

 private:
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> is_output_;
};

/// How an epilogue reads a tensor, with the result seen as rows of its last axis.
enum class Access : uint8_t {
  Scalar,     ///< It has one element.
  PerColumn,  ///< One element for each position along the last axis, like a bias.
  Full,       ///< It has the result's shape, like a residual.
};
/// Nothing if `load` reads in any other way, which only a Map may.
std::optional<Access> epilogue_access(const Expr& load, const Shape& result);

/// The type of the sums in a MatMul or Conv of this type.
inline DType product_type(DType type) { return type == DType::Int16 ? DType::Int32 : type; }
/// The type of the node's result before its epilogue.
DType result_type(const Node& node);

/// What to call a node in a message.
std::string origin_of(const Node& node);

/// Sets `node.inputs` from its operands and formulas.
void list_inputs(Node& node);

/// The subgraphs of an If or Loop, else nothing.
std::vector<const Graph*> subgraphs_of(const Node& node);

/// One line for each node.
std::string to_string(const Graph& graph);
/// Refuses the model if a tensor is over the limit of 2 GiB. The Builder lets a product's result pass, and what is
/// computed from it, since they may be the scores of attention, which are never stored.
void require_sizes_within_limit(const Graph& graph);
/// Does that, and throws Bug if the graph breaks a rule stated in this folder.
void verify(const Graph& graph);

}  // namespace netkiln
