#include "backends/wasm/lower_products.hpp"

#include <algorithm>

#include "backends/common/shape_program.hpp"
#include "backends/wasm/tiles.hpp"
#include "graph/build/indexing.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

/// The sizes of templates/wasm/lib/eigen_product.hpp, and the stack that its blocks and Eigen's copies of them take.
constexpr int64_t kEigenRows = 64;
constexpr int64_t kEigenColumns = 128;
constexpr int64_t kEigenScratch = 640 << 10;

Values lower_eigen_matmul(Builder& b, const Node& node, const Dim& batch, const Dim& rows, const Dim& batch_stride) {
  const DType type = product_type(node.operands[0]->type);
  return add_call(b, node, {cast(b, node.operands[0], type), cast(b, node.operands[1], type)},
                  {.kernel = "eigen_gemm",
                   .sizes = {{"batch_stride", batch_stride}, {"rows", rows}, {"depth", node.operands[0]->shape.back()}},
                   .tiles = batch * ceil_div(rows, kEigenRows) * ceil_div(node.output()->shape.back(), kEigenColumns),
                   .scratch_bytes = kEigenScratch});
}

}  // namespace

Values lower_matmul(Builder& b, const Node& node, KernelSet kernels, bool shared) {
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
                                     depth.is_constant() ? depth.value() : 1, shared);
  // Packing an activation costs a pass over it, which pays only if it is large and many rows will read it.
  const bool packs = right->fixed || tile.group != 1 || (typical(depth * columns) > 16384 && typical(rows) > 16);
  if (packs) right = pack_panels(b, right, tile);
  const Dim panel_size = round_up(depth, tile.group) * tile.columns();
  const int64_t column_block = block_columns(tile, columns, depth * bytes_of(left->type));
  // Enough rows for a tile to be worth its overhead.
  const int64_t row_block =
      tile.rows * std::clamp<int64_t>(4096 / std::max<int64_t>(typical(depth) * column_block, 1), 1, 16);
  const Sizes sizes{{"step_stride", packs ? tile.columns() * tile.group : columns},
                    {"panel_stride", packs ? panel_size : tile.columns()},
                    {"batch_stride", batched ? product(right->shape, left->rank() - 2) : 0},
                    {"rows", rows},
                    {"depth", depth},
                    {"block_rows", row_block},
                    {"block_columns", column_block}};
  return add_call(b, node, {left, right},
                  {.kernel = "gemm",
                   .sizes = joined({tile.sizes(), sizes}),
                   .tiles = batch * ceil_div(rows, row_block) * ceil_div(columns, column_block)});
}

Values lower_recurrent(Builder& b, const Node& node, KernelSet kernels, bool shared) {
  const Recurrent& recurrent = *node.as<Recurrent>();
  const Value x = node.operands[0];
  const Value r = node.operands[1];
  const Dim batch = x->shape[1];
  const int64_t units = r->shape[0].value();
  const int64_t gated = recurrent.gated_hidden ? 1 : 0;
  const int64_t gates = r->shape[1].value() - gated;
  const bool eigen = kernels == KernelSet::Eigen || x->type != DType::Float32;
  const TileShape tile = eigen ? TileShape{8, 1, 1} : choose_tile(x->type, batch, gates * units, 1, shared);
  const auto matrix = [&](int64_t first, int64_t count) {
    const Value plain = b.reshape(slice(b, r, 1, first, count), {units, count * units});
    return eigen ? plain : pack_panels(b, plain, tile);
  };
  const Value weights = matrix(0, gates);

  Call::Formulas formulas;
  for (const Expr& next : recurrent.next) formulas.emplace_back("update", next);
  if (recurrent.gated_hidden) formulas.emplace_back("gated_hidden", recurrent.gated_hidden);
  // See templates/wasm/lib/sweep.hpp. Fewer units' weights stay in the nearest caches anyway.
  const bool may_sweep = batch.lowest() <= 1 && x->shape[0].highest() > 3;
  const bool sweeps = may_sweep && !eigen && gated == 0 && units >= 64 && units % tile.columns() == 0;
  const int64_t scratch_rows = tile.rows + (sweeps ? 2 : 0);
  const Sizes sizes{{"steps", x->shape[0]},
                    {"batch", batch},
                    {"units", units},
                    {"inputs", x->shape[2]},
                    {"gates", gates},
                    {"gated", gated},
                    {"states", recurrent.next.size()},
                    {"reverse", recurrent.reverse}};
  return add_call(
      b, node, {x, weights, gated != 0 ? matrix(gates, 1) : weights, node.operands[2], node.operands[3]},
      {.kernel = eigen ? "eigen_recurrent" : "recurrent",
       .sizes = eigen ? sizes : joined({tile.sizes(), sizes, Sizes{{"sweeps", sweeps}}}),
       .formulas = formulas,
       .tiles = ceil_div(batch, tile.rows),
       .scratch_bytes = (gates + gated + 1) * units * scratch_rows * bytes_of(x->type) + (eigen ? kEigenScratch : 0)});
}

}  // namespace netkiln::wasm
