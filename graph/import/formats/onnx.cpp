#include "graph/import/formats/onnx.hpp"

#include <istream>

#include "graph/import/formats/files.hpp"
#include "graph/import/formats/onnx_decoder.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {

SourceModel read_onnx(std::istream& stream, const ModelFolder& folder) {
  refuse_other_formats(stream);
  require(stream.peek() != '{', "this is not an ONNX model. If it is a JSON graph, end its name with .json");
  onnx::ModelProto proto;
  const auto raw_data = parse_onnx(stream, proto, folder.files != nullptr ? kLeftInFile : INT64_MAX);
  require(raw_data && proto.has_graph(), "this is not an ONNX model, or it is damaged or cut short");

  OnnxDecoder decoder(folder, raw_data.value());
  SourceModel model{decoder.graph(*proto.mutable_graph()), default_opset(proto.opset_import()),
                    /*names_are_sizes=*/false};
  std::map<std::string, Function> functions;
  for (auto& entry : *proto.mutable_functions()) {
    const Function& function = functions[operator_name(entry.domain(), entry.name(), entry.overload())] =
        decoder.function(entry);
    if (model.opset == 0) model.opset = function.opset;
  }
  // Files from before there were opsets name none, and neither do those that use other domains only.
  if (model.opset == 0) model.opset = 1;
  inline_functions(model.graph, functions);
  sort_nodes(model.graph);
  return model;
}

NamedTensor read_onnx_tensor(std::istream& stream, const ModelFolder& folder) {
  refuse_other_formats(stream);
  onnx::TensorProto proto;
  require(parse_onnx(stream, proto, INT64_MAX) && proto.has_data_type(),
          "this is not an ONNX tensor, or it is damaged");
  const std::string name = proto.name();
  const auto content = OnnxDecoder(folder).plain_tensor(proto);
  if (const auto* other = std::get_if<Unsupported>(&content)) refuse("{} is not supported", other->what);
  return {name, std::get<Tensor>(content)};
}

}  // namespace netkiln::importer
