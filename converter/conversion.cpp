#include "converter/conversion.hpp"

#include <fmt/format.h>

#include "converter/backends.hpp"
#include "converter/report.hpp"
#include "converter/summary.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

constexpr int64_t kReportedSize = 128;

/// A back end consumes its graph, which lets it free the weights as it packs them.
std::vector<NamedArtifact> compile_all(Graph graph, const std::vector<State>& states, const Options& options,
                                       const Progress& progress) {
  std::vector<Graph> graphs;
  while (graphs.size() + 1 < options.backends.size()) {
    graphs.push_back(Rewriter::run(graph, [](Rewriter&, const Node&) { return Values{}; }));
  }
  graphs.push_back(std::move(graph));

  std::vector<NamedArtifact> artifacts;
  for (const std::string& name : options.backends) {
    const auto show = [&](const std::string& activity) { progress(fmt::format("{}: {}", name, activity)); };
    show("planning");
    const BackendOptions common{.profile = options.profile, .states = states, .progress = show};
    artifacts.push_back({name, backend_named(name).compile(std::move(graphs[artifacts.size()]), common, options)});
  }
  return artifacts;
}

}  // namespace

const Job* Conversion::start(ModelFile file) {
  const auto declared_inputs = file.inputs();
  progress_("Importing");
  ImportedModel model = import_model(std::move(file), options_.bindings);
  if (options_.verify) {
    progress_("Preparing the expected results");
    verifier_.emplace(options_, reader_, model, declared_inputs);
  }

  progress_("Optimising");
  Graph graph = optimize(keep_last(std::move(model.graph), model.last_outputs), options_.compression);
  const WeightFormat weights = options_.compression.weights;
  if (verifier_ && weights != WeightFormat::AsStored && weights != WeightFormat::Float32) {
    verifier_->allow_for_rounded_weights(graph);
  }

  content_ = interface_of(graph, model);
  warnings_ = model.warnings;
  if (options_.report) example_sizes_ = sample_sizes(graph, kReportedSize);
  if (!model.states.empty()) graph = lay_out_caches(graph, model.states);
  content_.states = model.states;
  content_.artifacts = compile_all(std::move(graph), model.states, options_, progress_);
  return next_job();
}

const Job* Conversion::resume(Answer answer) {
  if (compiling_ != nullptr) {
    require(answer.failure.empty(), "{}", answer.failure);
    std::exchange(compiling_, nullptr)->files.merge(answer.files);
  } else {
    verifier_->check(answer);
  }
  return next_job();
}

const Job* Conversion::next_job() {
  for (auto& [backend, artifact] : content_.artifacts) {
    if (!artifact.to_compile) continue;
    progress_(fmt::format("{}: compiling {} kernels", backend, artifact.kernel_count));
    compiling_ = &artifact;
    return &(job_ = *std::exchange(artifact.to_compile, std::nullopt));
  }
  if (files_.empty()) assemble_folder();
  if (!verifier_) return nullptr;
  if (!verifier_->is_done()) return &(job_ = verifier_->next_run(files_, progress_));
  summary_["verified"] = verifier_->summary();
  return nullptr;
}

void Conversion::assemble_folder() {
  FolderOptions layout{.inline_files = options_.inline_files,
                       .emit_source = options_.emit_source,
                       .profile = options_.profile,
                       .shard_bytes = options_.shard_bytes};
  if (options_.report) {
    layout.extra_files["report.html"] = make_report(options_.model.filename(), content_, example_sizes_);
  }
  files_ = make_folder(content_, layout);
  summary_ = summarise(options_, content_, files_);
  if (!warnings_.empty()) summary_["warnings"] = warnings_;
}

}  // namespace netkiln
