#include <fmt/format.h>

#include "cli/backends.hpp"
#include "cli/commands.hpp"
#include "cli/folder.hpp"
#include "cli/output.hpp"
#include "cli/report.hpp"
#include "cli/summary.hpp"
#include "cli/verify.hpp"
#include "cli/workspace.hpp"
#include "graph/build/rewriter.hpp"

namespace netkiln {
namespace {

constexpr int64_t kReportedSize = 128;

/// A back end consumes its graph, which lets it free the weights as it packs them.
std::vector<NamedArtifact> compile_all(Graph graph, const Options& options, const Progress& progress) {
  std::vector<Graph> graphs;
  while (graphs.size() + 1 < options.backends.size()) {
    graphs.push_back(Rewriter::run(graph, [](Rewriter&, const Node&) { return Values{}; }));
  }
  graphs.push_back(std::move(graph));

  std::vector<NamedArtifact> artifacts;
  for (const std::string& name : options.backends) {
    const auto show = [&](const std::string& activity) { progress.show(fmt::format("{}: {}", name, activity)); };
    show("planning");
    const BackendOptions common{.profile = options.profile, .progress = show};
    artifacts.push_back({name, backend_named(name).compile(std::move(graphs[artifacts.size()]), common, options)});
  }
  return artifacts;
}

}  // namespace

Json convert_model(ModelFile file, const Options& options, const Progress& progress) {
  Workspace workspace;
  const auto declared_inputs = file.inputs();
  progress.show("Importing");
  ImportedModel model = import_model(std::move(file), options.bindings);
  {
    const auto deferred = workspace.defer_interruptions();
    check_output(options.output);
  }

  std::optional<Verifier> verifier;
  if (options.verify) {
    progress.show("Preparing the expected results");
    verifier.emplace(options, model, declared_inputs);
  }

  progress.show("Optimising");
  const WeightFormat original = model.has_half_weights ? WeightFormat::Float16WhereExact : WeightFormat::Float32;
  const WeightFormat weights = options.weights.value_or(original);
  Graph graph = optimize(std::move(model.graph), weights);
  if (verifier && weights != original && weights != WeightFormat::Float32) verifier->allow_for_rounded_weights(graph);

  FolderContent content{folder_ports(graph.inputs), folder_ports(graph.outputs), std::move(model.bound_inputs)};
  const SymbolSizes example = options.report ? sample_sizes(graph, kReportedSize) : SymbolSizes{};
  content.artifacts = compile_all(std::move(graph), options, progress);
  FolderOptions folder_options{.inline_files = options.inline_files, .emit_source = options.emit_source};
  if (options.report)
    folder_options.extra_files["report.html"] = make_report(options.model.filename(), content, example);
  const Files files = make_folder(content, folder_options);

  Json summary = summarise(options, content, files);
  if (verifier) summary["verified"] = verifier->check(files, progress);

  progress.show("Writing");
  const auto deferred = workspace.defer_interruptions();
  replace_output(options.output, files);
  return summary;
}

}  // namespace netkiln
