#pragma once

#include "converter/folder.hpp"
#include "converter/layer_comparison.hpp"
#include "converter/options.hpp"

namespace netkiln {

/// Converts and runs the probe of a LayerComparison, after results have differed.
class Diagnosis {
 public:
  /// `load` is as for make_run_job(), and gave the results `actual`.
  Diagnosis(LayerComparison comparison, Tensors actual, Json load, const Options& options);

  Job next_job();
  /// Gives the finding once there is one, and until then wants more jobs.
  std::optional<Finding> take(Answer answer);

 private:
  LayerComparison comparison_;
  Tensors actual_;
  Json load_;
  FolderContent content_;
  Files folder_;
};

}  // namespace netkiln
