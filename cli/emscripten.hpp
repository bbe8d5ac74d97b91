#pragma once

#include "backends/common/compile_job.hpp"
#include "converter/disk.hpp"

namespace netkiln {

/// Does the job with Emscripten, in an empty folder, and returns the modules. `program` is argv[0].
Files compile_modules(Disk& disk, const Path& folder, const CompileJob& job, const std::string& program);

}  // namespace netkiln
