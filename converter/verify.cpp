#include "converter/verify.hpp"

#include <algorithm>

#include "converter/assets.hpp"
#include "converter/backends.hpp"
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

Tensor read_result(const Files& results, const Json& description) {
  const auto type = dtype_named(description.at("type").get<std::string>());
  if (!type) throw Bug("the runtime returned an unknown type");
  Tensor tensor(*type, description.at("dims").get<Ints>());
  const std::string& bytes = results.at(description.at("file").get<std::string>());
  invariant(bytes.size() == tensor.bytes().size(), "the runtime returned data that doesn't fill its dims");
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes().begin());
  return tensor;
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
    : loads_(loads_for(options)), is_seeded_(model.is_seeded), tolerance_(usual_tolerance(model)) {
  for (const Port& port : model.graph.inputs) input_names_.push_back(port.name);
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

void Verifier::allow_for_rounded_weights(const Graph& optimised) {
  if (quantises_activations(optimised)) summary_["tolerance"] = tolerance_ = std::max(tolerance_, kQuantisedTolerance);
  for (Sample& sample : samples_) {
    with_original_weights_.push_back(std::exchange(sample.expected, evaluate(optimised, sample.feeds)));
  }
}

double Verifier::largest_error(const std::string& label, const Results& results) const {
  double largest = 0;
  for (size_t s = 0; s < samples_.size(); ++s) {
    for (size_t k = 0; k < output_names_.size(); ++k) {
      if (samples_[s].unknown.contains(k)) continue;
      const Tensor& actual = results.at(s).at(k);
      const Comparison comparison = compare(actual, samples_[s].expected[k], tolerance_);
      if (comparison.mismatch && compare(actual, samples_[s].expected[k]).mismatch) {
        refuse("verification failed on {}, with {}: output '{}' {}\nNothing was written.", label, samples_[s].name,
               output_names_[k], *comparison.mismatch);
      }
      largest = std::max(largest, relative_error(comparison));
    }
  }
  return largest;
}

double Verifier::cost_of_weights(const Results& results) const {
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

RunJob Verifier::next_run(const Files& folder, const Progress& progress) const {
  Json task = current_load();
  progress("Verifying " + task["label"].get<std::string>());
  RunJob job{&folder};
  for (const char* name : {"verify-driver.mjs", "verify-run.mjs"}) job.inputs[name] = converter_assets().at(name);
  Json& samples = task["samples"] = Json::array();
  for (const Sample& sample : samples_) {
    Json feeds = Json::array();
    for (const Tensor& feed : std::span(sample.feeds).first(sample.feeds.size() - (is_seeded_ ? 1 : 0))) {
      const std::string file = fmt::format("feed-{}-{}", samples.size(), feeds.size());
      job.inputs[file].assign(reinterpret_cast<const char*>(feed.bytes().data()), feed.bytes().size());
      feeds.push_back({{"name", input_names_[feeds.size()]},
                       {"type", name_of(feed.type())},
                       {"dims", feed.dims()},
                       {"file", file}});
    }
    samples.push_back(std::move(feeds));
  }
  job.inputs["task.json"] = task.dump(-1, ' ', false, Json::error_handler_t::replace);
  return job;
}

void Verifier::check(const Answer& answer) {
  const std::string label = current_load()["label"];
  require(answer.failure.empty(), "verification failed on {}: {}\nNothing was written.", label, answer.failure);
  const Json report = Json::parse(answer.files.at("results.json"));
  Json run{{"on", label}, {"error", nullptr}, {"milliseconds", nullptr}, {"notes", report.at("notes")}};
  // A page verifies on its own device, and has no results from a back end that the device lacks.
  if (report.contains("results")) {
    Results results;
    for (const Json& outputs : report["results"]) {
      results.emplace_back();
      for (const Json& output : outputs) results.back().push_back(read_result(answer.files, output));
    }
    run["error"] = largest_error(label, results);
    run["milliseconds"] = report.at("milliseconds");
    if (!with_original_weights_.empty()) {
      summary_["costOfWeights"] = std::max(summary_.value("costOfWeights", 0.0), cost_of_weights(results));
    }
  }
  summary_["runs"].push_back(std::move(run));
}

}  // namespace netkiln
