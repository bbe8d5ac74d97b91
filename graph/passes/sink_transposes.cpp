// A node that reads a transposed value is done in the untransposed order, and transposed afterwards. The earlier
// transpose then has no reader left, and the new one moves on in the same way.

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

bool is_coordinate_or_zero(const Expr& position) { return position->op == Op::Coordinate || is_number(position, 0); }

/// The Load that `x` is, if it only reorders the axes of another value.
Expr as_transpose(Value x) {
  const Node* map = produced_by<Map>(x);
  if (map == nullptr || x->fixed || map->formula->op != Op::Load) return {};
  const Expr& load = map->formula;
  Axes read;
  for (const size_t axis : spanning_axes(load->source->shape)) {
    const Expr& position = load->operands[axis];
    if (position->op != Op::Coordinate || x->shape[position->id] != load->source->shape[axis]) return {};
    read.push_back(position->id);
  }
  return std::ranges::is_permutation(read, spanning_axes(x->shape)) ? load : Expr();
}

Expr untransposed(const Expr& load) {
  const Expr transposed = as_transpose(load->source);
  return transposed ? at_index(transposed, load->operands) : load;
}

/// The order of a Map's axes in which it would walk through memory as `load` does. Axes of size 1 keep their place.
std::optional<Axes> order_of(const Expr& load, const Shape& shape) {
  Axes walked;
  for (const Expr& position : load->operands) {
    const uint64_t used = position->variables & kCoordinateBits;
    if (used == 0) continue;
    if (!std::has_single_bit(used)) return std::nullopt;
    walked.push_back(std::countr_zero(used));
  }
  const Axes places = spanning_axes(shape);
  if (!std::ranges::is_permutation(walked, places)) return std::nullopt;
  Axes order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t k = 0; k < places.size(); ++k) order[places[k]] = walked[k];
  return order;
}

std::optional<Axes> order_of(Value x) {
  const Expr transposed = as_transpose(x);
  return transposed ? order_of(transposed, x->shape) : std::nullopt;
}

Index reordered_coordinates(const Axes& order) {
  Index index;
  for (const size_t place : inverse(order)) index.push_back(coordinate(place));
  return index;
}

Value reordered(Builder& b, Value x, const Axes& order) {
  const Expr element = load(x, reordered_coordinates(order));
  return b.map(at_axes(x->shape, order), element->op == Op::Load ? untransposed(element) : element);
}

/// Stores a bias or a table in the order in which it is read, without axes of size 1.
Expr in_reading_order(Builder& b, const Expr& element) {
  const Value source = element->source;
  if (!source->fixed || !std::ranges::all_of(element->operands, is_coordinate_or_zero)) return element;
  Axes axes = spanning_axes(source->shape);
  std::ranges::stable_sort(axes, {}, [&](size_t axis) { return element->operands[axis]->id; });
  Index stored = coordinates(Shape(source->rank(), 1));
  for (size_t k = 0; k < axes.size(); ++k) stored[axes[k]] = coordinate(k);
  return load(b.map(at_axes(source->shape, axes), load(source, stored)), at_axes(element->operands, axes));
}

Values sink_map(Builder& b, const Node& node) {
  const Shape& shape = node.output()->shape;
  std::optional<Axes> order;
  Expr body = rewrite(node.formula, [&](const Expr& part) {
    if (part->op != Op::Load || !as_transpose(part->source)) return part;
    const Expr direct = untransposed(part);
    if (!order && direct->op == Op::Load) order = order_of(direct, shape);
    return direct;
  });
  if (!order) return {};
  body = rewrite(at_index(body, reordered_coordinates(*order)),
                 [&](const Expr& part) { return part->op == Op::Load ? in_reading_order(b, part) : part; });
  return {transpose(b, b.map(at_axes(shape, *order), body), inverse(*order))};
}

/// Possible where each group of axes that the reshape splits or merges lies together before the transpose too.
Values sink_reshape(Builder& b, Value x, const Axes& order, const Shape& shape) {
  Axes rank_of(x->rank());  // Of each spanning axis, in memory.
  size_t next = 0;
  for (const size_t axis : order) rank_of[axis] = x->shape[axis] == 1 ? 0 : next++;
  std::vector<AxisGroup> groups = reshape_groups(x->shape, shape);
  for (const AxisGroup& group : groups) {
    if (group.from.empty() || group.to.empty()) return {};
    const auto [low, high] = std::ranges::minmax(at_axes(rank_of, group.from));
    if (high - low + 1 != group.from.size()) return {};
  }
  std::ranges::sort(groups, {}, [&](const AxisGroup& group) { return rank_of[group.from[0]]; });
  AxisGroup all;
  for (const AxisGroup& group : groups) all = {joined({all.from, group.from}), joined({all.to, group.to})};
  if (std::ranges::is_sorted(all.to)) return {};

  const auto with_unit_axes = [](const Axes& spanning, const Shape& sizes) {
    Axes full;
    for (size_t axis = 0, k = 0; axis < sizes.size(); ++axis) full.push_back(sizes[axis] == 1 ? axis : spanning[k++]);
    return full;
  };
  const Axes result_order = with_unit_axes(all.to, shape);
  const Value stored = b.reshape(reordered(b, x, with_unit_axes(all.from, x->shape)), at_axes(shape, result_order));
  return {transpose(b, stored, inverse(result_order))};
}

/// The primitive on the reordered operand. Work along the last axis is fastest, so that stays where it is.
std::optional<Primitive> reordered(Primitive primitive, const Axes& order) {
  const Axes place = inverse(order);
  size_t* axis = nullptr;
  if (auto* softmax = std::get_if<Softmax>(&primitive)) axis = &softmax->axis;
  if (auto* normalize = std::get_if<Normalize>(&primitive)) axis = &normalize->axis;
  if (axis != nullptr && *axis + 1 == order.size() && place[*axis] != *axis) return std::nullopt;
  if (auto* concat = std::get_if<Concat>(&primitive)) axis = &concat->axis;
  if (axis != nullptr) {
    *axis = place[*axis];
    return primitive;
  }
  return std::nullopt;
}

std::optional<Primitive> reordered(const Reduce& reduce, const Shape& shape, const Axes& order) {
  const auto is_reduced = [&](size_t axis) { return axis >= reduce.first && axis < reduce.last && shape[axis] != 1; };
  const auto first = std::ranges::find_if(order, is_reduced);
  const auto last = std::find_if(order.rbegin(), order.rend(), is_reduced).base();
  if (first >= last || std::any_of(first, last, [&](size_t axis) { return !is_reduced(axis) && shape[axis] != 1; })) {
    return std::nullopt;
  }
  return Reduce{reduce.combine, static_cast<size_t>(first - order.begin()), static_cast<size_t>(last - order.begin())};
}

/// The new part of a cache is far less to transpose than the whole, on its way in and again on its way out.
bool extends_a_cache(const Rewriter& b, const Node& node) {
  if (node.as<Concat>() == nullptr || !b.old_uses().is_output(node.output())) return false;
  const Value past = underlying(node.operands[0]);
  return past->producer == nullptr && !past->constant;
}

Values sink(Rewriter& b, const Node& node) {
  if (node.as<Map>() != nullptr) return sink_map(b, node);
  if (node.formula || extends_a_cache(b, node)) return {};
  std::optional<Axes> order;
  for (const Value operand : node.operands) {
    if (!order) order = order_of(operand);
  }
  if (!order) return {};
  if (node.as<Reshape>() != nullptr) return sink_reshape(b, node.operands[0], *order, node.output()->shape);

  const auto* reduce = node.as<Reduce>();
  const auto primitive =
      reduce != nullptr ? reordered(*reduce, node.operands[0]->shape, *order) : reordered(node.primitive, *order);
  if (!primitive) return {};
  Values operands;
  for (const Value operand : node.operands) operands.push_back(reordered(b, operand, *order));
  const Value result =
      b.add(*primitive, operands, {}, {{node.output()->type, at_axes(node.output()->shape, *order)}})[0];
  return {transpose(b, result, inverse(*order))};
}

}  // namespace

Graph sink_transposes(const Graph& graph) { return Rewriter::run(graph, sink); }

}  // namespace netkiln
