#include "graph/import/formats/files.hpp"

#include <algorithm>
#include <vector>

#include "graph/import/limits.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

class FileBuffer : public std::streambuf {
 public:
  FileBuffer(const FileReader& files, Path path, int64_t size) : files_(files), path_(std::move(path)), size_(size) {}

 private:
  static constexpr int64_t kChunkBytes = 64 << 10;

  int_type underflow() override {
    chunk_.resize(std::clamp<int64_t>(size_ - next_, 0, kChunkBytes));
    if (chunk_.empty()) return traits_type::eof();
    fetch(chunk_);
    setg(chunk_.data(), chunk_.data(), chunk_.data() + chunk_.size());
    return traits_type::to_int_type(chunk_[0]);
  }

  /// A large read goes straight to its place.
  std::streamsize xsgetn(char* bytes, std::streamsize count) override {
    if (count < kChunkBytes) return std::streambuf::xsgetn(bytes, count);
    seekoff(0, std::ios::cur, std::ios::in);
    const auto present = static_cast<std::streamsize>(std::clamp<int64_t>(size_ - next_, 0, count));
    fetch({bytes, static_cast<size_t>(present)});
    return present;
  }

  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode which) override {
    const int64_t position = next_ - (egptr() - gptr());
    return seekpos(offset + (from == std::ios::beg ? 0 : from == std::ios::end ? size_ : position), which);
  }

  pos_type seekpos(pos_type position, std::ios::openmode /*which*/) override {
    setg(nullptr, nullptr, nullptr);
    return next_ = position;
  }

  void fetch(std::span<char> bytes) {
    files_.read(path_, next_, std::as_writable_bytes(bytes));
    next_ += std::ssize(bytes);
  }

  const FileReader& files_;
  Path path_;
  int64_t size_;
  int64_t next_ = 0;  ///< Where in the file the chunk ends.
  std::vector<char> chunk_;
};

}  // namespace

InputFile::InputFile(const FileReader& files, const Path& path, int64_t most_bytes) : std::istream(nullptr) {
  const int64_t size = files.readable_size(path);
  require(size <= most_bytes, "{} has {} bytes, over the limit of {} MiB", path.string(), size,
          (static_cast<uint64_t>(most_bytes) + 1) >> 20);
  buffer_ = std::make_unique<FileBuffer>(files, path, size);
  rdbuf(buffer_.get());
  exceptions(badbit);  // The reader's own error then gets through.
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

Tensor tensor_in_file(const FileReader& files, const Path& path, int64_t offset, DType type, const Ints& dims) {
  const auto read = [&files, path, offset](int64_t start, std::span<std::byte> bytes) {
    files.read(path, offset + start, bytes);
  };
  if (checked_size(type, dims) * bytes_of(type) >= kLeftInFile) return {type, dims, read};
  const Tensor tensor(type, dims);
  read(0, tensor.bytes());
  return tensor;
}

void require_addressable(int64_t weight_bytes) {
  require(weight_bytes <= limits::kWeightBytes,
          "the weights have more than {} GiB, which is all that WebAssembly can address", limits::kWeightBytes >> 30);
}

Path ModelFolder::locate(const std::string& location) const {
  require(files != nullptr && !location.empty() && location.find('\0') == std::string::npos,
          "its file has no valid name");
  const Path relative = files->path_of(location).lexically_normal();
  require(files->stays_inside(relative), "the location '{}' leaves the model's folder", location);
  return path / relative;
}

}  // namespace netkiln::importer
