#pragma once

#include "graph/import/formats/files.hpp"
#include "graph/import/formats/onnx_parser.hpp"
#include "graph/import/functions.hpp"

namespace netkiln::importer {

/// Turns ONNX's messages into plain types. It frees each tensor's bytes in the message as it takes them, so that a
/// model is never in memory twice.
class OnnxDecoder {
 public:
  explicit OnnxDecoder(ModelFolder folder = {}, RawDataInFile raw_data = {})
      : folder_(std::move(folder)), raw_data_(std::move(raw_data)) {}

  SourceGraph graph(onnx::GraphProto& proto);
  Function function(onnx::FunctionProto& proto);
  Attribute attribute(onnx::AttributeProto& proto);
  /// A packed type is unsupported here, since only weights may have one.
  std::variant<Tensor, Unsupported> plain_tensor(onnx::TensorProto& proto);

 private:
  SourceNode node(onnx::NodeProto& proto);
  SourceConstant::Content weights(onnx::TensorProto& proto);
  std::variant<Tensor, Unsupported> dense_tensor(onnx::SparseTensorProto& proto);
  /// The message's values, as this type and shape.
  Tensor values(onnx::TensorProto& proto, DType type, const Ints& dims);
  Tensor external_values(const onnx::TensorProto& proto, DType type, const Ints& dims) const;
  void count_weights(DType type, const Ints& dims);

  ModelFolder folder_;
  RawDataInFile raw_data_;
  int64_t weight_bytes_ = 0;
  int64_t sparse_elements_ = 0;
};

/// ONNX's number for a type.
int onnx_number(DType type);
/// ONNX's name for the type with a number, such as `float` or `bfloat16`.
std::string onnx_type_name(int64_t number);
/// The version of ONNX's own domain in a list of imports, or 0.
int default_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);
/// SourceNode::op.
std::string operator_name(const std::string& domain, const std::string& name, const std::string& overload);

}  // namespace netkiln::importer
