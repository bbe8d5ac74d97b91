#include <cctype>

#include "graph/import/content.hpp"
#include "graph/import/cut.hpp"
#include "graph/import/errors.hpp"
#include "graph/import/formats/json.hpp"
#include "graph/import/formats/npy.hpp"
#include "graph/import/formats/onnx.hpp"
#include "graph/import/formats/tflite.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/ops/random.hpp"
#include "graph/import/unsupported.hpp"

namespace netkiln {

using namespace importer;

namespace {

std::vector<ModelFile::Declaration> declarations(const std::vector<SourcePort>& ports) {
  std::vector<ModelFile::Declaration> list;
  list.reserve(ports.size());
  for (const SourcePort& port : ports) list.push_back({port.public_name(), port.type, port.shape});
  return list;
}

bool has_extension(const Path& path, std::string_view extension) {
  return std::ranges::equal(path.extension().string(), extension,
                            [](unsigned char found, char wanted) { return std::tolower(found) == wanted; });
}

}  // namespace

ModelFile::ModelFile(const FileReader& files, const Path& path, const std::string& signature)
    : content_(std::make_unique<Content>(&files, path)) {
  const bool is_json = has_extension(path, ".json");
  InputFile any_size(files, path);
  const bool is_tflite = has_extension(path, ".tflite") || starts_as_tflite(any_size);
  require(is_tflite || signature.empty(), "--signature: only a TFLite file has signatures");
  InputFile stream(files, path, is_tflite ? limits::kWeightBytes : is_json ? limits::kJsonBytes : limits::kOnnxBytes);
  const ModelFolder folder{&files, path.parent_path(), path};
  content_->has_opset = !is_tflite;
  content_->model = within(path.string(), [&] {
    return is_tflite ? read_tflite(stream, folder, signature) : (is_json ? read_json : read_onnx)(stream, folder);
  });
}

ModelFile::ModelFile(ModelFile&&) noexcept = default;
ModelFile& ModelFile::operator=(ModelFile&&) noexcept = default;
ModelFile::~ModelFile() = default;

std::vector<ModelFile::Declaration> ModelFile::inputs() const { return declarations(content_->model.graph.inputs); }
std::vector<ModelFile::Declaration> ModelFile::outputs() const { return declarations(content_->model.graph.outputs); }
int ModelFile::opset() const { return content_->has_opset ? content_->model.opset : 0; }

Bindings ModelFile::cut(const Names& inputs, const Names& outputs, const Bindings& bindings) {
  if (inputs.empty() && outputs.empty()) return bindings;
  Cut cut = cut_model(content_->model, inputs, outputs, bindings, content_->files);
  content_->model = std::move(cut.model);
  content_->warnings = cut.warnings;
  return cut.bindings;
}

std::vector<ModelFile::OperatorUse> ModelFile::operators() const {
  std::vector<OperatorUse> uses;
  for (const auto& [op, nodes] : nodes_by_operator(content_->model)) {
    uses.push_back({op, static_cast<int>(nodes.size()), schema_of(op, content_->model.opset) != nullptr});
  }
  return uses;
}

Files ModelFile::as_json(const Path& path, const std::set<std::string>& staying) const {
  return json_files(content_->model, *content_->files, path, staying);
}

ImportedModel import_model(ModelFile file, const Bindings& bindings) {
  // Taken out, so that the file's weights are freed here and not when the caller's expression ends.
  const SourceModel model = std::move(file.content().model);
  ImportedModel imported = import_source(model, bindings, file.content().files, file.content().path);
  std::ranges::copy(file.content().warnings, std::back_inserter(imported.warnings));
  return imported;
}

Tensor seed_feed(int64_t run) { return Tensor::of_integers(DType::Int32, {kSeedWords}, {0, 0, run, 1}); }

NamedTensor read_tensor_file(const FileReader& files, const Path& path) {
  if (has_extension(path, ".npy")) return {"", read_npy(files, path)};
  InputFile stream(files, path, limits::kOnnxBytes);
  return within(path.string(), [&] { return read_onnx_tensor(stream, {&files, path.parent_path(), path}); });
}

}  // namespace netkiln
