// In a decoder's step, a launch costs more than its arithmetic. So what is appended to a cache, and attention's
// queries, are computed where they are needed, even if an element is then computed twice, as in a rotary embedding.

#include <algorithm>

#include "backends/gpu/lower.hpp"

namespace netkiln::gpu {
namespace {

constexpr size_t kMostNodes = 256;

/// The formula with the Map that makes `source` in place of its loads, or null.
Expr with_producer(Rewriter& b, const Expr& formula, Value source) {
  const Value made = underlying(source);
  const Node* map = produced_by<Map>(made);
  if (map == nullptr || made->fixed || depends_on(map->formula, kFoldBit)) return {};
  if (!b.has_one_use(source) || !b.has_one_use(made)) return {};
  return rewrite(formula, [&](const Expr& part) {
    if (part->op != Op::Load || part->source != source) return part;
    return at_index(map->formula,
                    made == source ? part->operands : reshaped_index(made->shape, source->shape, part->operands));
  });
}

Values fuse(Rewriter& b, const Node& node) {
  if (!is_call(node, "append") && !is_call(node, "attention")) return {};
  Call call = *node.as<Call>();
  Expr& formula = call.formulas[0].second;
  // An append writes to its operand's home, so it must not read that.
  const Value written = call.kernel == "append" ? underlying(node.operands[0]) : nullptr;
  for (Values waiting = sources_of(formula); !waiting.empty();) {
    const Value source = waiting.back();
    waiting.pop_back();
    const Expr fused = with_producer(b, formula, source);
    if (!fused || nodes_of(fused).size() > kMostNodes || std::ranges::count(sources_of(fused), written, underlying) > 0)
      continue;
    const Expr before = std::exchange(formula, fused);
    if (source_count(call, node.operands.size(), node.formula) > kMostSources) {
      formula = before;
      continue;
    }
    b.absorb(*underlying(source)->producer);
    waiting = joined({waiting, underlying(source)->producer->inputs});
  }
  return b.add(call, node.operands, node.formula, {{node.output()->type, node.output()->shape}});
}

}  // namespace

size_t source_count(const Call& call, size_t operands, const Expr& epilogue) {
  Values sources = sources_of(epilogue);
  for (const auto& [name, formula] : call.formulas) sources = joined({sources, sources_of(formula)});
  std::ranges::sort(sources, {}, &ValueInfo::id);
  return operands + sources.size() - std::ranges::unique(sources).size();
}

Graph fuse_sources(const Graph& graph) { return Rewriter::run(graph, fuse); }

}  // namespace netkiln::gpu
