#include "backends/wasm/lower_stored.hpp"

#include <algorithm>

#include "backends/common/panels.hpp"
#include "backends/common/weight_uses.hpp"
#include "backends/wasm/tiles.hpp"
#include "graph/build/indexing.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/build/stored_weights.hpp"

namespace netkiln::wasm {
namespace {

/// So many columns at most are decoded at once, on the stack.
constexpr int64_t kMostDecodedColumns = 128;

}  // namespace

Values lower_stored_product(Builder& b, const Node& node) {
  const Value weights = node.operands[1];
  if (!weights->fixed || weights->type != DType::Float32 || weights->rank() != 2) return {};
  const Expr decoding = kept_decoding(b, weights);
  if (!decoding) return {};
  const Shape& shape = node.output()->shape;
  const Dim rows = product(shape, 0, shape.size() - 1);
  const int64_t depth = weights->shape[0].value();
  const TileShape tile = choose_tile(DType::Float32, rows, shape.back().value(), depth, /*shared=*/true);
  const int64_t columns = std::min(block_columns(tile, shape.back(), 4 * depth), kMostDecodedColumns);
  const Sizes sizes{{"rows", rows}, {"depth", depth}, {"block_columns", columns}};
  return add_call(b, node, {node.operands[0]},
                  {.kernel = "stored_gemm",
                   .sizes = joined({tile.sizes(), sizes}),
                   .formulas = {{"weights", decoding}},
                   .tiles = ceil_div(shape.back(), columns),
                   .scratch_bytes = 4 * columns * (depth + 1)});
}

Graph read_weights_as_kept(const Graph& graph) {
  const WeightUses uses(graph);
  return Rewriter::run(graph, [&](Rewriter& b, const Node& node) -> Values {
    if (node.as<Map>() == nullptr || node.output()->fixed) return {};
    const auto kept = [&](const Expr& element) {
      if (element->op != Op::Load || !element->source->fixed) return element;
      const Value weights = element->source;
      const Index& at = element->operands;
      if (weights->rank() == 2 && uses.is_multiplied(weights)) {
        if (const Expr decoding = kept_decoding(b, weights)) return decoded_at(decoding, at);
        if (weights->type != DType::Float32) return element;
        const Value panels = pack_panels(b, weights, {.rows = 1, .vectors = kPanelColumns / 4, .group = 1});
        return load(panels, {at[1] / kPanelColumns, at[0], at[1] % kPanelColumns, 0});
      }
      // A lookup decodes only the rows that it is asked for.
      const bool is_lookup =
          std::ranges::any_of(at, [](const Expr& position) { return depends_on(position, kLoadBit); });
      const Expr formula = is_lookup && is_large_weight(weights) ? stored_formula(weights) : Expr();
      return formula ? at_index(formula, at) : element;
    };
    return {b.map(node.output()->shape, rewrite(node.formula, kept))};
  });
}

}  // namespace netkiln::wasm
