#include <algorithm>

#include "graph/build/decompose.hpp"
#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/quantised.hpp"

namespace netkiln {
namespace {

/// A tensor that is a widening of a tensor of bytes of the same shape.
struct Widened {
  Value bytes;
  Widening widening;
};

std::optional<Widened> as_widened(Builder& b, Value x) {
  const Node* map = widening_map(x);
  if (map == nullptr) return std::nullopt;
  const Widening widening = as_widening(map->formula).value();
  if (widening.bytes->op != Op::Load || !reads_same_position(widening.bytes, map->output()->shape)) return std::nullopt;
  return Widened{b.reshape(widening.bytes->source, x->shape), widening};
}

bool is_product(const Node& node) { return node.as<MatMul>() != nullptr || node.as<Conv>() != nullptr; }

/// The weights of a product that can be done in integers if its other operand is 8-bit.
std::optional<QuantisedWeights> integer_weights(const Node& node) {
  if (!is_product(node)) return std::nullopt;
  const Value w = node.operands[1];
  if (!w->fixed || (node.as<MatMul>() != nullptr && w->rank() != 2)) return std::nullopt;
  if (product(w->shape, 0, w->rank() - 1).value() > kDeepestProduct) return std::nullopt;
  const auto weights = as_quantised(w);
  return weights && weights->block == 0 ? weights : std::nullopt;
}

/// A window that lay wholly in the padding would give minus infinity, which no byte stands for.
bool is_full_max_pool(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->combine != Op::Max) return false;
  const Window& window = pool->window;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const Dim last_start = (node.output()->shape[axis + 1] - 1) * window.strides[axis] - window.pads[axis];
    if (window.dilations[axis] != 1 || is_less(window.pads[axis], window.kernel[axis]) != 1 ||
        is_less(last_start, node.operands[0]->shape[axis + 1]) != 1) {
      return false;
    }
  }
  return true;
}

/// Whether a reader of a value of the old graph would rather have bytes, or none needs anything else.
bool is_wanted_in_bytes(Value x, const Uses& uses) {
  if (uses.is_output(x)) return false;
  bool only_formulas = true;
  for (const Node* reader : uses.readers(x)) {
    if (reader->as<Reshape>() != nullptr && is_wanted_in_bytes(reader->output(), uses)) return true;
    if (std::ranges::count(reader->operands, x) == 0) continue;
    if (integer_weights(*reader) || is_full_max_pool(*reader) || reader->as<Concat>() != nullptr) return true;
    only_formulas = false;
  }
  return only_formulas;
}

/// The node with a product or a maximum of the bytes behind its operand. Its epilogue widens the result.
Node on_bytes(Builder& b, Node node) {
  const auto x = node.operands.empty() ? std::nullopt : as_widened(b, node.operands[0]);
  if (!x || !x->widening.scale) return node;
  const Expr& scale = x->widening.scale;
  if (is_full_max_pool(node) && scale->op == Op::Constant && scale->constant.real > 0) {
    node.operands = {x->bytes};
    node.formula = with_epilogue(node, x->widening.applied_to(argument(0, x->bytes->type)));
  } else if (const auto weights = integer_weights(node)) {
    const Shape& shape = node.operands[1]->shape;
    const Expr scales = at_index(weights->scale, Index(shape.size(), coordinate(0))) * scale;
    const Widening centring{.zero_point = x->widening.zero_point};
    node.operands = {b.map(x->bytes->shape, centring.applied_to(element_of(x->bytes))),
                     b.map(shape, cast(weights->levels, DType::Int16))};
    const Expr factor = broadcast_element(b.map({shape.back()}, scales), node.output()->shape);
    node.formula = with_epilogue(node, cast(argument(0, DType::Int32), DType::Float32) * factor);
  }
  return node;
}

/// A Map that quantises a Concat of widened parts, as the Concat of those parts quantised again.
Value concat_of_bytes(Rewriter& b, const Node& node, const Expr& quantised) {
  const Exprs loads = loads_of(quantised);
  if (node.as<Map>() == nullptr || loads.size() != 1) return nullptr;
  const Value whole = loads[0]->source;
  const Node* concat = produced_by<Concat>(whole);
  if (concat == nullptr || whole->shape != node.output()->shape || loads[0] != element_of(whole)) return nullptr;
  const auto of_element = [&](const Expr& element) {
    return rewrite(quantised, [&](const Expr& part) { return part == loads[0] ? element : part; });
  };
  if (!b.has_one_use(whole) || of_element(argument(0, whole->type))->variables != kArgumentBit) return nullptr;
  Values parts;
  for (const Value part : concat->operands) {
    const auto x = as_widened(b, part);
    parts.push_back(
        b.map(part->shape, of_element(x ? x->widening.applied_to(element_of(x->bytes)) : element_of(part))));
  }
  return b.concat(parts, concat->as<Concat>()->axis);
}

Values keep(Rewriter& b, const Node& original) {
  if (original.outputs.size() != 1 || original.output()->fixed) return {};
  Node node = on_bytes(b, original);
  if (!node.formula) return {};
  node.formula = rewrite(node.formula, [&](const Expr& part) {
    const auto x = part->op == Op::Load ? as_widened(b, part->source) : std::nullopt;
    return x ? x->widening.applied_to(load(x->bytes, part->operands)) : part;
  });

  const Shape& shape = node.output()->shape;
  const auto result = as_widening(node.formula);
  if (!result || !is_wanted_in_bytes(node.output(), b.old_uses())) return b.copy(node);
  Value bytes = concat_of_bytes(b, node, result->bytes);
  if (bytes == nullptr) bytes = b.add(node.primitive, node.operands, result->bytes, {{result->bytes->type, shape}})[0];
  return {b.map(shape, result->applied_to(element_of(bytes)))};
}

}  // namespace

Graph keep_bytes(const Graph& graph) { return Rewriter::run(graph, keep); }

}  // namespace netkiln
