#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// The bias as a stored formula, if the node is a MatMul by a float matrix of weights that adds at most that.
Expr bias_of(const Node& node) {
  if (node.as<MatMul>() == nullptr) return {};
  const Value weights = node.operands[1];
  if (weights->rank() != 2 || !is_float(weights->type) || !stored_formula(weights)) return {};
  if (!node.formula) return typed(0, weights->type);
  const Exprs& terms = node.formula->operands;
  const bool adds_bias = node.formula->op == Op::Add && terms[0]->op == Op::Argument && terms[1]->op == Op::Load &&
                         epilogue_access(terms[1], node.output()->shape) == Access::PerColumn;
  const Expr bias = adds_bias ? stored_formula(terms[1]->source) : Expr();
  return bias ? at_index(bias, Index(terms[1]->source->rank(), coordinate(0))) : bias;
}

/// A Map and an Attention read a slice for free. Any other reader would need it copied out.
bool reads_in_place(const Node* reader) {
  return reader != nullptr && (reader->as<Map>() != nullptr || reader->as<Attention>() != nullptr);
}

bool has_one_reader_in_place(Value x, const Uses& uses) {
  const Node* reader = uses.only_reader(x);
  return reads_in_place(reader != nullptr && reader->as<Reshape>() != nullptr ? uses.only_reader(reader->output())
                                                                              : reader);
}

bool has_all_readers_in_place(Value x, const Uses& uses) {
  return !uses.is_output(x) && std::ranges::all_of(uses.readers(x), [&](const Node* reader) {
    return reader->as<Reshape>() != nullptr ? has_all_readers_in_place(reader->output(), uses) : reads_in_place(reader);
  });
}

/// The axis along which a load of a matrix's stored formula follows its columns, if that is all it has to do with them.
std::optional<size_t> column_axis(const Expr& element) {
  const Index& at = element->operands;
  const auto axis = std::ranges::find(at, coordinate(1));
  const auto has_column = [](const Expr& k) { return depends_on(k, coordinate_bit(1) | kLoadBit); };
  if (axis == at.end() || std::ranges::count_if(at, has_column) != 1) return std::nullopt;
  return axis - at.begin();
}

/// Whether two matrices are decoded in one way, from constants that can be joined along the columns.
bool have_one_format(Value first, Value second) {
  const Expr formula = stored_formula(first);
  const Exprs own = loads_of(formula);
  const Exprs other = loads_of(stored_formula(second));
  if (own.size() != other.size()) return false;
  for (size_t k = 0; k < own.size(); ++k) {
    const auto axis = column_axis(own[k]);
    if (!axis || own[k]->operands != other[k]->operands || own[k]->type != other[k]->type) return false;
    Shape shape = own[k]->source->shape;
    if (std::exchange(shape[*axis], second->shape[1]) != first->shape[1] || shape != other[k]->source->shape)
      return false;
  }
  const auto without_loads = [](const Expr& whole, const Exprs& loads) {
    return rewrite(whole, [&](const Expr& part) {
      return part->op == Op::Load
                 ? argument(static_cast<int>(std::ranges::find(loads, part) - loads.begin()), part->type)
                 : part;
    });
  };
  const Expr decoding = without_loads(formula, own);
  return !depends_on(decoding, coordinate_bit(1)) && decoding == without_loads(stored_formula(second), other);
}

/// Matrices of one format, side by side.
Value joined_matrices(Builder& b, const Values& matrices, const Dim& columns) {
  const Expr formula = stored_formula(matrices[0]);
  const Exprs loads = loads_of(formula);
  return b.map({matrices[0]->shape[0], columns}, rewrite(formula, [&](const Expr& part) {
                 if (part->op != Op::Load) return part;
                 const auto k = std::ranges::find(loads, part) - loads.begin();
                 Values constants;
                 for (const Value matrix : matrices) {
                   constants.push_back(b.constant(loads_of(stored_formula(matrix))[k]->source->constant.value()));
                 }
                 return load(b.concat(constants, column_axis(part).value()), part->operands);
               }));
}

Values merge(Rewriter& b, const Node& node, bool takes_stored) {
  constexpr size_t kMostReaders = 16;
  if (node.as<MatMul>() == nullptr) return {};
  const Node* old = node.output()->producer;
  const Uses& uses = b.old_uses();
  std::vector<const Node*> siblings = uses.readers(old->operands[0]);
  if (siblings.size() > kMostReaders || !bias_of(*old)) return {};
  std::erase_if(siblings, [&](const Node* sibling) {
    if (!bias_of(*sibling) || sibling->operands[0] != old->operands[0] || sibling->primitive != old->primitive)
      return true;
    const Value matrix = sibling->operands[1];
    // Weights that another node reads would then be stored twice.
    if (uses.only_reader(matrix) == nullptr || !have_one_format(old->operands[1], matrix)) return true;
    if (takes_stored) return !has_all_readers_in_place(sibling->output(), uses);
    return (!matrix->constant && !as_halves(matrix)) || !has_one_reader_in_place(sibling->output(), uses);
  });
  if (siblings.size() < 2 || std::ranges::count(siblings, old) == 0) return {};

  // Each sibling builds the same product, and the Builder keeps one.
  Values matrices;
  Values biases;
  Dim columns = 0;
  Dim start = 0;
  for (const Node* sibling : siblings) {
    if (sibling == old) start = columns;
    columns += sibling->output()->shape.back();
    matrices.push_back(sibling->operands[1]);
    biases.push_back(stored_weights(b, {matrices.back()->shape[1]}, bias_of(*sibling)));
    b.absorb(*sibling);
  }
  const DType type = node.output()->type;
  Shape shape = node.output()->shape;
  shape.back() = columns;
  const Expr epilogue = argument(0, type) + broadcast_element(b.concat(biases, 0), shape);
  const Value merged =
      b.add(node.primitive, {node.operands[0], joined_matrices(b, matrices, columns)}, epilogue, {{type, shape}})[0];
  b.set_origins(old->origins);
  return {slice(b, merged, shape.size() - 1, start, node.output()->shape.back())};
}

}  // namespace

Graph merge_products(const Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& b, const Node& node) { return merge(b, node, false); });
}

Graph merge_stored_products(const Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& b, const Node& node) { return merge(b, node, true); });
}

}  // namespace netkiln
