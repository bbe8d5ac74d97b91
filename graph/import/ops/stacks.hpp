// Sequences as tensors, which is how they grow in a loop or leave a branch. Back ends never see a sequence.
#pragma once

#include "graph/import/item.hpp"

namespace netkiln::importer {

Dim length_of(const Sequence& sequence);

/// An empty list doesn't say what its elements look like, so it takes that from `like`.
Stack as_stack(Builder& b, const Sequence& sequence, const TensorType& like = {DType::Float32, {}});

/// The slices of a tensor along its first axis.
Stack unstacked(Builder& b, Value x);
Stack one_after_the_other(Builder& b, const std::vector<Stack>& parts);

/// `count` elements, of which the one at coordinate(0) comes from the int32 `position`.
Stack rearranged(Builder& b, const Stack& stack, const Dim& count, const Expr& position);

/// The size of an element's axis. `position` is an int32 without coordinates.
Dim size_at(Builder& b, const Stack& stack, const Expr& position, size_t axis);
Value element_at(Builder& b, const Stack& stack, const Expr& position);

inline bool is_ragged(const Stack& stack, size_t axis) { return (stack.ragged >> axis & 1) != 0; }

}  // namespace netkiln::importer
