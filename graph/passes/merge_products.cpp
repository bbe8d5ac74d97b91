#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// The bias as a stored formula, if the node is a MatMul by plain float weights that adds at most that.
Expr bias_of(const Node& node) {
  if (node.as<MatMul>() == nullptr) return {};
  const Value weights = node.operands[1];
  if ((!weights->constant && !as_halves(weights)) || weights->rank() != 2 || !is_float(weights->type)) return {};
  if (!node.formula) return typed(0, weights->type);
  const Exprs& terms = node.formula->operands;
  const bool adds_bias = node.formula->op == Op::Add && terms[0]->op == Op::Argument && terms[1]->op == Op::Load &&
                         epilogue_access(terms[1], node.output()->shape) == Access::PerColumn;
  const Expr bias = adds_bias ? stored_formula(terms[1]->source) : Expr();
  return bias ? at_index(bias, Index(terms[1]->source->rank(), coordinate(0))) : bias;
}

/// A Map and an Attention read a slice for free. Any other reader would need it copied out.
bool is_read_where_it_lies(Value x, const Uses& uses) {
  const Node* reader = uses.only_reader(x);
  if (reader != nullptr && reader->as<Reshape>() != nullptr) reader = uses.only_reader(reader->output());
  return reader != nullptr && (reader->as<Map>() != nullptr || reader->as<Attention>() != nullptr);
}

Values merge(Rewriter& b, const Node& node) {
  constexpr size_t kMostReaders = 16;
  if (node.as<MatMul>() == nullptr) return {};
  const Node* old = node.output()->producer;
  std::vector<const Node*> siblings = b.old_uses().readers(old->operands[0]);
  if (siblings.size() > kMostReaders) return {};
  std::erase_if(siblings, [&](const Node* sibling) {
    // Weights that another node reads would then be stored twice.
    return !bias_of(*sibling) || sibling->operands[0] != old->operands[0] ||
           b.old_uses().only_reader(sibling->operands[1]) == nullptr ||
           sibling->operands[1]->constant.has_value() != old->operands[1]->constant.has_value() ||
           !is_read_where_it_lies(sibling->output(), b.old_uses());
  });
  if (siblings.size() < 2 || std::ranges::count(siblings, old) == 0) return {};

  // Each sibling builds the same product, and the Builder keeps one.
  Values weights;
  Values biases;
  Dim columns = 0;
  Dim start = 0;
  for (const Node* sibling : siblings) {
    if (sibling == old) start = columns;
    columns += sibling->output()->shape.back();
    const Value matrix = sibling->operands[1];
    weights.push_back(stored_weights(b, matrix->shape, stored_formula(matrix)));
    biases.push_back(stored_weights(b, {matrix->shape[1]}, bias_of(*sibling)));
    b.absorb(*sibling);
  }
  const DType type = node.output()->type;
  Shape shape = node.output()->shape;
  shape.back() = columns;
  const Expr epilogue = argument(0, type) + broadcast_element(b.concat(biases, 0), shape);
  const Value merged = b.add(MatMul{}, {node.operands[0], b.concat(weights, 1)}, epilogue, {{type, shape}})[0];
  b.set_origins(old->origins);
  return {slice(b, merged, shape.size() - 1, start, node.output()->shape.back())};
}

}  // namespace

Graph merge_products(const Graph& graph) { return Rewriter::run(graph, merge); }

}  // namespace netkiln
