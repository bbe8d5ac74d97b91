#include "backends/wasm/tiles.hpp"

#include <algorithm>

#include "backends/common/shape_program.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

/// Half of a small level 2 cache.
constexpr int64_t kCachedBytes = 192 << 10;

}  // namespace

double TileShape::cycles(const Dim& product_rows, int64_t product_columns, int64_t depth) const {
  // Two multiply-adds or two loads a cycle, four cycles before a sum is ready again, and a little for the loop.
  const auto sums = static_cast<double>(rows * vectors);
  const double step = std::max({sums / 2, static_cast<double>(rows + vectors) / 2, rows == 1 ? 0.0 : 4.0}) + 0.25;
  const int64_t row_count = product_rows.is_constant() ? product_rows.value() : 600;
  const auto tiles = static_cast<double>(whole_blocks(row_count, rows) * whole_blocks(product_columns, columns()));
  return tiles * (step * static_cast<double>(whole_blocks(depth, group)) + (group == 4 ? 5 : 1.5) * sums + 6);
}

TileShape choose_tile(DType type, const Dim& rows, int64_t columns, int64_t run, bool shared) {
  const int64_t group = type == DType::Int16 ? 2 : 1;
  const bool suits_dots = type == DType::Float32 && columns < 4 && run % 4 == 0 && !shared;
  if (rows == 1 && shared) return {1, 2, group};
  if (rows == 1 && suits_dots) return {1, columns, 4};
  // The wider, the more multiply-adds share a load of the row's element.
  if (rows == 1) return {1, columns <= 4 ? 1 : columns % 16 == 0 || columns > 128 ? 4 : 2, group};

  // V8 on x86-64 keeps about 14 vectors in registers, and an int16 product needs one of them for itself.
  std::vector<TileShape> tiles{{5, 2, group}, {4, 2, group}, {3, 3, group}, {2, 4, group}, {8, 1, group}};
  if (suits_dots) tiles.push_back({columns == 3 ? 3 : 8 / columns, columns, 4});
  std::erase_if(tiles, [&](const TileShape& tile) { return tile.rows > std::max<int64_t>(rows.highest(), 2); });
  if (shared) tiles = {{5, 2, group}, {std::clamp<int64_t>(rows.highest(), 2, 4), 2, group}};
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

}  // namespace netkiln::wasm
