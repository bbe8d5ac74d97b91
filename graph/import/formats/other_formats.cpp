// Recognises the files that people mistake for a model.

#include <algorithm>
#include <array>
#include <vector>

#include "graph/import/formats/files.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view advice;
};

constexpr std::string_view kWebPage =
    "this is an HTML page, not a model. Download the file itself: use the site's \"raw\" or \"download\" link, "
    "which on Hugging Face has /resolve/ in place of /blob/";
constexpr std::string_view kNotUtf8 = "this is UTF-16 text. Save a JSON graph as UTF-8";

constexpr std::array kSignatures{
    Signature{0, "PK\x03\x04",
              "this is a zip archive, which is how PyTorch and Keras save models. Export the model to ONNX, with "
              "torch.onnx.export for PyTorch"},
    Signature{0, "\x80\x02\x8a\x0a",
              "this is a PyTorch checkpoint. Load it in PyTorch and export it to ONNX with torch.onnx.export"},
    Signature{0, "\x80\x04\x95",
              "this is a Python pickle. Export the model to ONNX, with torch.onnx.export for PyTorch"},
    Signature{4, "ORTM", "this is ONNX Runtime's own .ort format. Use the .onnx file that it was made from"},
    Signature{5, "\0\0\0{\""sv,
              "this is a safetensors file, which holds weights but no graph. Load it in PyTorch and export the model "
              "to ONNX, with torch.onnx.export or `optimum-cli export onnx`"},
    Signature{0, "GGUF", "this is a GGUF file, which holds weights but no graph. Use an ONNX export of the model"},
    Signature{0, "\x89HDF", "this is an HDF5 file, as Keras saves. Convert the model to ONNX with tf2onnx"},
    Signature{0, "\x1f\x8b", "this file is compressed with gzip. Unpack it first"},
    Signature{0, "\xff\xfe", kNotUtf8},
    Signature{0, "\xfe\xff", kNotUtf8},
};

std::string head_of(std::istream& stream) {
  std::string head(std::min<int64_t>(bytes_left(stream), 256), '\0');
  read_bytes(stream, std::as_writable_bytes(std::span(head)));
  stream.seekg(0);
  return head;
}

/// The models that a zip archive lists. Its directory is at its end, and has a record for each file.
std::vector<std::string> models_in_zip(std::istream& stream) {
  constexpr std::string_view kRecord = "PK\x01\x02";
  constexpr size_t kLengthAt = 28, kNameAt = 46;
  std::string tail(std::min<int64_t>(bytes_left(stream), 1 << 16), '\0');
  read_bytes(stream.seekg(-std::ssize(tail), std::ios::end), std::as_writable_bytes(std::span(tail)));
  stream.seekg(0);
  std::vector<std::string> names;
  for (size_t at = tail.find(kRecord); at != std::string::npos && at + kNameAt < tail.size();
       at = tail.find(kRecord, at + 1)) {
    const auto byte = [&](size_t k) { return static_cast<uint8_t>(tail[at + k]); };
    const std::string name = tail.substr(at + kNameAt, byte(kLengthAt) | byte(kLengthAt + 1) << 8);
    if (name.ends_with(".tflite") || name.ends_with(".task") || name.ends_with(".onnx")) names.push_back(name);
  }
  return names;
}

}  // namespace

void refuse_lfs_pointer(std::istream& stream) {
  require(!head_of(stream).starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the file itself. Run `git lfs install` and `git lfs pull` in its repository");
}

void refuse_other_formats(std::istream& stream) {
  refuse_lfs_pointer(stream);
  const std::string head = head_of(stream);
  require(!head.empty(), "the file is empty");
  // MediaPipe's .task bundles have a few bytes of padding in front.
  if (head.find("PK\x03\x04") < 8) {
    const std::vector<std::string> models = models_in_zip(stream);
    require(models.empty(),
            "this is a zip archive that holds {}. Unpack it with `unzip`, or with `tar -xf` on Windows and macOS, and "
            "convert one model at a time",
            fmt::join(models, ", "));
  }
  for (const auto& [offset, bytes, advice] : kSignatures) {
    require(head.size() < offset || head.compare(offset, bytes.size(), bytes) != 0, "{}", advice);
  }
  const size_t start = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  const auto starts_with = [&](std::string_view tag) { return head.compare(start, tag.size(), tag) == 0; };
  if (start != std::string::npos && (starts_with("<!") || starts_with("<html") || starts_with("<HTML"))) {
    refuse("{}", kWebPage);
  }
}

}  // namespace netkiln::importer
