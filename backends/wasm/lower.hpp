#pragma once

#include "backends/wasm/wasm.hpp"
#include "graph/build/rewriter.hpp"

// Kernel choice. Every choice follows from shapes, types and attributes.

namespace netkiln::wasm {

/// Leaves only Map, Reshape, Concat, Call and the primitives that steer a run. A Call names a template in
/// templates/wasm/kernels and fills its size tags. Three more sizes are for the planner: `tiles`, `operations`, and
/// `scratch`, the bytes of the arrays that the kernel keeps on its stack.
Graph lower(Graph graph, KernelSet kernels);

using Sizes = std::vector<std::pair<std::string, Dim>>;

/// A Call with the node's epilogue and results.
Values call(Builder& b, const Node& node, const std::string& kernel, const Values& operands, Sizes sizes,
            std::vector<std::pair<std::string, Expr>> formulas = {});

inline int64_t whole_blocks(int64_t size, int64_t block) { return (size + block - 1) / block; }

/// The number of `enum Combine` in templates/wasm/lib/arithmetic.hpp.
int combine_code(std::optional<Op> combine);

// lower_products.cpp

/// The register tile of templates/wasm/lib/tile.hpp.
struct TileShape {
  int64_t rows, vectors, group;

  int64_t columns() const { return group == 4 ? vectors : 4 * vectors; }
  Sizes sizes() const { return {{"tile_rows", rows}, {"tile_vectors", vectors}, {"tile_group", group}}; }
  /// An estimate for a whole product.
  double cycles(const Dim& product_rows, int64_t product_columns, int64_t depth) const;
};

/// The cheapest tile. `run` is the length of the pieces in which the depth is contiguous.
TileShape choose_tile(DType type, const Dim& rows, int64_t columns, int64_t run);
/// Matrices [..., depth, columns] to [..., panels, steps, the tile's columns, group], padded with zeros.
Value pack_panels(Builder& b, Value matrices, const TileShape& tile);
/// How many columns of packed weights to keep in the level 2 cache while the rows go by.
int64_t block_columns(const TileShape& tile, const Dim& columns, const Dim& column_bytes);

Values lower_matmul(Builder& b, const Node& node, KernelSet kernels);
Values lower_recurrent(Builder& b, const Node& node, KernelSet kernels);
/// The rule that makes one Call of MatMul, Map, Softmax and MatMul.
Values fuse_attention(Rewriter& b, const Node& node);

// lower_windows.cpp

/// Restates a Conv or Pool that no tuned kernel takes as it is. Null if one does.
Value restate_window(Builder& b, const Node& node, KernelSet kernels);
/// The rule that makes one Call of a pointwise convolution, by now a MatMul, and the depthwise one that follows it.
Values fuse_expansion(Rewriter& b, const Node& node);
Values lower_conv(Builder& b, const Node& node);
Values lower_pool(Builder& b, const Node& node);

// lower_dense_conv.cpp

/// The cheapest of direct, gathered and Winograd convolution.
Values lower_dense_conv(Builder& b, const Node& node);

}  // namespace netkiln::wasm
