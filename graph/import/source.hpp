#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/import/levels.hpp"
#include "graph/import/packed_weights.hpp"
#include "graph/ir/tensor.hpp"

// A model as its file states it, in plain types. Every reader produces this, and the importer reads nothing else.

namespace netkiln::importer {

using Names = std::vector<std::string>;
using Reals = std::vector<double>;

struct SourceGraph;
using Subgraph = std::shared_ptr<SourceGraph>;

/// Something that netkiln has no type for, such as a tensor of complex numbers. It refuses the model only where it is
/// used.
struct Unsupported {
  std::string what;
};

/// In a function's body: the attribute of this name on the calling node.
struct Reference {
  std::string name;
};

using Attribute =
    std::variant<int64_t, double, std::string, Ints, Reals, Names, Tensor, Subgraph, Unsupported, Reference>;
/// The alternatives of Attribute, in order.
enum class Kind : uint8_t { Integer, Real, Text, Integers, Reals, Texts, Tensor, Graph, Unsupported, Reference };
inline Kind kind_of(const Attribute& attribute) { return static_cast<Kind>(attribute.index()); }
/// Like "a list of integers".
std::string_view describe(Kind kind);

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct SourceNode {
  std::string op;  ///< With its domain and a dot in front, unless that is ONNX's own.
  std::string name;
  Names inputs, outputs;  ///< An empty name skips an optional one.
  Attributes attributes;

  /// Like `Conv 'conv1'`.
  std::string label() const;
  std::vector<SourceGraph*> subgraphs() const;
  /// Its inputs, and every name that its subgraphs read.
  Names reads() const;
};

struct SourcePort {
  std::string name;
  std::optional<DType> type;
  std::optional<Shape> shape;
  std::optional<Unsupported> unsupported;
  std::string alias;  ///< What users call an output, if an input has that name too.
  std::optional<Levels> levels;

  const std::string& public_name() const { return alias.empty() ? name : alias; }
};

/// A tensor of strings.
struct Texts {
  Ints dims;
  Names values;
};

struct SourceConstant {
  using Content = std::variant<Tensor, PackedWeights, Texts, Unsupported>;

  std::string name;
  Content content;
};

struct SourceGraph {
  std::vector<SourcePort> inputs, outputs;
  std::vector<SourceConstant> constants;
  std::vector<SourceNode> nodes;
  std::vector<SourcePort> default_inputs;  ///< Constants that the file also lists as inputs.
  std::vector<SourcePort> declared;        ///< What the file says about other tensors. It is often missing or stale.
};

/// The flags that have chosen a model from its file.
struct Selection {
  std::string signature;
  Names inputs, outputs;
};

struct SourceModel {
  SourceGraph graph;  ///< With local functions inlined, and nodes in an order that can run.
  int opset = 0;
  bool names_are_sizes = true;  ///< Whether dimensions that share a name are always one size. See Namesakes.
  std::map<std::string, std::string> states;  ///< Those that the file itself has, as in Bindings.
  Selection selection;
};

/// The size of an input's axis that is left open. `name` may be empty.
Dim open_dimension(const std::string& name, const std::string& input, size_t axis);

/// Visits the graph, and then each subgraph.
void for_each_graph(const SourceGraph& graph, const std::function<void(const SourceGraph&)>& visit);

/// Puts the nodes of a graph and its subgraphs in an order that can run. Refuses a cycle, a name that is defined
/// twice or never, and a graph over the limits.
void sort_nodes(SourceGraph& graph);

}  // namespace netkiln::importer
