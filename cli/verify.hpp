#pragma once

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/samples.hpp"

namespace netkiln {

/// --verify. Made from the model as imported, so that it checks the passes too.
class Verifier {
 public:
  Verifier(const Options& options, const ImportedModel& model,
           const std::vector<ModelFile::Declaration>& declared_inputs);

  /// Rounded weights change the results. From here on they must match what this graph gives, and their distance from
  /// the original results is reported as the cost.
  void allow_for_rounded_weights(const Graph& optimised);

  /// Runs the folder on each back end and build. Throws Error at a wrong result, else returns its part of the summary.
  Json check(const Files& folder, const Progress& progress) const;

 private:
  /// The results of each sample.
  using Results = std::vector<std::vector<Tensor>>;

  std::vector<Json> loads() const;
  Json describe_samples(const std::filesystem::path& job) const;
  double largest_error(const std::string& label, const Results& results) const;
  double cost_of_weights(const Results& results) const;

  const Options& options_;
  std::vector<std::string> output_names_;
  std::vector<Sample> samples_;
  Results with_original_weights_;
  double tolerance_;  ///< As a fraction of an output's largest magnitude.
};

}  // namespace netkiln
