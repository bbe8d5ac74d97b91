#include "graph/import/formats/onnx_parser.hpp"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format.h>

#include "graph/import/formats/files.hpp"
#include "graph/import/limits.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

namespace protobuf = google::protobuf;
using Wire = protobuf::internal::WireFormatLite;

/// One pass over the fields of a file. What it skips is never read.
class Pass : private protobuf::io::CopyingInputStream {
 protected:
  explicit Pass(std::istream& stream) : stream_(stream), bytes_(this), input_(&bytes_) {}

  /// Calls `visit(tag, field)` for each field of a message of `length` bytes. False if any is damaged.
  bool each_field(const protobuf::Descriptor* message, int length, const auto& visit) {
    const auto outer = input_.PushLimit(length);
    while (const uint32_t tag = input_.ReadTag()) {
      if (!visit(tag, message->FindFieldByNumber(Wire::GetTagFieldNumber(tag)))) return false;
    }
    return input_.CheckEntireMessageConsumedAndPopLimit(outer);
  }

  static bool has_length(uint32_t tag) { return Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED; }
  /// False if the field would end behind the message that holds it.
  bool read_length(int& length) { return input_.ReadVarintSizeAsInt(&length) && length <= input_.BytesUntilLimit(); }
  protobuf::io::CodedInputStream& input() { return input_; }

 private:
  int Read(void* buffer, int size) override {
    stream_.read(static_cast<char*>(buffer), size);
    const auto count = static_cast<int>(stream_.gcount());
    stream_.clear();
    return count;
  }
  int Skip(int count) override {
    const auto present = static_cast<int>(std::min<int64_t>(count, bytes_left(stream_)));
    stream_.seekg(present, std::ios::cur);
    return present;
  }

  std::istream& stream_;
  protobuf::io::CopyingInputStreamAdaptor bytes_;
  protobuf::io::CodedInputStream input_;
};

/// A first pass that builds nothing. Two bytes of a file can be a node that takes hundreds in memory, so the limits
/// must be checked before parsing.
class Census : Pass {
 public:
  explicit Census(std::istream& stream) : Pass(stream) {}

  bool count(const protobuf::Descriptor* message, int length, int depth = 0) {
    // A subgraph is three messages deeper than the graph around it.
    require(depth <= 3 * limits::kGraphDepth + 8, "subgraphs are nested more than {} deep", limits::kGraphDepth);
    if (message == onnx::NodeProto::descriptor()) {
      require(++nodes_ <= limits::kNodes, "the model has more than {} nodes", limits::kNodes);
    }
    return each_field(message, length, [&](uint32_t tag, const protobuf::FieldDescriptor* field) {
      if (!has_length(tag)) return Wire::SkipField(&input(), tag);
      require(++fields_ <= limits::kFields, "the file has more than {} parts", limits::kFields);
      int size = 0;
      if (!read_length(size)) return false;
      const protobuf::Descriptor* inner = field != nullptr ? field->message_type() : nullptr;
      return inner != nullptr ? count(inner, size, depth + 1) : input().Skip(size);
    });
  }

 private:
  int64_t nodes_ = 0, fields_ = 0;
};

/// Walks down through large messages to their raw data. All else is left to the library.
class Parser : Pass {
 public:
  Parser(std::istream& stream, int64_t left_in_file) : Pass(stream), left_in_file_(left_in_file) {}

  bool parse(protobuf::Message& message, int length) {
    if (length < left_in_file_) {
      const auto outer = input().PushLimit(length);
      return message.MergePartialFromCodedStream(&input()) && input().CheckEntireMessageConsumedAndPopLimit(outer);
    }
    return each_field(message.GetDescriptor(), length, [&](uint32_t tag, const protobuf::FieldDescriptor* field) {
      auto* tensor = protobuf::DynamicCastToGenerated<onnx::TensorProto>(&message);
      const bool is_raw_data = tensor != nullptr && field != nullptr && field->name() == "raw_data";
      if (!has_length(tag) || field == nullptr || (field->message_type() == nullptr && !is_raw_data)) {
        return protobuf::internal::WireFormat::ParseAndMergeField(tag, field, &message, &input());
      }
      int size = 0;
      if (!read_length(size)) return false;
      if (is_raw_data) {
        if (size > 0) raw_data[tensor] = {input().CurrentPosition(), size};
        return input().Skip(size);
      }
      const protobuf::Reflection& fields = *message.GetReflection();
      return parse(
          *(field->is_repeated() ? fields.AddMessage(&message, field) : fields.MutableMessage(&message, field)), size);
    });
  }

  RawDataInFile raw_data;

 private:
  int64_t left_in_file_;
};

}  // namespace

std::optional<RawDataInFile> parse_onnx(std::istream& stream, protobuf::Message& message, int64_t left_in_file) {
  const auto length = static_cast<int>(bytes_left(stream));
  if (!Census(stream).count(message.GetDescriptor(), length)) return std::nullopt;
  Parser parser(stream.seekg(0), left_in_file);
  if (!parser.parse(message, length)) return std::nullopt;
  return std::move(parser.raw_data);
}

}  // namespace netkiln::importer
