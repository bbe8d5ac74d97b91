#include "converter/verify.hpp"

#include <algorithm>

#include "converter/backends.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/eval/compare.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

bool quantises_activations(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const auto& node) {
    if (const auto* matmul = node->template as<MatMul>(); matmul != nullptr && matmul->may_round) return true;
    const auto rounds = [](const Expr& expr) { return expr->op == Op::Round; };
    if (node->formula && !node->output()->fixed && std::ranges::any_of(nodes_of(node->formula), rounds)) return true;
    return std::ranges::any_of(subgraphs_of(*node), [](const Graph* inner) { return quantises_activations(*inner); });
  });
}

/// A last-bit difference flips a rounding, which is a whole step, and later layers spread that.
constexpr double kQuantisedTolerance = 0.12;

/// Sums in another order move a deep network's small outputs by far more than a fraction of themselves.
double usual_tolerance(const ImportedModel& model) {
  if (quantises_activations(model.graph)) return kQuantisedTolerance;
  const auto is_half = [](const Port& port) { return port.declared_type == DType::Float16; };
  return model.has_half_weights || std::ranges::any_of(model.graph.outputs, is_half) ? 0.02 : 0.001;
}

double relative_error(const Comparison& comparison) {
  return comparison.largest_error / (comparison.largest_magnitude > 0 ? comparison.largest_magnitude : 1);
}

/// What --last leaves of an expected result. One that has no such position stays, and is then reported as different.
Tensor last_position(const Tensor& whole) {
  Ints dims = whole.dims();
  if (dims.size() < 2 || dims[1] == 0) return whole;
  const int64_t positions = std::exchange(dims[1], 1);
  Tensor last(whole.type(), dims);
  for (int64_t k = 0; k < last.size(); ++k) {
    const int64_t length = last.size() / dims[0];
    last.set(k, whole.get((k / length * positions + positions - 1) * length + k % length));
  }
  return last;
}

/// Each has a label, the options of load(), and whether it needs a browser.
std::vector<Json> loads_for(const Options& options) {
  std::vector<Json> loads;
  for (const std::string& backend : options.backends) {
    if (backend_named(backend).needs_browser) {
      loads.push_back({{"label", backend}, {"options", {{"backend", backend}}}, {"browser", true}});
      continue;
    }
    for (int threads = 1; threads <= (options.threads ? 2 : 1); ++threads) {
      for (const bool relaxed : {true, false}) {
        const std::string label =
            fmt::format("{}, {}{}", backend, relaxed ? "relaxed SIMD" : "SIMD128", threads > 1 ? ", 2 threads" : "");
        loads.push_back(
            {{"label", label}, {"options", {{"backend", backend}, {"relaxedSimd", relaxed}, {"threads", threads}}}});
      }
    }
  }
  return loads;
}

}  // namespace

Verifier::Verifier(const Options& options, const FileReader& files, const ImportedModel& model,
                   const std::vector<ModelFile::Declaration>& declared_inputs)
    : options_(options), loads_(loads_for(options)), tolerance_(usual_tolerance(model)) {
  for (const Port& port : model.graph.inputs) input_names_.push_back(port.name);
  if (model.is_seeded) input_names_.pop_back();
  for (const Port& port : model.graph.outputs) output_names_.push_back(port.name);
  if (options.test_data.empty()) {
    samples_ = {seeded_sample(model)};
  } else {
    samples_ = read_samples(files, options.test_data, model, declared_inputs,
                            !options.inputs.empty() || !options.outputs.empty());
    tolerance_ = stated_tolerance(files, options.test_data).value_or(tolerance_);
  }
  for (Sample& sample : samples_) {
    for (const size_t k : model.last_outputs) sample.expected[k] = last_position(sample.expected[k]);
  }
  summary_ = {{"against", options.test_data.empty() ? "the reference evaluator" : options.test_data.string()},
              {"dataSets", samples_.size()},
              {"tolerance", tolerance_},
              {"runs", Json::array()}};
}

void Verifier::leave_out(const std::string& backend) {
  std::erase_if(loads_, [&](const Json& load) { return load["options"]["backend"] == backend; });
}

void Verifier::take_graph(const Graph& optimised) {
  optimised_ = copy_of(optimised);
  const WeightFormat weights = options_.compression.weights;
  if (weights == WeightFormat::AsStored || weights == WeightFormat::Float32) return;
  if (quantises_activations(optimised)) summary_["tolerance"] = tolerance_ = std::max(tolerance_, kQuantisedTolerance);
  for (Sample& sample : samples_) {
    with_original_weights_.push_back(std::exchange(sample.expected, evaluate(optimised, sample.feeds)));
  }
}

double Verifier::cost_of_weights(const std::vector<Tensors>& results) const {
  double largest = 0;
  for (size_t s = 0; s < samples_.size(); ++s) {
    for (size_t k = 0; k < output_names_.size(); ++k) {
      if (samples_[s].unknown.contains(k)) continue;
      const Tensor& original = with_original_weights_[s][k];
      const bool comparable = results[s][k].dims() == original.dims() && results[s][k].type() == original.type();
      largest = std::max(largest, comparable ? relative_error(compare(results[s][k], original)) : 1);
    }
  }
  return largest;
}

Job Verifier::next_job(const Files& folder, const Progress& progress) {
  progress((diagnosis_ ? "Comparing layers on " : "Verifying ") + label());
  if (diagnosis_) {
    std::optional<Job> job;
    diagnosing([&] { job = diagnosis_->next_job(); });
    return *std::move(job);
  }
  std::vector<Tensors> runs;
  runs.reserve(samples_.size());
  for (const Sample& sample : samples_) runs.push_back(sample.feeds);
  return make_run_job(folder, current_load(), input_names_, runs);
}

void Verifier::take(Answer answer) {
  if (!diagnosis_) {
    require(answer.failure.empty(), "verification failed on {}: {}\nNothing was written.", label(), answer.failure);
    run_ = {.report = read_run_report(answer.files)};
    return check_results();
  }
  std::optional<Finding> finding;
  diagnosing([&] { finding = diagnosis_->take(std::move(answer)); });
  if (!finding) return;
  if (!finding->is_tie) fail(finding->explanation);
  const std::string message = fmt::format("With {}, {}", samples_[run_.checked++].name, finding->explanation);
  run_.report.notes.push_back({{"code", "TIE"}, {"message", message}});
  diagnosis_.reset();
  check_results();
}

void Verifier::check_results() {
  const std::vector<Tensors>& results = run_.report.results;
  for (; run_.checked < results.size(); ++run_.checked) {
    const Sample& sample = samples_.at(run_.checked);
    for (size_t k = 0; k < output_names_.size(); ++k) {
      if (sample.unknown.contains(k)) continue;
      const Comparison comparison = compare_leniently(results[run_.checked].at(k), sample.expected[k], tolerance_);
      if (comparison.mismatch) {
        run_.mismatch = fmt::format("with {}: output '{}' {}", sample.name, output_names_[k], *comparison.mismatch);
        return diagnosing([&] {
          diagnosis_.emplace(LayerComparison(optimised_, sample, tolerance_), results[run_.checked], current_load(),
                             options_);
        });
      }
      run_.largest_error = std::max(run_.largest_error, relative_error(comparison));
    }
  }
  if (!results.empty() && !with_original_weights_.empty()) {
    summary_["costOfWeights"] = std::max(summary_.value("costOfWeights", 0.0), cost_of_weights(results));
  }
  summary_["runs"].push_back({{"on", label()},
                              {"error", results.empty() ? Json() : Json(run_.largest_error)},
                              {"milliseconds", run_.report.milliseconds},
                              {"notes", run_.report.notes}});
}

void Verifier::diagnosing(const std::function<void()>& work) const {
  try {
    work();
  } catch (const std::exception& error) {  // Even if memory runs out, the user must learn of the mismatch.
    fail(fmt::format("The layers could not be compared: {}", error.what()));
  }
}

void Verifier::fail(const std::string& explanation) const {
  refuse("verification failed on {}, {}\n{}{}Nothing was written.", label(), run_.mismatch, explanation,
         explanation.empty() ? "" : "\n");
}

}  // namespace netkiln
