#include "converter/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/common/template.hpp"
#include "converter/assets.hpp"
#include "converter/folder_plan.hpp"
#include "converter/summary.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {
namespace {

/// Stands for every size that depends on the data.
constexpr int64_t kDataDependentSize = 16;

Json describe_backend(const NamedArtifact& backend, const SymbolSizes& example) {
  const auto number = [&](const Dim& size) {
    return size.evaluate([&](const Dim& symbol) {
      return example.contains(symbol) ? example.at(symbol)
                                      : std::clamp(kDataDependentSize, symbol.lowest(), symbol.highest());
    });
  };
  const Artifact& artifact = backend.artifact;
  Json steps = Json::array();
  for (const PlannedStep& step : artifact.steps) {
    steps.push_back({{"kernel", step.kernel},
                     {"nodes", step.origins},
                     {"inputs", step.inputs},
                     {"outputs", step.outputs},
                     {"operations", number(step.operations)},
                     {"atLoad", step.at_load}});
    if (step.scope) steps.back()["scope"] = *step.scope;
  }
  Json scopes = Json::array();
  for (const PlannedScope& scope : artifact.scopes) {
    scopes.push_back({{"node", scope.node}, {"kind", scope.kind}});
    if (scope.parent) scopes.back()["parent"] = *scope.parent;
    const auto is_fed = [&](const Dim& symbol) { return example.contains(symbol); };
    const bool is_known = std::ranges::all_of(scope.trips.symbols(), is_fed) && number(scope.trips) < limits::kSize;
    if (is_known) scopes.back()["trips"] = std::max<int64_t>(number(scope.trips), 0);
  }
  Json tensors = Json::array();
  for (const PlannedTensor& tensor : artifact.tensors) {
    Ints shape(tensor.shape.size());
    std::ranges::transform(tensor.shape, shape.begin(), number);
    tensors.push_back({{"type", name_of(tensor.type)},
                       {"shape", shape},
                       {"weight", tensor.fixed},
                       {"offset", number(tensor.offset)},
                       {"bytes", number(tensor.bytes)},
                       {"first", tensor.first},
                       {"last", tensor.last},
                       {"source", tensor.source}});
  }
  return {{"name", backend.backend},
          {"kernels", artifact.kernel_count},
          {"workingBytes", number(artifact.working_bytes)},
          {"weightBytes", number(artifact.weight_bytes)},
          {"steps", std::move(steps)},
          {"scopes", std::move(scopes)},
          {"tensors", std::move(tensors)}};
}

}  // namespace

std::string make_report(const std::string& title, const FolderContent& content, const SymbolSizes& example) {
  Json report = describe_interface(content);
  report["title"] = title;
  std::map<std::string, int64_t> sizes;
  for (const auto& [symbol, size] : example) sizes[symbol.str()] = size;
  report["sizes"] = sizes;
  for (const NamedArtifact& backend : content.artifacts) {
    report["backends"].push_back(describe_backend(backend, example));
  }

  // The tags stand in comments, which keeps the template a page that a linter can read.
  const auto uncommented = [](const std::string& markup) { return "-->" + markup + "<!--"; };
  const auto& assets = converter_assets();
  const std::string style = fmt::format("<style>\n{}</style>", assets.at("report.css"));
  const std::string scripts =
      fmt::format(R"(<script id="data" type="application/json">{}</script>)", inert_json(report)) +
      fmt::format("<script type=\"module\">\n{}</script>", assets.at("report.js"));
  return fill_template(assets.at("report.html"), {{"style", uncommented(style)}, {"scripts", uncommented(scripts)}});
}

}  // namespace netkiln
