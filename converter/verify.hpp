#pragma once

#include "converter/job.hpp"
#include "converter/options.hpp"
#include "converter/samples.hpp"

namespace netkiln {

/// --verify. Made from the model as imported, so that it checks the passes too.
class Verifier {
 public:
  Verifier(const Options& options, const FileReader& files, const ImportedModel& model,
           const std::vector<ModelFile::Declaration>& declared_inputs);

  /// Rounded weights change the results. From here on they must match what this graph gives, and their distance from
  /// the original results is reported as the cost.
  void allow_for_rounded_weights(const Graph& optimised);

  /// For a back end that --backend auto found unable.
  void leave_out(const std::string& backend);

  /// The folder is run on each back end and build in turn. check() takes each answer, and throws Error at a wrong
  /// result.
  bool is_done() const { return summary_["runs"].size() == loads_.size(); }
  RunJob next_run(const Files& folder, const Progress& progress) const;
  void check(const Answer& answer);

  const Json& summary() const { return summary_; }

 private:
  /// The results of each sample.
  using Results = std::vector<std::vector<Tensor>>;

  const Json& current_load() const { return loads_.at(summary_["runs"].size()); }
  double largest_error(const std::string& label, const Results& results) const;
  double cost_of_weights(const Results& results) const;

  std::vector<Json> loads_;
  bool is_seeded_;
  std::vector<std::string> input_names_, output_names_;
  std::vector<Sample> samples_;
  Results with_original_weights_;
  double tolerance_;  ///< As a fraction of an output's largest magnitude.
  Json summary_;
};

}  // namespace netkiln
