#include "converter/diagnosis.hpp"

#include "converter/backends.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {

Diagnosis::Diagnosis(LayerComparison comparison, Tensors actual, Json load, const Options& options)
    : comparison_(std::move(comparison)), actual_(std::move(actual)), load_(std::move(load)) {
  Graph probe = comparison_.probe();
  // States and the seed are inputs like any other here.
  content_ = interface_of(probe, {});
  const auto backend = load_["options"]["backend"].get<std::string>();
  content_.artifacts.push_back({backend, backend_named(backend).compile(std::move(probe), {}, options)});
}

Job Diagnosis::next_job() {
  if (auto& to_compile = content_.artifacts[0].artifact.to_compile) return *std::exchange(to_compile, std::nullopt);
  folder_ = make_folder(content_, {});
  std::vector<std::string> names;
  names.reserve(content_.inputs.size());
  for (const FolderPort& input : content_.inputs) names.push_back(input.name);
  return make_run_job(folder_, load_, names, {comparison_.feeds()});
}

std::optional<Finding> Diagnosis::take(Answer answer) {
  require(answer.failure.empty(), "{}", answer.failure);
  if (folder_.empty()) {
    content_.artifacts[0].artifact.files.merge(answer.files);
    return std::nullopt;
  }
  const RunReport report = read_run_report(answer.files);
  require(!report.results.empty(), "the back end did not start");
  return comparison_.judge(report.results[0], actual_);
}

}  // namespace netkiln
