#include "graph/import/formats/onnx.hpp"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <istream>

#include "graph/import/formats/files.hpp"
#include "graph/import/formats/onnx_decoder.hpp"
#include "graph/import/limits.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

namespace protobuf = google::protobuf;

/// A first pass that builds nothing. Two bytes of a file can be a node that takes hundreds in memory, so the limits
/// must be checked before parsing.
class Census {
 public:
  explicit Census(std::istream& stream) : bytes_(&stream), input_(&bytes_) {}

  /// False if the bytes are damaged.
  bool count(const protobuf::Descriptor* message, int depth = 0) {
    using Wire = protobuf::internal::WireFormatLite;
    // A subgraph is three messages deeper than the graph around it.
    require(depth <= 3 * limits::kGraphDepth + 8, "subgraphs are nested more than {} deep", limits::kGraphDepth);
    if (message == onnx::NodeProto::descriptor()) {
      require(++nodes_ <= limits::kNodes, "the model has more than {} nodes", limits::kNodes);
    }
    while (const uint32_t tag = input_.ReadTag()) {
      const bool has_length = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
      require(!has_length || ++fields_ <= limits::kFields, "the file has more than {} parts", limits::kFields);
      const auto* field = has_length ? message->FindFieldByNumber(Wire::GetTagFieldNumber(tag)) : nullptr;
      if (field == nullptr || field->message_type() == nullptr) {
        if (!Wire::SkipField(&input_, tag)) return false;
        continue;
      }
      const auto outer = input_.ReadLengthAndPushLimit();
      if (!count(field->message_type(), depth + 1) || !input_.CheckEntireMessageConsumedAndPopLimit(outer))
        return false;
    }
    return true;
  }

 private:
  protobuf::io::IstreamInputStream bytes_;
  protobuf::io::CodedInputStream input_;
  int64_t nodes_ = 0, fields_ = 0;
};

bool parse(std::istream& stream, protobuf::Message& message) {
  if (!Census(stream).count(message.GetDescriptor())) return false;
  stream.clear();
  return message.ParseFromIstream(&stream.seekg(0));
}

}  // namespace

SourceModel read_onnx(std::istream& stream, const ModelFolder& folder) {
  refuse_other_formats(stream);
  require(stream.peek() != '{', "this is not an ONNX model. If it is a JSON graph, end its name with .json");
  onnx::ModelProto proto;
  require(parse(stream, proto) && proto.has_graph(), "this is not an ONNX model, or it is damaged or cut short");

  OnnxDecoder decoder(folder);
  SourceModel model{decoder.graph(*proto.mutable_graph()), default_opset(proto.opset_import())};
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
  require(parse(stream, proto) && proto.has_data_type(), "this is not an ONNX tensor, or it is damaged");
  const std::string name = proto.name();
  const auto content = OnnxDecoder(folder).tensor(proto);
  if (const auto* other = std::get_if<Unsupported>(&content)) refuse("{} is not supported", other->what);
  return {name, std::get<Tensor>(content)};
}

}  // namespace netkiln::importer
