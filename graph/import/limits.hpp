#pragma once

#include <cstdint>

#include "graph/ir/limits.hpp"

/// Bounds on what a file may hold. They lie above real models; docs/limits.md states them for users.
namespace netkiln::limits {

inline constexpr int64_t kOnnxBytes = 0x7fffffff;        ///< Protocol Buffers' own limit.
inline constexpr int64_t kFlatBufferBytes = 0x7ffffffe;  ///< A TFLite file has only weights beyond.
inline constexpr int64_t kJsonBytes = 256 << 20;
inline constexpr int64_t kWeightBytes = int64_t{4} << 30;  ///< With external data. It is all that wasm can address.
inline constexpr int64_t kNodes = 200'000;                 ///< With subgraphs, and with functions inlined.
inline constexpr int64_t kFields =
    5'000'000;  ///< Messages and strings in an ONNX file. Each takes far more memory than file.
inline constexpr int64_t kSparseElements = 1 << 25;  ///< Of all sparse tensors, once they are made dense.
inline constexpr int64_t kListLength = 65536;        ///< Of a tensor that lists axes or sizes.
inline constexpr int kJsonDepth = 128;
inline constexpr int kGraphDepth = 24;  ///< Subgraphs and function calls, inside each other.
inline constexpr int kNewestOpset = 29;

}  // namespace netkiln::limits
