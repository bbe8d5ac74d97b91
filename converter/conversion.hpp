#pragma once

#include <optional>

#include "converter/folder.hpp"
#include "converter/job.hpp"
#include "converter/options.hpp"
#include "converter/sample_sizes.hpp"
#include "converter/verify.hpp"

namespace netkiln {

/// From a model to the files of its folder, in memory. Its arguments must outlive it.
class Conversion {
 public:
  Conversion(const Options& options, const FileReader& files, const Progress& progress)
      : options_(options), reader_(files), progress_(progress) {}

  /// Both work until the host is needed, and return its job, or null at the end.
  const Job* start(ModelFile file);
  const Job* resume(Answer answer);

  const Json& summary() const { return summary_; }
  Files take_files() { return std::move(files_); }

 private:
  void compile_all(Graph graph);
  const Job* next_job();
  void assemble_folder();

  const Options& options_;
  const FileReader& reader_;
  const Progress& progress_;

  std::optional<Verifier> verifier_;
  SymbolSizes example_sizes_;
  FolderContent content_;
  Job job_;
  Artifact* compiling_ = nullptr;
  Files files_;
  std::vector<std::string> warnings_;
  Json summary_;
};

}  // namespace netkiln
