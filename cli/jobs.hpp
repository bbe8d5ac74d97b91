#pragma once

#include "converter/disk.hpp"
#include "converter/job.hpp"

namespace netkiln {

/// Compiles with Emscripten, or verifies with Node. `program` is argv[0].
Answer do_job(Disk& disk, const Job& job, const std::string& program);

}  // namespace netkiln
