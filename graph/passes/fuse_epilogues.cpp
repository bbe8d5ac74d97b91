#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// An epilogue is inlined into a kernel's tile, and each tensor that it reads takes one of a GPU's few bindings.
constexpr size_t kMostNodes = 64;
constexpr size_t kMostSources = 5;

/// Whether `element` runs through its source once for each row of `columns` elements of a Map of this shape.
bool reads_per_column(const Expr& element, const Shape& shape, const Dim& columns) {
  if (element->source->size() != columns) return false;
  for (size_t first = shape.size(); first-- > 0;) {
    Shape row = shape;
    std::fill_n(row.begin(), first, Dim(1));
    if (product(row) == columns) return reads_same_position(element, row);
  }
  return false;
}

/// The same element, read from an epilogue whose result has the Map's elements in the shape `result`.
Expr restated(Builder& b, const Expr& element, const Shape& shape, const Shape& result) {
  const Value source = element->source;
  if (source->size() == 1) return element;
  if (reads_per_column(element, shape, result.back())) {
    return load(b.reshape(source, {result.back()}), {coordinate(result.size() - 1)});
  }
  return reads_same_position(element, shape) ? element_of(b.reshape(source, result)) : Expr();
}

/// Kernels know rows and columns, not coordinates, so in an epilogue those may occur only inside loads.
bool computes_with_coordinates(const Expr& formula) {
  int loads = 0;  // Each gets an argument of its own: a choice between equal ones would be simplified away.
  const Expr arithmetic =
      rewrite(formula, [&](const Expr& part) { return part->op == Op::Load ? argument(loads++, part->type) : part; });
  return depends_on(arithmetic, kCoordinateBits);
}

/// The primitive that makes `x`, perhaps reshaped, if nothing else needs its result.
const Node* sole_producer(const Rewriter& b, Value x) {
  if (const Node* reshape = produced_by<Reshape>(x); reshape != nullptr && b.has_one_use(x)) x = reshape->operands[0];
  const bool fits = x->producer != nullptr && takes_epilogue(x->producer->primitive) && x->rank() > 0;
  return fits && b.has_one_use(x) ? x->producer : nullptr;
}

Value fuse_into(Rewriter& b, const Node& map, Value x, const Node& producer) {
  const Shape& shape = map.output()->shape;
  const Value result = producer.output();
  if (x->size() != product(shape)) return nullptr;
  std::unordered_map<Expr, Expr> restatements;
  for (const Expr& element : loads_of(map.formula)) {
    if (element->source == x && !reads_same_position(element, shape)) return nullptr;
    const Expr own = producer.formula ? producer.formula : argument(0, result->type);
    restatements[element] = element->source == x ? own : restated(b, element, shape, result->shape);
    if (!restatements[element]) return nullptr;
  }
  if (depends_on(map.formula, kFoldBit) || computes_with_coordinates(map.formula)) return nullptr;

  const Expr epilogue =
      rewrite(map.formula, [&](const Expr& part) { return part->op == Op::Load ? restatements.at(part) : part; });
  if (!depends_on(epilogue, kArgumentBit)) return nullptr;
  if (nodes_of(epilogue).size() > kMostNodes || sources_of(epilogue).size() > kMostSources) return nullptr;
  b.absorb(producer);
  return b.reshape(b.add(producer.primitive, producer.operands, epilogue, {{epilogue->type, result->shape}})[0], shape);
}

Values fuse(Rewriter& b, const Node& node) {
  if (node.as<Map>() == nullptr) return {};
  // The latest first: for a residual, that is the branch which has just been computed.
  Values candidates = node.inputs;
  std::ranges::sort(candidates, std::greater{}, &ValueInfo::id);
  for (const Value x : candidates) {
    const Node* producer = x->fixed ? nullptr : sole_producer(b, x);
    if (const Value fused = producer != nullptr ? fuse_into(b, node, x, *producer) : nullptr) return {fused};
  }
  return {};
}

}  // namespace

Graph fuse_epilogues(const Graph& graph) { return Rewriter::run(graph, fuse); }

}  // namespace netkiln
