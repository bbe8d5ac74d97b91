#pragma once

#include "backends/common/compile_job.hpp"

namespace netkiln::wasm {

/// How to build model.cpp for plain and for relaxed SIMD, and with `threads` both again. The compiler checks that no
/// function needs more stack than `largest_frame`.
std::vector<CompileJob::Module> modules_to_build(int64_t largest_frame, bool threads);

}  // namespace netkiln::wasm
