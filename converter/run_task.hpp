#pragma once

#include "backends/common/artifact.hpp"
#include "converter/job.hpp"

// How --verify has a folder run. converter/assets/verify/run.ts is the other side.

namespace netkiln {

using Tensors = std::vector<Tensor>;

/// `load` has the options of load(), and whether it needs a browser. Of each run's feeds, those that have a name are
/// fed.
RunJob make_run_job(const Files& folder, Json load, const std::vector<std::string>& input_names,
                    const std::vector<Tensors>& runs);

struct RunReport {
  /// For each run. A page verifies on its own device, and has none from a back end that the device lacks.
  std::vector<Tensors> results;
  Json milliseconds, notes;
};

RunReport read_run_report(const Files& answer);

}  // namespace netkiln
