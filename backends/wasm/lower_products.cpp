// MatMul, attention and Recurrent: tile shapes, weight packing and cache blocking.

#include <algorithm>

#include "backends/common/operation_count.hpp"
#include "backends/common/shape_program.hpp"
#include "backends/wasm/lower.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/passes/indexing.hpp"

namespace netkiln::wasm {
namespace {

/// Half of a small level 2 cache.
constexpr int64_t kCachedBytes = 192 << 10;

/// The sizes of templates/wasm/lib/eigen_product.hpp, and the stack that its blocks and Eigen's copies of them take.
constexpr int64_t kEigenRows = 64;
constexpr int64_t kEigenColumns = 128;
constexpr int64_t kEigenScratch = 640 << 10;

Values lower_eigen_matmul(Builder& b, const Node& node, const Dim& batch, const Dim& rows, const Dim& batch_stride) {
  const DType type = product_type(node.operands[0]->type);
  return call(b, node, "eigen_gemm", {cast(b, node.operands[0], type), cast(b, node.operands[1], type)},
              {{"batch_stride", batch_stride},
               {"rows", rows},
               {"depth", node.operands[0]->shape.back()},
               {"scratch", kEigenScratch},
               {"tiles", batch * ceil_div(rows, kEigenRows) * ceil_div(node.output()->shape.back(), kEigenColumns)}});
}

/// The scores of attention as a formula of Q * K, and the MatMul that makes that.
struct Scores {
  Expr formula;
  const Node* product;
};

std::optional<Scores> as_scores(const Rewriter& b, Value x) {
  if (!b.has_one_use(x)) return std::nullopt;
  if (const Node* product = produced_by<MatMul>(x)) {
    return Scores{product->formula ? product->formula : argument(0, x->type), product};
  }
  const Node* map = produced_by<Map>(x);
  for (const Expr& element : map != nullptr ? loads_of(map->formula) : Exprs{}) {
    const Value source = element->source;
    if (source->shape != x->shape || element != element_of(source) || produced_by<MatMul>(source) == nullptr) continue;
    auto scores = as_scores(b, source);
    if (!scores) continue;
    scores->formula = rewrite(map->formula, [&](const Expr& part) { return part == element ? scores->formula : part; });
    return scores;
  }
  return std::nullopt;
}

}  // namespace

double TileShape::cycles(const Dim& product_rows, int64_t product_columns, int64_t depth) const {
  // Two multiply-adds or two loads a cycle, four cycles before a sum is ready again, and a little for the loop.
  const auto sums = static_cast<double>(rows * vectors);
  const double step = std::max({sums / 2, static_cast<double>(rows + vectors) / 2, rows == 1 ? 0.0 : 4.0}) + 0.25;
  const int64_t row_count = product_rows.is_constant() ? product_rows.value() : 600;
  const auto tiles = static_cast<double>(whole_blocks(row_count, rows) * whole_blocks(product_columns, columns()));
  return tiles * (step * static_cast<double>(whole_blocks(depth, group)) + (group == 4 ? 5 : 1.5) * sums + 6);
}

TileShape choose_tile(DType type, const Dim& rows, int64_t columns, int64_t run) {
  const int64_t group = type == DType::Int16 ? 2 : 1;
  const bool suits_dots = type == DType::Float32 && columns < 4 && run % 4 == 0;
  if (rows == 1 && suits_dots) return {1, columns, 4};
  // The wider, the more multiply-adds share a load of the row's element.
  if (rows == 1) return {1, columns <= 4 ? 1 : columns % 16 == 0 || columns > 128 ? 4 : 2, group};

  // V8 on x86-64 keeps about 14 vectors in registers, and an int16 product needs one of them for itself.
  std::vector<TileShape> tiles{{5, 2, group}, {4, 2, group}, {3, 3, group}, {2, 4, group}, {8, 1, group}};
  if (suits_dots) tiles.push_back({columns == 3 ? 3 : 8 / columns, columns, 4});
  std::erase_if(tiles, [&](const TileShape& tile) { return tile.rows > std::max<int64_t>(rows.highest(), 2); });
  const auto cycles = [&](const TileShape& tile) { return tile.cycles(rows, columns, std::max<int64_t>(run, 64)); };
  return std::ranges::min(tiles, {}, cycles);
}

Value pack_panels(Builder& b, Value matrices, const TileShape& tile) {
  const size_t batch_rank = matrices->rank() - 2;
  const Shape batch = sublist(matrices->shape, 0, batch_rank);
  const Dim steps = ceil_div(matrices->shape[batch_rank], tile.group);
  const Dim panels = ceil_div(matrices->shape.back(), tile.columns());
  const Shape padded_shape = joined<Dim>({batch, {steps * tile.group, panels * tile.columns()}});
  const Value padded = pad_to(b, matrices, Shape(matrices->rank(), 0), padded_shape, 0);
  const Shape shape = joined<Dim>({batch, {panels, steps, tile.columns(), tile.group}});
  const Index at = sublist(coordinates(shape), batch_rank);
  const Index index = joined<Expr>({coordinates(batch), {at[1] * tile.group + at[3], at[0] * tile.columns() + at[2]}});
  // In one Map: folding the padding by itself would be one more copy of the weights.
  const Node* pad = padded != matrices ? produced_by<Map>(padded) : nullptr;
  return b.map(shape, pad != nullptr ? at_index(pad->formula, index) : load(padded, index));
}

int64_t block_columns(const TileShape& tile, const Dim& columns, const Dim& column_bytes) {
  const int64_t most =
      std::max<int64_t>(kCachedBytes / std::max<int64_t>(typical(column_bytes), 1) / tile.columns(), 2);
  if (!columns.is_constant()) return most * tile.columns();
  // Equal blocks, so that threads get equal shares.
  const int64_t panels = whole_blocks(columns.value(), tile.columns());
  return whole_blocks(panels, whole_blocks(panels, most)) * tile.columns();
}

Values lower_matmul(Builder& b, const Node& node, KernelSet kernels) {
  const Value left = node.operands[0];
  Value right = node.operands[1];
  const bool batched = right->rank() > 2;
  const Dim batch = batched ? product(left->shape, 0, left->rank() - 2) : 1;
  const Dim rows = product(left->shape, batched ? left->rank() - 2 : 0, left->rank() - 1);
  const Dim depth = left->shape.back();
  const Dim columns = right->shape.back();
  if (kernels == KernelSet::Eigen || (left->type != DType::Float32 && left->type != DType::Int16)) {
    return lower_eigen_matmul(b, node, batch, rows, batched ? depth * columns : 0);
  }

  const TileShape tile = choose_tile(left->type, rows, columns.is_constant() ? columns.value() : 64,
                                     depth.is_constant() ? depth.value() : 1);
  // Packing an activation costs a pass over it, which pays only if it is large and many rows will read it.
  const bool packs = right->fixed || tile.group != 1 || (typical(depth * columns) > 16384 && typical(rows) > 16);
  if (packs) right = pack_panels(b, right, tile);
  const Dim panel_size = round_up(depth, tile.group) * tile.columns();
  const int64_t column_block = block_columns(tile, columns, depth * bytes_of(left->type));
  // Enough rows for a tile to be worth its overhead.
  const int64_t row_block =
      tile.rows * std::clamp<int64_t>(4096 / std::max<int64_t>(typical(depth) * column_block, 1), 1, 16);
  return call(
      b, node, "gemm", {left, right},
      joined<Sizes::value_type>({tile.sizes(),
                                 {{"step_stride", packs ? tile.columns() * tile.group : columns},
                                  {"panel_stride", packs ? panel_size : tile.columns()},
                                  {"batch_stride", batched ? product(right->shape, left->rank() - 2) : 0},
                                  {"rows", rows},
                                  {"depth", depth},
                                  {"block_rows", row_block},
                                  {"block_columns", column_block},
                                  {"tiles", batch * ceil_div(rows, row_block) * ceil_div(columns, column_block)}}}));
}

Values fuse_attention(Rewriter& b, const Node& node) {
  constexpr int64_t kKeyChunk = 256;
  if (node.as<MatMul>() == nullptr || node.operands[0]->type != DType::Float32) return {};
  const Value weights = node.operands[0];
  const Value v = node.operands[1];
  const Node* softmax = produced_by<Softmax>(weights);
  if (softmax == nullptr || *softmax->as<Softmax>() != Softmax{weights->rank() - 1} || !b.has_one_use(weights))
    return {};
  const auto scores = as_scores(b, softmax->operands[0]);
  if (!scores) return {};
  const Value q = scores->product->operands[0];
  const Value k = scores->product->operands[1];
  const Dim depth = q->shape.back();
  const Dim columns = v->shape.back();
  const bool one_head = product(q->shape, 0, q->rank() - 2) == 1;
  if (q->type != DType::Float32 || (!one_head && (k->rank() != q->rank() || v->rank() != q->rank()))) return {};
  if (depth.highest() > 1024 || columns.highest() > 1024 || !is_static({depth, columns})) return {};

  const Dim queries = q->shape[q->rank() - 2];
  const TileShape tile =
      queries == 1 ? TileShape{1, 2, 1}
                   : TileShape{queries.is_constant() && queries.value() % 4 == 0 && queries.value() < 40 ? 4 : 5, 2, 1};
  b.absorb(*softmax);
  b.absorb(*scores->product);
  const Sizes sizes{{"queries", queries},
                    {"keys", k->shape.back()},
                    {"key_chunk", kKeyChunk},
                    {"depth", depth},
                    {"operations", operation_count(node) + operation_count(*scores->product)},
                    {"scratch", (depth + kKeyChunk + columns * 2 + 8) * tile.rows * 4},
                    {"tiles", product(q->shape, 0, q->rank() - 2) * ceil_div(queries, tile.rows)}};
  return call(b, node, "attention", {q, k, v}, joined({tile.sizes(), sizes}), {{"score", scores->formula}});
}

Values lower_recurrent(Builder& b, const Node& node, KernelSet kernels) {
  const Recurrent& recurrent = *node.as<Recurrent>();
  const Value x = node.operands[0];
  const Value r = node.operands[1];
  const Dim batch = x->shape[1];
  const int64_t units = r->shape[0].value();
  const int64_t gated = recurrent.gated_hidden ? 1 : 0;
  const int64_t gates = r->shape[1].value() - gated;
  const bool eigen = kernels == KernelSet::Eigen || x->type != DType::Float32;
  const TileShape tile = eigen ? TileShape{8, 1, 1} : choose_tile(x->type, batch, gates * units, 1);
  const auto matrix = [&](int64_t first, int64_t count) {
    const Value plain = b.reshape(slice(b, r, 1, first, count), {units, count * units});
    return eigen ? plain : pack_panels(b, plain, tile);
  };
  const Value weights = matrix(0, gates);

  std::vector<std::pair<std::string, Expr>> formulas;
  for (const Expr& next : recurrent.next) formulas.emplace_back("update", next);
  if (recurrent.gated_hidden) formulas.emplace_back("gated_hidden", recurrent.gated_hidden);
  // See templates/wasm/lib/sweep.hpp. Fewer units' weights stay in the nearest caches anyway.
  const bool may_sweep = batch.lowest() <= 1 && x->shape[0].highest() > 3;
  const bool sweeps = may_sweep && !eigen && gated == 0 && units >= 64 && units % tile.columns() == 0;
  const int64_t scratch_rows = tile.rows + (sweeps ? 2 : 0);
  const Sizes sizes{
      {"steps", x->shape[0]},
      {"batch", batch},
      {"units", units},
      {"inputs", x->shape[2]},
      {"gates", gates},
      {"gated", gated},
      {"states", recurrent.next.size()},
      {"reverse", recurrent.reverse},
      {"scratch", (gates + gated + 1) * units * scratch_rows * bytes_of(x->type) + (eigen ? kEigenScratch : 0)},
      {"tiles", ceil_div(batch, tile.rows)}};
  return call(b, node, eigen ? "eigen_recurrent" : "recurrent",
              {x, weights, gated != 0 ? matrix(gates, 1) : weights, node.operands[2], node.operands[3]},
              eigen ? sizes : joined({tile.sizes(), sizes, Sizes{{"sweeps", sweeps}}}), formulas);
}

}  // namespace netkiln::wasm
