#include "graph/import/formats/files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "graph/import/limits.hpp"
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
              "torch.onnx.export for PyTorch, or unpack the archive if an .onnx file is inside"},
    Signature{0, "\x80\x02\x8a\x0a",
              "this is a PyTorch checkpoint. Load it in PyTorch and export it to ONNX with torch.onnx.export"},
    Signature{0, "\x80\x04\x95",
              "this is a Python pickle. Export the model to ONNX, with torch.onnx.export for PyTorch"},
    Signature{4, "TFL3", "this is a TFLite model. Convert it to ONNX with `python -m tf2onnx.convert --tflite`"},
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

}  // namespace

std::ifstream open_file(const std::filesystem::path& path, int64_t most_bytes) {
  std::error_code error;
  require(!std::filesystem::is_directory(path, error), "cannot read {}: it is a folder", path.string());
  const uintmax_t size = std::filesystem::file_size(path, error);
  require(!error, "cannot read {}: {}", path.string(), error.message());
  require(size <= static_cast<uintmax_t>(most_bytes), "{} has {} bytes, over the limit of {} MiB", path.string(), size,
          (static_cast<uintmax_t>(most_bytes) + 1) >> 20);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) refuse("cannot read {}: {}", path.string(), std::strerror(errno));
  return stream;
}

void read_bytes(std::istream& stream, std::span<std::byte> bytes) {
  stream.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  require(stream.gcount() == std::ssize(bytes), "the file ends too early");
}

int64_t bytes_left(std::istream& stream) {
  const auto position = stream.tellg();
  const auto end = stream.seekg(0, std::ios::end).tellg();
  stream.seekg(position);
  return end - position;
}

void require_addressable(int64_t weight_bytes) {
  require(weight_bytes <= limits::kWeightBytes,
          "the weights have more than {} GiB, which is all that WebAssembly can address", limits::kWeightBytes >> 30);
}

std::filesystem::path file_beside_model(const std::filesystem::path& folder, const std::string& location) {
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  require(!location.empty() && location.find('\0') == std::string::npos, "its file has no valid name");
  require(!relative.has_root_path() && *relative.begin() != "..", "the location '{}' leaves the model's folder",
          location);
  return folder / relative;
}

void refuse_lfs_pointer(std::istream& stream) {
  require(!head_of(stream).starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the file itself. Run `git lfs install` and `git lfs pull` in its repository");
}

void refuse_other_formats(std::istream& stream) {
  refuse_lfs_pointer(stream);
  const std::string head = head_of(stream);
  require(!head.empty(), "the file is empty");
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
