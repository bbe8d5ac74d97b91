#pragma once

#include "graph/build/tensor_ops.hpp"

// A shader computes each result by itself, so whatever moves elements by their values is a sort and then a search.

namespace netkiln::gpu {

/// The counter of count_leading(), by which the formula generator knows such a fold.
inline constexpr int kSearchLoop = 15;

/// For how many positions from 0 on a condition holds, given that it fails for all after the first that fails. It is a
/// sum to everything but the formula generator, which makes it a binary search. These don't nest.
Expr count_leading(const Expr& extent, const std::function<Expr(const Expr& position)>& holds);

/// Sorts each row of the int32 formula `key`, of shape [R, N], in rising order. Equal keys keep their order. The result
/// is [R, N, 2]: each key, and the position that it came from.
Value sorted_rows(Builder& b, const Shape& shape, const Expr& key);

}  // namespace netkiln::gpu
