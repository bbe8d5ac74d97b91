#pragma once

#include "graph/build/builder.hpp"

// What the Builder can know of a node's results before a run.

namespace netkiln {

/// Tensors up to this size are followed element by element when they hold symbolic sizes.
inline constexpr int64_t kSymbolicElements = 64;

/// Whether the node has to run even if nothing reads its results.
bool has_effect(const Node& node);

/// Whether the results are the same in every run.
bool is_fixed(const Node& node, const std::vector<TensorType>& results);

/// Whether to compute a fixed node now, and not at load. Padding a matrix for a kernel's tile is worth that. Widening
/// 8-bit weights, or filling a large tensor, is not.
bool worth_folding(const Node& node);

/// As known_tensor(), but gives nothing where that would refuse the model for taking too long.
std::optional<Tensor> cheaply_known_tensor(Value value);

/// The elements of a small result whose inputs are all known, or nothing.
std::vector<Expr> symbolic_elements(const Node& node, const TensorType& result);

}  // namespace netkiln
