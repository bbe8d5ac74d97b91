#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>

#include "backends/common/compile_job.hpp"

// What the converter can't do by itself. It hands each job to its host and waits to be called again, because a
// JavaScript host can only answer later.

namespace netkiln {

/// Run a converted folder, for --verify. With `folder` below model/ and `inputs` beside that, Node does so by running
/// verify-driver.mjs. The answer is the files that it writes, whose names all start with "result".
struct RunJob {
  const Files* folder;
  Files inputs;
};

/// The answer to a CompileJob is its modules.
using Job = std::variant<CompileJob, RunJob>;

struct Answer {
  Files files;
  std::string failure;  ///< Why the job couldn't be done, or empty.
};

/// Is told what the converter is about to do, such as "Optimising".
using Progress = std::function<void(std::string_view activity)>;

}  // namespace netkiln
