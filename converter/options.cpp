#include "converter/options.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <ranges>
#include <sstream>

#include "converter/backends.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {
namespace {

constexpr const char* kFooter = R"(Examples:
convert-model mnist.onnx --verify
convert-model detector.onnx -o web/detector --backend webgpu,wasm --dim batch=1
convert-model decoder.onnx --state 'past_key_values.*=present.*' --last logits
convert-model encoder.onnx --inspect

NETKILN_BROWSER names the browser in which --verify runs a GPU back end.
The native build also takes NETKILN_EMXX, NETKILN_EIGEN and NETKILN_NODE.
Exit status: 0 done, 1 failed, 2 wrong usage.)";

int64_t parse_size(const std::string& flag, const std::string& text) {
  const std::string digits = CLI::detail::trim_copy(text);
  int64_t size = -1;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), size);
  if (error != std::errc() || end != digits.data() + digits.size() || size < 0 || size > limits::kSize) {
    throw CLI::ValidationError(flag, fmt::format("'{}' is not a size from 0 to {}", text, limits::kSize));
  }
  return size;
}

/// Takes `1,3,8`, also in brackets as Python prints it. Nothing at all is a scalar's shape.
Ints parse_shape(const std::string& flag, const std::string& text) {
  const std::string list = CLI::detail::trim_copy(text, "[]() ");
  Ints shape;
  if (list.empty()) return shape;
  for (const std::string& size : CLI::detail::split(list, ',')) shape.push_back(parse_size(flag, size));
  return shape;
}

/// A repeatable NAME=VALUE.
template <class T, class Parse>
void add_binding(CLI::App& app, const std::string& flag, const std::string& form, const std::string& help,
                 std::map<std::string, T>& values, Parse parse) {
  const auto store = [=, &values](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t split = setting.rfind('=');
      if (split == std::string::npos || split == 0) {
        throw CLI::ValidationError(flag, fmt::format("expected {}, got '{}'", form, setting));
      }
      const T value = parse(flag, setting.substr(split + 1));
      const auto entry = values.emplace(setting.substr(0, split), value).first;
      if (entry->second != value) throw CLI::ValidationError(flag, fmt::format("'{}' has two values", entry->first));
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, store, help)->option_text(form)->allow_extra_args(false);
}

template <class T, class Target>
void add_choice(CLI::App& app, const std::string& flag, const std::string& help,
                const std::vector<std::pair<std::string, T>>& choices, Target& target) {
  const std::string names = fmt::to_string(fmt::join(std::views::keys(choices), "|"));
  const auto store = [=, &target](const std::string& name) {
    const auto choice = std::ranges::find(choices, name, &std::pair<std::string, T>::first);
    if (choice == choices.end()) throw CLI::ValidationError(flag, fmt::format("expected {}, got '{}'", names, name));
    target = choice->second;
  };
  app.add_option_function<std::string>(flag, store, help)->option_text(names);
}

std::string backend_names() {
  return fmt::to_string(fmt::join(std::views::transform(all_backends(), &Backend::name), ","));
}

void declare_flags(CLI::App& app, Options& options) {
  app.add_option("MODEL", options.model, "An .onnx or .tflite file, or a .json graph")->type_name("");
  app.add_option("-o", options.output, "The folder to write. Default: the model's name without its extension")
      ->option_text("DIR");
  app.add_option("--backend", options.backends,
                 fmt::format("Any of {}, in order of preference, or auto for all that can run the model. Default: wasm",
                             backend_names()))
      ->option_text("LIST")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--inputs", options.inputs, "Cut the model at this tensor, which becomes an input")
      ->option_text("TENSOR")
      ->allow_extra_args(false);
  app.add_option("--outputs", options.outputs, "Cut the model at this tensor. Those named are its only outputs")
      ->option_text("TENSOR")
      ->allow_extra_args(false);
  app.add_option("--signature", options.signature, "Which signature of a TFLite file to convert")->option_text("NAME");
  add_binding(app, "--shape", "INPUT=1,3,224,224", "Fix an input's shape", options.bindings.shapes, parse_shape);
  add_binding(app, "--dim", "SYMBOL=N", "Fix a symbolic dimension. The others stay dynamic", options.bindings.dims,
              parse_size);
  add_binding(app, "--constant", "INPUT=VALUE",
              "Turn an input into a constant: a JSON number or array, or a .pb or .npy file",
              options.bindings.constants, [](const std::string&, const std::string& value) { return value; });
  add_binding(app, "--state", "INPUT=OUTPUT",
              "Keep an output, and read it as an input in the next run. A * on each side stands for the same text",
              options.bindings.states, [](const std::string&, const std::string& output) { return output; });
  app.add_option("--last", options.bindings.last, "Compute only the last position of this output's axis 1")
      ->option_text("OUTPUT")
      ->allow_extra_args(false);
  add_choice<wasm::KernelSet>(app, "--kernels", "The wasm kernel set. Default: tuned",
                              {{"tuned", wasm::KernelSet::Tuned}, {"eigen", wasm::KernelSet::Eigen}}, options.kernels);
  CLI::Option* threads =
      app.add_flag("--threads", options.threads, "Also build the multi-threaded wasm module")->option_text(" ");
  add_choice<WeightFormat>(app, "--weights", "How float weights are stored. Default: as in the model",
                           {{"f32", WeightFormat::Float32},
                            {"f16", WeightFormat::Float16},
                            {"int8", WeightFormat::Int8},
                            {"int4", WeightFormat::Int4}},
                           options.compression.weights);
  add_choice<bool>(app, "--activations", "With --weights int8 or int4: products round their inputs too",
                   {{"int8", true}}, options.compression.rounds_activations);
  const auto store_shard = [&options](double megabytes) {
    if (!(megabytes >= 0.001)) throw CLI::ValidationError("--shard", "expected a size in megabytes, from 0.001");
    options.shard_bytes = static_cast<size_t>(std::min(std::round(megabytes * 1e6), double{UINT32_MAX}));
  };
  CLI::Option* shard =
      app.add_option_function<double>("--shard", store_shard, "No file of weights is larger. Not with --inline")
          ->option_text("MB");
  app.add_flag("--inline", options.inline_files, "Put the wasm modules and weights inside index.js. Not with --threads")
      ->excludes(threads, shard)
      ->option_text(" ");
  app.add_option("--verify", options.test_data,
                 "Run the result, and compare it with ONNX test data in DIR, or else with the reference evaluator")
      ->option_text("[DIR]")
      ->expected(0, 1);
  app.add_flag("--profile", options.profile, "Build with per-kernel timers, read by model.profile()");
  app.add_flag("--emit-source", options.emit_source, "Keep the generated C++ and shaders in DIR/source");
  app.add_flag("--report", options.report, "Write DIR/report.html");
  app.add_flag("--inspect", options.inspect,
               "Convert nothing. Print inputs, outputs, operators, and what each back end lacks")
      ->option_text(" ")
      ->excludes("--verify");
  app.add_option("--to-json", options.to_json, "Convert nothing. Write the model as a JSON graph")
      ->option_text("FILE")
      ->excludes("--verify");
  app.add_flag("--json", options.json, "Print the summary as JSON");
  app.add_flag("--quiet", options.quiet, "Print no progress and no summary");
  app.set_version_flag("--version", "convert-model (netkiln) " NETKILN_VERSION, "Print the version");
}

/// Defaults and rules that involve several flags.
void complete(const CLI::App& app, const FileReader& files, Options& options) {
  for (Path* path : {&options.model, &options.output, &options.test_data, &options.to_json}) {
    *path = files.path_of(*path);
  }
  options.output_is_named = app.count("-o") > 0;
  options.verify = app.count("--verify") > 0;
  // In `--verify model.onnx`, the flag has taken the model for its folder.
  if (options.model.empty() && !files.status(options.test_data).is_folder())
    std::swap(options.model, options.test_data);
  if (options.model.empty()) throw CLI::RequiredError("MODEL");
  if (options.output_is_named && options.output.empty()) throw CLI::ValidationError("-o", "the folder's name is empty");
  if (app.count("--to-json") > 0 && options.to_json.empty()) {
    throw CLI::ValidationError("--to-json", "the file's name is empty");
  }
  if (options.output.empty()) options.output = options.model.stem();

  if (options.backends.empty()) options.backends = {"wasm"};
  for (std::string& name : options.backends) CLI::detail::trim(name);
  options.is_auto = std::ranges::count(options.backends, "auto") > 0;
  if (options.is_auto && options.backends.size() > 1) throw CLI::ValidationError("--backend", "auto stands alone");
  if (options.is_auto) options.backends = {"webgpu", "webgl", "wasm"};
  for (const std::string& name : options.backends) {
    if (std::ranges::count(all_backends(), name, &Backend::name) == 0) {
      throw CLI::ValidationError("--backend",
                                 fmt::format("expected any of {}, or auto, got '{}'", backend_names(), name));
    }
    if (std::ranges::count(options.backends, name) > 1) throw CLI::ValidationError("--backend", name + " stands twice");
  }
  const auto [weights, rounds_activations] = options.compression;
  if (rounds_activations && weights != WeightFormat::Int8 && weights != WeightFormat::Int4) {
    throw CLI::ValidationError("--activations", "needs --weights int8 or --weights int4");
  }
  if (options.threads && std::ranges::count(options.backends, "wasm") == 0) {
    throw CLI::ValidationError("--threads", "needs wasm among the back ends");
  }
}

}  // namespace

std::variant<Options, std::string> parse_options(std::vector<std::string> arguments, const FileReader& files) {
  CLI::App app("Compiles a neural network to a small ES module for the web.", "convert-model");
  app.usage("Usage: convert-model MODEL [-o DIR] [options]");
  app.footer(kFooter);
  app.get_formatter()->column_width(34);
  app.get_formatter()->long_option_alignment_ratio(0.15F);
  Options options;
  declare_flags(app, options);
  try {
    std::ranges::reverse(arguments);  // CLI11 takes them from the back.
    app.parse(arguments);
    complete(app, files, options);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return text.str();
  } catch (const CLI::ParseError& error) {
    throw WrongUsage(fmt::format("{}\nRun convert-model --help for the options.", error.what()));
  }
  return options;
}

}  // namespace netkiln
