#include "converter/folder.hpp"

#include <google/protobuf/stubs/strutil.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "converter/checksum.hpp"
#include "converter/folder_plan.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {

/// The bundles and type declarations that runtime-js/CMakeLists.txt embeds.
const std::map<std::string_view, std::string_view>& runtime_files();

namespace {

/// In base64 this comes near the longest string that V8 allows, which a whole script must fit in.
constexpr size_t kInlineBytes = size_t{350} << 20;
constexpr size_t kMostShards = 10000;

void add(Files& files, const std::string& name, std::string bytes) {
  invariant(files.try_emplace(name, std::move(bytes)).second, "two files of a converted folder have one name");
}

std::string runtime_file(const std::string& name) { return std::string(runtime_files().at(name)); }

/// Engines and bundlers get through one string much faster than through a large object literal.
std::string json_expression(const Json& value) {
  std::string text = "JSON.parse('";
  for (const char c : inert_json(value)) text.append(c == '\\' ? 2 : 1, c);
  return text + "')";
}

/// The parts of the runtime that the plans need.
std::set<std::string> runtime_parts(const FolderContent& content) {
  std::set<std::string> parts;
  for (const auto& [backend, artifact] : content.artifacts) {
    parts.insert(backend);
    if (artifact.plan.value("threads", false)) parts.insert("threads");
    for (const Json& stage : artifact.plan.at("stages")) {
      const Json& kind = stage.at("next").at("kind");
      if (kind == "if" || kind == "loop") parts.insert("control");
    }
  }
  return parts;
}

bool has_half_ports(const FolderContent& content) {
  const auto is_half = [](const FolderPort& port) { return port.type == DType::Float16; };
  const auto holds_half = [](const NamedTensor& bound) { return bound.tensor.type() == DType::Float16; };
  return std::ranges::any_of(content.inputs, is_half) || std::ranges::any_of(content.outputs, is_half) ||
         std::ranges::any_of(content.bound_inputs, holds_half);
}

bool has_open_sizes(const FolderContent& content) {
  return std::ranges::any_of(content.artifacts,
                             [](const auto& each) { return each.artifact.plan.at("registers") != 0; });
}

/// The names of the shards of each file that was cut.
using Shards = std::map<std::string, std::vector<std::string>>;

/// What the back ends download.
struct Assets {
  Files files;
  Shards shards;
  Json checks = Json::object();  ///< The length and checksum of each file, and of each whole that was cut.
};

/// Moves a back end's files to `assets`, and cuts weights that are larger than `limit`. Only the first shard starts
/// with the plan's id, so their names hold it, which keeps those of two conversions apart.
void take_assets(Artifact& artifact, size_t limit, Assets& assets) {
  const auto describe = [&](const std::string& name, std::string_view bytes) {
    assets.checks[name] = {bytes.size(), checksum(bytes)};
  };
  for (auto& [name, file] : artifact.files) {
    std::string bytes = std::move(file);
    describe(name, bytes);
    if (!name.ends_with("weights.bin") || bytes.size() <= limit) {
      add(assets.files, name, std::move(bytes));
      continue;
    }
    require(bytes.size() / limit < kMostShards, "--shard would cut {} into more than {} files", name, kMostShards);
    const auto id = artifact.plan.at("id").get<uint32_t>();
    for (size_t at = 0; at < bytes.size(); at += limit) {
      const std::string shard = fmt::format("{}-{:08x}-{}.bin", name.substr(0, name.rfind('.')), id, at / limit);
      assets.shards[name].push_back(shard);
      add(assets.files, shard, bytes.substr(at, limit));
      describe(shard, assets.files.at(shard));
    }
  }
}

Json manifest(const FolderContent& content, const Assets& assets) {
  Json plans = Json::object();
  for (const auto& [backend, artifact] : content.artifacts) plans[backend] = artifact.plan;
  Json manifest{{"inputs", input_declarations(content)},
                {"outputs", declarations(content.outputs)},
                {"bound", bound_declarations(content.bound_inputs)},
                {"files", assets.checks},
                {"backends", std::move(plans)}};
  if (content.is_seeded) manifest["seeded"] = true;
  if (content.avoids_software) manifest["avoidsSoftware"] = true;
  if (!assets.shards.empty()) manifest["shards"] = assets.shards;
  return manifest;
}

std::string index_script(const FolderContent& content, const Assets& assets, const FolderOptions& options) {
  std::string text = "const FOLDER = {\nmanifest: " + json_expression(manifest(content, assets)) + ",\nassets: {\n";
  uint64_t inlined = 0;
  for (const auto& [name, bytes] : assets.files) {
    text += fmt::format("'{}': () => ", name);
    if (options.inline_files) {
      inlined += bytes.size();
      require(inlined <= kInlineBytes, "--inline can hold {} MiB, and this model is larger", kInlineBytes >> 20);
      std::string digits;
      google::protobuf::Base64Escape(bytes, &digits);
      text.append("'").append(digits).append("',\n");
    } else {
      // Bundlers follow this form. The suffix keeps Vite from making a data: URL, which a strict policy forbids.
      text += fmt::format("new URL('./{}?no-inline', import.meta.url),\n", name);
    }
  }
  std::string bundle = "index";
  for (const std::string& part : runtime_parts(content)) bundle += '+' + part;
  text += "}};\n";
  for (const auto& [part, is_needed] :
       {std::pair("half", has_half_ports(content)),
        {"defaults", std::ranges::any_of(content.inputs, [](const auto& port) { return port.fallback.has_value(); })},
        {"labels", std::ranges::any_of(content.outputs, [](const auto& port) { return port.labels.has_value(); })},
        {"inline", options.inline_files},
        {"profile", options.profile && runtime_parts(content).contains("wasm")},
        {"sizes", has_open_sizes(content)},
        {"state", content.is_seeded || !content.states.empty()}}) {
    if (is_needed) text += runtime_file(fmt::format("parts+{}.js", part));
  }
  return text + runtime_file(bundle + ".js");
}

constexpr const char* kImportIndex = "import * as INDEX from './index.js';\n";

std::string workerd_script(const Shards& shards) {
  const Json weights = shards.contains("weights.bin") ? Json(shards.at("weights.bin")) : Json::array({"weights.bin"});
  return std::string(kImportIndex) +
         "import relaxed from './relaxed.wasm';\n"
         "import simd from './simd.wasm';\n\n"
         "const MODULES = { 'relaxed.wasm': relaxed, 'simd.wasm': simd };\n"
         "const WEIGHT_FILES = " +
         weights.dump() + ";\n\n" + runtime_file("workerd.js");
}

std::string signature(const std::vector<FolderPort>& ports) {
  std::string text = "{\n";
  for (const FolderPort& port : ports) text += fmt::format("  {}: '{}';\n", inert_json(port.name), port.type_name());
  return text + '}';
}

std::string type_declarations(const FolderContent& content) {
  return runtime_file("index.d.ts") + fmt::format(R"(
export type Inputs = {};

export type Outputs = {};

export function load(
  options: LoadOptions & Required<Pick<LoadOptions, 'preferredOutputLocation'>>,
): Promise<Model<Inputs, Outputs, LocatedResults<Outputs>>>;
export function load(options?: LoadOptions): Promise<Model<Inputs, Outputs>>;

/** Downloads what load() needs, for a place that can't. */
export function prefetch(options?: LoadOptions): Promise<Prefetched>;
)",
                                                  signature(content.inputs), signature(content.outputs));
}

std::string package_description(bool has_workerd) {
  Json entry{{"types", "./index.d.ts"}};
  if (has_workerd) entry["workerd"] = "./workerd.js";
  entry["default"] = "./index.js";
  const Json package{
      {"type", "module"},
      {"main", "./index.js"},
      {"types", "./index.d.ts"},
      {"exports", {{".", entry}, {"./image", "./image.js"}, {"./in-worker", "./in-worker.js"}, {"./*", "./*"}}}};
  return package.dump(2) + '\n';
}

}  // namespace

FolderContent interface_of(const Graph& optimised, const ImportedModel& model) {
  FolderContent content{.bound_inputs = model.bound_inputs, .is_seeded = model.is_seeded};
  for (const Port& port : std::span(optimised.inputs).first(optimised.inputs.size() - (model.is_seeded ? 1 : 0))) {
    FolderPort& input = content.inputs.emplace_back(port.name, port.declared_type, port.value->shape);
    const auto fallback = std::ranges::find(model.defaults, port.name, &NamedTensor::name);
    if (fallback != model.defaults.end()) input.fallback = fallback->tensor;
    if (model.input_levels.contains(port.name)) input.levels = model.input_levels.at(port.name);
  }
  for (const Port& port : optimised.outputs) {
    FolderPort& output = content.outputs.emplace_back(port.name, port.declared_type, port.value->shape);
    if (model.labels.contains(port.name)) output.labels = model.labels.at(port.name);
    if (model.output_levels.contains(port.name)) output.levels = model.output_levels.at(port.name);
  }
  return content;
}

Files make_folder(FolderContent& content, const FolderOptions& options) {
  Files files = options.extra_files;
  Assets assets;
  for (auto& [backend, artifact] : content.artifacts) {
    take_assets(artifact, options.shard_bytes, assets);
    if (!options.emit_source) continue;
    for (auto& [name, text] : artifact.sources) add(files, "source/" + name, std::move(text));
  }

  const std::set<std::string> parts = runtime_parts(content);
  const bool has_workerd = parts.contains("wasm") && !options.inline_files;
  add(files, "index.js", index_script(content, assets, options));
  add(files, "index.d.ts", type_declarations(content));
  add(files, "package.json", package_description(has_workerd));
  for (const char* name : {"image.js", "image.d.ts", "in-worker.js", "in-worker.d.ts"})
    add(files, name, runtime_file(name));
  add(files, "model-worker.js", kImportIndex + runtime_file("model-worker.js"));
  if (parts.contains("threads")) add(files, "worker.js", runtime_file("worker.js"));
  if (has_workerd) {
    add(files, "workerd.js", workerd_script(assets.shards));
    add(files, "workerd.d.ts", "export * from './index.js';\n");
  }
  if (!options.inline_files) {
    for (auto& [name, bytes] : assets.files) add(files, name, std::move(bytes));
  }

  add(files, "model.json", "");
  std::vector<std::string> names;
  names.reserve(files.size());
  for (const auto& file : files) names.push_back(file.first);
  files["model.json"] = readable_plan(content, names);
  return files;
}

}  // namespace netkiln
