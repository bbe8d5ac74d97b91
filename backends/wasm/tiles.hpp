#pragma once

#include "backends/wasm/calls.hpp"

namespace netkiln::wasm {

/// The register tile of templates/wasm/lib/tile.hpp.
struct TileShape {
  int64_t rows, vectors, group;

  int64_t columns() const { return group == 4 ? vectors : 4 * vectors; }
  Sizes sizes() const { return {{"tile_rows", rows}, {"tile_vectors", vectors}, {"tile_group", group}}; }
  /// An estimate for a whole product.
  double cycles(const Dim& product_rows, int64_t product_columns, int64_t depth) const;
};

/// The cheapest tile. `run` is the length of the pieces in which the depth is contiguous. Weights that are
/// `shared` with other nodes always get panels of 8 columns, so that all can read one copy.
TileShape choose_tile(DType type, const Dim& rows, int64_t columns, int64_t run, bool shared);
/// Matrices [..., depth, columns] to [..., panels, steps, the tile's columns, group], padded with zeros.
Value pack_panels(Builder& b, Value matrices, const TileShape& tile);
/// How many columns of packed weights to keep in the level 2 cache while the rows go by.
int64_t block_columns(const TileShape& tile, const Dim& columns, const Dim& column_bytes);

}  // namespace netkiln::wasm
