#pragma once

#include "graph/passes/quantised.hpp"

// The form in which a product's compressed matrix is downloaded and kept: panels of 8 columns.

namespace netkiln {

inline constexpr int64_t kPanelColumns = 8;
/// A decoding formula takes the depth in steps of so many.
inline constexpr int64_t kPanelStep = 8;

/// Integer weights, as templates/wasm/lib/byte_tile.hpp and nibble_product.hpp lay them out.
struct PackedLevels {
  int64_t bits;
  int64_t block;         ///< Along the depth, for scales and zero points. It may cover the whole depth.
  bool has_zero_points;  ///< Without, they are 0 for bytes and 8 for nibbles.
  bool small = true;     ///< No byte is further than 64 from zero.
  Value words;           ///< int32 [panels, steps, 8]
  Value column_sums;     ///< int32 [panels * 8], of the bytes.
  Value zero_points;     ///< int16 [panels, blocks, 8]
  Value scales;          ///< float32 [panels, blocks, 8], or null for int16 weights.
};

/// Nothing if the levels of a block span more than 8 bits. The weights are [..., columns], and all other axes are
/// depth.
std::optional<PackedLevels> pack_levels(Builder& b, Value weights, const QuantisedWeights& quantised);

/// Whether a formula only unpacks what was stored, in under 3 bytes an element. A table that is computed stays
/// expanded.
bool is_compressed(Value matrix, const Expr& formula);

/// A matrix's element as a formula of the coordinates panel, step, offset within the step, and column within the panel.
/// It has the type of the matrix.
Expr decoding_of(const PackedLevels& levels);
/// The same for any matrix that is kept compressed. Null for one that is expanded at load.
Expr kept_decoding(Builder& b, Value matrix);
/// The element at `index` of the matrix that such a formula decodes.
Expr decoded_at(const Expr& decoding, const Index& index);

}  // namespace netkiln
