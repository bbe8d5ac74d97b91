#include <algorithm>

#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// A smaller table costs less than reading it across its rows would.
constexpr int64_t kFewestElements = 1024;
constexpr int64_t kRowsAtOnce = 256;

bool is_matrix(Value x) { return x->fixed && x->rank() == 2 && x->size().value() >= kFewestElements; }

void collect_matrices(const Graph& graph, Values& matrices) {
  for (const auto& node : graph.nodes) {
    if (node->as<MatMul>() != nullptr && is_matrix(node->operands[1])) matrices.push_back(node->operands[1]);
    for (const Graph* subgraph : subgraphs_of(*node)) collect_matrices(*subgraph, matrices);
  }
}

/// The table's element as a formula of the matrix's, argument 0, if the matrix is the table transposed. That of an
/// integer product has had its zero point taken off.
Expr as_transposed(Value table, Value matrix) {
  if (matrix->shape != Shape{table->shape[1], table->shape[0]}) return {};
  const bool is_centred = matrix->type == DType::Int16 && is_integer(table->type) && bytes_of(table->type) == 1;
  const Expr own = is_centred || table->type == matrix->type ? stored_formula(table) : Expr();
  const Expr other = own ? stored_formula(matrix) : Expr();
  if (!other) return {};
  Expr restored = argument(0, matrix->type);
  if (is_centred) {
    const Index corner{typed(0, DType::Int32), typed(0, DType::Int32)};
    restored = cast(restored + (cast(at_index(own, corner), DType::Int16) - at_index(other, corner)), table->type);
  }
  const int64_t rows = table->shape[0].value();
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const Shape piece{std::min(kRowsAtOnce, rows - first), table->shape[1]};
    const Expr row = coordinate(0) + first;
    const Expr mirrored = at_index(other, {coordinate(1), row});
    const Expr candidate =
        rewrite(restored, [&](const Expr& part) { return part->op == Op::Argument ? mirrored : part; });
    if (decode(at_index(own, {row, coordinate(1)}), piece) != decode(candidate, piece)) return {};
  }
  return restored;
}

}  // namespace

Graph share_tables(const Graph& graph) {
  Values matrices;
  collect_matrices(graph, matrices);
  return Rewriter::run(graph, [&](Rewriter& b, const Node& node) -> Values {
    if (node.as<Map>() == nullptr || node.output()->fixed) return {};
    const auto shared = [&](const Expr& lookup) {
      if (lookup->op != Op::Load || !is_matrix(lookup->source) || !depends_on(lookup->operands[0], kLoadBit))
        return lookup;
      for (const Value matrix : matrices) {
        const Expr restored = as_transposed(lookup->source, matrix);
        if (!restored) continue;
        const Expr element =
            load(stored_weights(b, matrix->shape, stored_formula(matrix)), {lookup->operands[1], lookup->operands[0]});
        return rewrite(restored, [&](const Expr& part) { return part->op == Op::Argument ? element : part; });
      }
      return lookup;
    };
    return {b.map(node.output()->shape, rewrite(node.formula, shared))};
  });
}

}  // namespace netkiln
