#pragma once

#include <onnx/onnx_pb.h>

#include <istream>
#include <optional>
#include <unordered_map>

namespace netkiln::importer {

/// Where in the file the raw data of these tensors lies. It was not copied into their messages.
struct FileRange {
  int64_t offset, length;
};
using RawDataInFile = std::unordered_map<const onnx::TensorProto*, FileRange>;

/// Parses a whole file, and leaves out raw data of `left_in_file` bytes or more. Nothing if the bytes are damaged.
/// Refuses a file that is over the limits, before any of it is built.
std::optional<RawDataInFile> parse_onnx(std::istream& stream, google::protobuf::Message& message, int64_t left_in_file);

}  // namespace netkiln::importer
