#include "graph/import/formats/npy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "graph/import/errors.hpp"
#include "graph/import/formats/files.hpp"
#include "graph/import/limits.hpp"

namespace netkiln::importer {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMostHeaderBytes = 65535;
/// NumPy's codes, in the order of DType.
constexpr std::array<std::string_view, 12> kCodes{"f4", "f8", "f2", "i1", "i2", "i4",
                                                  "i8", "u1", "u2", "u4", "u8", "b1"};

std::string read_text(std::istream& stream, int64_t length) {
  std::string text(length, '\0');
  read_bytes(stream, std::as_writable_bytes(std::span(text)));
  return text;
}

std::string read_header(std::istream& stream) {
  require(bytes_left(stream) >= 10 && read_text(stream, std::ssize(kMagic)) == kMagic, "this is not a NumPy .npy file");
  const int version = static_cast<unsigned char>(read_text(stream, 2)[0]);
  require(version >= 1 && version <= 3, "version {} of the .npy format is not supported", version);
  uint32_t length = 0;
  read_bytes(stream, std::as_writable_bytes(std::span(&length, 1)).first(version == 1 ? 2 : 4));
  require(length <= kMostHeaderBytes, "the header is too long");
  return read_text(stream, length);
}

/// What follows a key in the header, which is a Python dict.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  require(start != std::string_view::npos, "the header has no '{}'", key);
  return header.substr(start);
}

Ints parse_shape(std::string_view text) {
  require(text.starts_with('(') && text.find(')') != std::string_view::npos, "the header's shape is not a tuple");
  text = text.substr(1, text.find(')') - 1);
  Ints dims;
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(&text[at], std::to_address(text.end()), dims.emplace_back());
    require(error == std::errc(), "the header's shape is not a tuple of sizes");
    at = end - std::to_address(text.begin());
  }
  require(dims.size() <= limits::kRank, "the array has {} axes, over the limit of {}", dims.size(), limits::kRank);
  return dims;
}

Tensor from_column_major(const Tensor& stored) {
  Tensor tensor(stored.type(), stored.dims());
  const Ints strides = to_ints(strides_of(to_shape(stored.dims())));
  for (int64_t k = 0; k < stored.size(); ++k) {
    int64_t rest = k;
    int64_t position = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      position += rest % stored.dims()[axis] * strides[axis];
      rest /= stored.dims()[axis];
    }
    tensor.set(position, stored.get(k));
  }
  return tensor;
}

/// With `files`, an array that needs no rearranging can stay in its file.
Tensor read_array(std::istream& stream, const FileReader* files, const Path& path) {
  refuse_other_formats(stream);
  const std::string header = read_header(stream);
  const std::string_view quoted = after_key(header, "descr");
  const std::string_view descr = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const auto code = descr.size() == 3 ? std::ranges::find(kCodes, descr.substr(1)) : kCodes.end();
  require(code != kCodes.end(), "the NumPy type '{}' is not supported; save the array as numbers, such as float32",
          descr.substr(0, 16));
  const auto type = static_cast<DType>(code - kCodes.begin());
  const Ints dims = parse_shape(after_key(header, "shape"));
  const int64_t needed = checked_size(type, dims) * bytes_of(type);
  const int64_t present = bytes_left(stream);
  require(present == needed, "a {} array of shape {} needs {} bytes, but the file has {}", type,
          to_string(to_shape(dims)), needed, present);

  const bool column_major = after_key(header, "fortran_order").starts_with("True");
  if (files != nullptr && descr[0] != '>' && !column_major) {
    return tensor_in_file(*files, path, stream.tellg(), type, dims);
  }
  const Tensor tensor(type, dims);
  read_bytes(stream, tensor.bytes());
  if (descr[0] == '>') {
    for (int64_t at = 0; at < needed; at += bytes_of(type)) {
      std::ranges::reverse(tensor.bytes().subspan(at, bytes_of(type)));
    }
  }
  return column_major ? from_column_major(tensor) : tensor;
}

}  // namespace

Tensor read_npy(std::istream& stream) { return read_array(stream, nullptr, {}); }

Tensor read_npy(const FileReader& files, const Path& path) {
  InputFile stream(files, path, limits::kTensorBytes + kMostHeaderBytes);
  return within(path.string(), [&] { return read_array(stream, &files, path); });
}

void write_npy(std::ostream& stream, const Tensor& tensor) {
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   kCodes.at(static_cast<size_t>(tensor.type())), fmt::join(tensor.dims(), ", "),
                                   tensor.dims().size() == 1 ? "," : "");
  // The format wants the data to start at a multiple of 64 bytes.
  const size_t preamble = kMagic.size() + 4;
  header.append(63 - (preamble + header.size()) % 64, ' ').push_back('\n');
  stream << kMagic << '\1' << '\0' << static_cast<char>(header.size() & 255) << static_cast<char>(header.size() >> 8)
         << header;
  stream.write(reinterpret_cast<const char*>(tensor.bytes().data()), std::ssize(tensor.bytes()));
}

}  // namespace netkiln::importer
