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

}  // namespace

/// A back end consumes its graph, which lets it free the weights as it packs them.
void Conversion::compile_all(Graph graph) {
  for (const std::string& name : options_.backends) {
    const auto show = [&](const std::string& activity) { progress_(fmt::format("{}: {}", name, activity)); };
    show("planning");
    const bool is_last = name == options_.backends.back();
    Graph own = is_last ? std::exchange(graph, {}) : copy_of(graph);
    const BackendOptions common{.profile = options_.profile, .states = content_.states, .progress = show};
    try {
      content_.artifacts.push_back({name, backend_named(name).compile(std::move(own), common, options_)});
    } catch (const Error& error) {
      // The last is wasm, which runs all that any can.
      if (!options_.is_auto || is_last) throw;
      warnings_.push_back(fmt::format("--backend auto leaves out {}, since {}", name, error.what()));
      if (verifier_) verifier_->leave_out(name);
    }
  }
}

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
  if (verifier_) verifier_->take_graph(graph);

  content_ = interface_of(graph, model);
  warnings_ = model.warnings;
  if (options_.report) example_sizes_ = sample_sizes(graph, kReportedSize);
  if (!model.states.empty()) graph = lay_out_caches(graph, model.states);
  content_.states = model.states;
  content_.avoids_software = options_.is_auto;
  compile_all(std::move(graph));
  return next_job();
}

const Job* Conversion::resume(Answer answer) {
  if (compiling_ != nullptr) {
    require(answer.failure.empty(), "{}", answer.failure);
    std::exchange(compiling_, nullptr)->files.merge(answer.files);
  } else {
    verifier_->take(std::move(answer));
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
  if (!verifier_->is_done()) return &(job_ = verifier_->next_job(files_, progress_));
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
