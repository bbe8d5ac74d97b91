#pragma once

#include <cstdint>

/// Bounds on what a model may ask for. They lie above real models; docs/limits.md states them for users.
namespace netkiln::limits {

inline constexpr int kRank = 8;           ///< Of a tensor in a model.
inline constexpr int kInternalRank = 16;  ///< Lowerings split axes, so the IR allows more.
inline constexpr int64_t kSize = 0x7fffffff;
inline constexpr int64_t kTensorBytes = 0x7fffffff;
inline constexpr int kDimTerms = 4096;  ///< Terms in one symbolic size.

}  // namespace netkiln::limits
