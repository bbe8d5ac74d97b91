#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/import/import.hpp"

// What --verify feeds a model, and what it expects back.

namespace netkiln {

/// The tensors are in the order of the graph's ports.
struct Sample {
  std::string name;
  std::vector<Tensor> feeds, expected;
  std::set<size_t> unknown;  ///< The outputs that the test data leaves out.
};

/// Seeded inputs that the graph accepts, with the reference evaluator's results.
Sample seeded_sample(const ImportedModel& model);

/// ONNX test data: `folder` holds test_data_set_N folders, or is one. Tensors without names go by position among
/// `declared_inputs`, which includes those that --constant has bound. The data of a model that `is_cut` may be the
/// whole one's, so only names count there.
std::vector<Sample> read_samples(const FileReader& files, const Path& folder, const ImportedModel& model,
                                 const std::vector<ModelFile::Declaration>& declared_inputs, bool is_cut);

/// The tolerance_of_max of the folder's data.json.
std::optional<double> stated_tolerance(const FileReader& files, const Path& folder);

}  // namespace netkiln
