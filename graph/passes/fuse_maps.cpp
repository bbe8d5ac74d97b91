#include <algorithm>

#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// These bound the size of a kernel, and the bindings that it needs on a GPU.
constexpr size_t kMostNodes = 128;
constexpr size_t kMostSources = 6;

/// Whether each element of the source is read about once at most.
bool reads_once(const Expr& element, const Shape& shape) {
  if (depends_on(element, kCounterBits)) return false;
  if (is_at_most(product(shape), element->source->size()) == 1) return true;
  const auto is_linear = [&](const Expr& position) {
    return as_affine(without_clamps(position), shape.size()).has_value();
  };
  const auto is_used = [&](size_t axis) { return depends_on(element, coordinate_bit(axis)); };
  return std::ranges::all_of(element->operands, is_linear) && std::ranges::all_of(spanning_axes(shape), is_used);
}

/// A fill, or a slice or broadcast that keeps rows whole: reading through it costs nothing.
bool is_free(const Node& map) {
  const Expr& body = map.formula;
  if (body->variables == 0) return true;
  if (body->op != Op::Load || map.output()->fixed || map.output()->rank() == 0) return false;
  const auto position = as_affine(flat_position(body->operands, body->source->shape), map.output()->rank());
  return position && (position->steps.back() == 0 || position->steps.back() == 1);
}

/// Whether a Map's formula reads no further than its sources' first elements along an axis that is empty. One that
/// slices would read past them, and one that gathers would follow a position that isn't there.
bool is_safe_while_empty(const Node& map) {
  const auto is_plain = [](const Expr& position) { return position->op == Op::Coordinate || is_number(position, 0); };
  return std::ranges::all_of(loads_of(map.formula),
                             [&](const Expr& element) { return std::ranges::all_of(element->operands, is_plain); });
}

/// Whether a Map finds several places by its data, and reads a row from each, as one that samples a pixel's channels.
bool looks_up_rows(const Node& map) {
  const Axes axes = spanning_axes(map.output()->shape);
  if (axes.empty()) return false;
  const auto is_looked_up = [&](const Expr& position) {
    return depends_on(position, kLoadBit) && !depends_on(position, coordinate_bit(axes.back()));
  };
  return std::ranges::count_if(loads_of(map.formula), [&](const Expr& element) {
           return std::ranges::any_of(element->operands, is_looked_up);
         }) > 1;
}

/// Whether a Map's rows run across those of the source.
bool reads_across(const Expr& element, const Shape& shape) {
  const Axes axes = spanning_axes(shape);
  const auto position = as_affine(flat_position(element->operands, element->source->shape), shape.size());
  return !axes.empty() && position && position->steps[axes.back()] != 1;
}

class Fuser {
 public:
  Fuser(Rewriter& b, const Node& node, MapFusion fusion) : b_(b), node_(node), fusion_(fusion) {}

  Values fuse() {
    Expr body = node_.formula;
    for (const Value source : node_.inputs) {
      const Node* reshape = produced_by<Reshape>(source);
      const Node* producer = produced_by<Map>(reshape != nullptr ? reshape->operands[0] : source);
      if (producer == nullptr || !is_worthwhile(body, source, *producer)) continue;
      const Expr fused = inlined(body, source, *producer);
      if (!fused || nodes_of(fused).size() > kMostNodes || sources_of(fused).size() > kMostSources) continue;
      body = fused;
      b_.absorb(*producer);
    }
    return body == node_.formula ? Values{} : Values{b_.map(node_.output()->shape, body)};
  }

 private:
  bool is_worthwhile(const Expr& body, Value source, const Node& producer) const {
    if (is_free(producer)) return true;
    if (depends_on(producer.formula, kFoldBit) && depends_on(body, kFoldBit))
      return false;                                             // They may share a counter.
    if (source->fixed && !node_.output()->fixed) return false;  // It would run every time, not once.
    if (!b_.has_one_use(source) || !b_.has_one_use(producer.output())) return false;
    Exprs loads = loads_of(body);
    std::erase_if(loads, [&](const Expr& element) { return element->source != source; });
    if (loads.size() != 1) return false;
    const Shape& shape = node_.output()->shape;
    if (looks_up_rows(producer) && reads_across(loads[0], shape)) return false;  // Each element would look again.
    if (fusion_ == MapFusion::Any) return reads_once(loads[0], shape);
    const auto stays_in_place = [&](const Expr& element) {
      return element->source->size() != source->size() || reads_same_position(element, producer.output()->shape);
    };
    return reads_same_position(loads[0], shape) && std::ranges::all_of(loads_of(producer.formula), stays_in_place);
  }

  /// A producer with a Fold is never read under a counter, so no counter is captured.
  static Expr inlined(const Expr& body, Value source, const Node& producer) {
    bool possible = true;
    const Expr fused = rewrite(body, [&](const Expr& part) {
      if (part->op != Op::Load || part->source != source) return part;
      if (may_read_nothing(part) && (source != producer.output() || !is_safe_while_empty(producer))) possible = false;
      const Expr direct = source == producer.output() ? part : before_reshape(part, producer.output());
      possible = possible && direct;
      if (!direct) return part;
      return direct->op == Op::Load ? at_index(producer.formula, direct->operands) : direct;
    });
    return possible ? fused : Expr();
  }

  Rewriter& b_;
  const Node& node_;
  MapFusion fusion_;
};

}  // namespace

Graph fuse_maps(const Graph& graph, MapFusion fusion) {
  return Rewriter::run(graph, [&](Rewriter& b, const Node& node) {
    return node.as<Map>() != nullptr ? Fuser(b, node, fusion).fuse() : Values{};
  });
}

}  // namespace netkiln
