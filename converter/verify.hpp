#pragma once

#include "converter/diagnosis.hpp"

namespace netkiln {

/// --verify. Made from the model as imported, so that it checks the passes too. The options must outlive it.
class Verifier {
 public:
  Verifier(const Options& options, const FileReader& files, const ImportedModel& model,
           const std::vector<ModelFile::Declaration>& declared_inputs);

  /// The graph whose layers are compared if results differ. Rounded weights change the results, so with those they
  /// must match what this graph gives, and their distance from the original results is reported as the cost.
  void take_graph(const Graph& optimised);

  /// For a back end that --backend auto found unable.
  void leave_out(const std::string& backend);

  /// The folder is run on each back end and build in turn. take() gets each job's answer, and throws Error at a wrong
  /// result.
  bool is_done() const { return summary_["runs"].size() == loads_.size(); }
  Job next_job(const Files& folder, const Progress& progress);
  void take(Answer answer);

  const Json& summary() const { return summary_; }

 private:
  /// The current load's results, and how far they have been checked.
  struct Run {
    RunReport report;
    size_t checked = 0;  ///< In samples.
    double largest_error = 0;
    std::string mismatch;  ///< What is being diagnosed.
  };

  const Json& current_load() const { return loads_.at(summary_["runs"].size()); }
  std::string label() const { return current_load()["label"]; }
  /// Goes on until all samples are checked, or one needs a diagnosis.
  void check_results();
  double cost_of_weights(const std::vector<Tensors>& results) const;
  /// A diagnosis that can't be made must not hide the mismatch.
  void diagnosing(const std::function<void()>& work) const;
  [[noreturn]] void fail(const std::string& explanation) const;

  const Options& options_;
  std::vector<Json> loads_;
  std::vector<std::string> input_names_, output_names_;
  std::vector<Sample> samples_;
  std::vector<Tensors> with_original_weights_;
  double tolerance_;  ///< As a fraction of an output's largest magnitude.
  Graph optimised_;
  Run run_;
  std::optional<Diagnosis> diagnosis_;
  Json summary_;
};

}  // namespace netkiln
