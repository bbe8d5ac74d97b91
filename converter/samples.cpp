#include "converter/samples.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "converter/sample_sizes.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/ir/error.hpp"
#include "graph/ir/limits.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {
namespace {

/// A model doesn't say which values it takes, so these are tried in order. 0 and 1 suit masks and any table's index.
struct Recipe {
  int64_t size;
  double lowest_real;  ///< The highest is 1.
  int64_t lowest_integer, highest_integer;
  bool varied =
      false;  ///< Integers that look like data take more values. Nearly constant ones magnify rounding errors.
};
constexpr std::array<Recipe, 6> kRecipes{
    {{13, -1, 0, 1, true}, {13, -1, 0, 1}, {13, 0.25, 1, 1}, {13, 0.25, 0, 0}, {256, -1, 0, 1}, {512, 0.25, 1, 1}}};
constexpr int kMostEvaluations = 4;

/// Bytes are data. So is a model's only input, which can't be a mask, if it is too long to be a shape.
int64_t integer_choices(const Graph& graph, const Tensor& feed, const Recipe& recipe) {
  if (recipe.varied && is_integer(feed.type())) {
    if (bytes_of(feed.type()) == 1) return 256;
    if (graph.inputs.size() == 1 && feed.size() > limits::kRank) return 100;
  }
  return recipe.highest_integer - recipe.lowest_integer + 1;
}

std::vector<Tensor> seeded_feeds(const Graph& graph, const Recipe& recipe) {
  std::mt19937 bits(1);  // Unlike the distributions, its numbers are the same in every standard library.
  const SymbolSizes sizes = sample_sizes(graph, recipe.size);
  std::vector<Tensor> feeds;
  for (const Port& input : graph.inputs) {
    Ints dims;
    for (const Dim& size : input.value->shape) dims.push_back(size.is_constant() ? size.value() : sizes.at(size));
    Tensor& feed = feeds.emplace_back(input.declared_type, dims);
    const auto choices = static_cast<double>(integer_choices(graph, feed, recipe));
    for (int64_t k = 0; k < feed.size(); ++k) {
      const double fraction = std::ldexp(static_cast<double>(bits()), -32);
      const Scalar real{.real = std::lerp(recipe.lowest_real, 1, fraction)};
      const Scalar integer{.integer = recipe.lowest_integer + static_cast<int64_t>(fraction * choices)};
      feed.set(k, narrow(is_float(feed.type()) ? real : integer, feed.type()));
    }
  }
  return feeds;
}

/// Empty outputs and NaN would agree with almost any mistake.
bool is_telling(const Tensor& output) {
  for (int64_t k = 0; k < output.size(); ++k) {
    if (!std::isfinite(output.real(k))) return false;
  }
  return output.size() > 0;
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), &Named::name);
  return names;
}

/// Reads input_K.pb or output_K.pb, by their own names where the model has those.
std::map<std::string, Tensor> read_tensors(const FileReader& files, const Path& set, std::string_view kind,
                                           const std::vector<std::string>& names, bool is_cut) {
  std::map<std::string, Tensor> tensors;
  for (size_t k = 0;; ++k) {
    const Path file = set / fmt::format("{}_{}.pb", kind, k);
    if (!files.status(file).exists()) return tensors;
    const auto [name, tensor] = read_tensor_file(files, file);
    const bool known = std::ranges::count(names, name) > 0;
    if (is_cut && !known) continue;
    require(known || k < names.size(), "{} is one {} more than the model has", file.string(), kind);
    tensors.emplace(known ? name : names[k], tensor);
  }
}

std::vector<Tensor> in_order(const std::vector<Port>& ports, const std::map<std::string, Tensor>& tensors,
                             const Path& set) {
  std::vector<Tensor> ordered;
  for (const Port& port : ports) {
    require(tensors.contains(port.name), "{} has no tensor for '{}'", set.string(), port.name);
    ordered.push_back(tensors.at(port.name));
  }
  return ordered;
}

}  // namespace

Sample seeded_sample(const ImportedModel& model) {
  const Graph graph = round_activations(model.graph, /*everywhere=*/false);
  std::optional<Sample> best;
  std::string first_refusal;
  int evaluations = 0;
  for (const Recipe& recipe : kRecipes) {
    try {
      Sample sample{.name = "seeded inputs", .feeds = seeded_feeds(graph, recipe)};
      // Such an input is a setting, for which arbitrary values may be wrong.
      for (const auto& [name, tensor] : model.defaults) {
        sample.feeds[std::ranges::find(graph.inputs, name, &Port::name) - graph.inputs.begin()] = tensor;
      }
      if (model.is_seeded) sample.feeds.back() = seed_feed(0);
      sample.expected = evaluate(graph, sample.feeds);
      const auto worth = [](const Sample& one) { return std::ranges::count_if(one.expected, is_telling); };
      if (!best || worth(sample) > worth(*best)) best = std::move(sample);
      if (worth(*best) == std::ssize(graph.outputs) || ++evaluations == kMostEvaluations) break;
    } catch (const Error& error) {
      if (first_refusal.empty()) first_refusal = error.what();
    }
  }
  if (best) return *best;
  refuse(
      "--verify found no inputs that the model accepts: {}\n"
      "Fix what decides that with --shape, --dim or --constant, or give test data with --verify DIR.",
      first_refusal);
}

std::vector<Sample> read_samples(const FileReader& files, const Path& folder, const ImportedModel& model,
                                 const std::vector<ModelFile::Declaration>& declared_inputs, bool is_cut) {
  require(files.status(folder).is_folder(), "--verify: {} is not a folder", folder.string());
  std::vector<Path> sets;
  for (const std::string& name : files.list(folder)) {
    if (name.starts_with("test_data_set_") && files.status(folder / name).is_folder()) sets.push_back(folder / name);
  }
  std::ranges::sort(sets);
  if (files.status(folder / "output_0.pb").exists()) sets.push_back(folder);
  require(!sets.empty(), "--verify: {} holds neither test_data_set_N folders nor output_0.pb", folder.string());

  std::vector<Sample> samples;
  for (const Path& set : sets) {
    auto feeds =
        read_tensors(files, set, "input", joined({names_of(declared_inputs), names_of(model.defaults)}), is_cut);
    for (const auto& [name, tensor] : model.defaults) feeds.emplace(name, tensor);
    if (model.is_seeded) feeds.emplace(model.graph.inputs.back().name, seed_feed(std::ssize(samples)));
    for (const auto& [name, tensor] : model.bound_inputs) {
      require(!feeds.contains(name) || std::ranges::equal(feeds.at(name).bytes(), tensor.bytes()),
              "{} gives '{}' another value than --constant does", set.string(), name);
    }
    auto expected = read_tensors(files, set, "output", names_of(model.graph.outputs), is_cut);
    require(!expected.empty(), "{} has no tensor for any of the model's outputs", set.string());
    Sample& sample = samples.emplace_back(set.string(), in_order(model.graph.inputs, feeds, set));
    for (const Port& output : model.graph.outputs) {
      if (!expected.contains(output.name)) sample.unknown.insert(sample.expected.size());
      sample.expected.push_back(expected[output.name]);
    }
  }
  return samples;
}

std::optional<double> stated_tolerance(const FileReader& files, const Path& folder) {
  const Path file = (files.status(folder / "output_0.pb").exists() ? folder / ".." : folder) / "data.json";
  if (!files.status(file).exists()) return std::nullopt;
  try {
    const auto settings = nlohmann::json::parse(files.read_all(file));
    if (!settings.contains("tolerance_of_max")) return std::nullopt;
    return settings["tolerance_of_max"].get<double>();
  } catch (const nlohmann::json::exception& error) {
    refuse("{}: {}", file.string(), error.what());
  }
}

}  // namespace netkiln
