#include "graph/import/file_reader.hpp"

#include <algorithm>

#include "graph/ir/error.hpp"

namespace netkiln {

void FileReader::read(const Path& path, int64_t offset, std::span<std::byte> bytes) const {
  const Failure failure = try_read(path, offset, bytes);
  require(failure.empty(), "cannot read {}: {}", path.string(), failure);
}

std::string FileReader::read_all(const Path& path) const {
  const int64_t size = readable_size(path);
  require(size <= INT32_MAX, "cannot read {}: it is larger than 2 GiB", path.string());
  std::string bytes(size, '\0');
  read(path, 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

int64_t FileReader::readable_size(const Path& path) const {
  const FileStatus found = status(path);
  require(found.exists(), "cannot read {}: {}", path.string(), found.reason);
  require(!found.is_folder(), "cannot read {}: it is a folder", path.string());
  require(found.kind == FileStatus::Kind::File, "cannot read {}: it is a pipe or a device", path.string());
  read(path, 0, {});
  return found.size;
}

Path FileReader::path_of(std::string text) const {
  if (is_windows()) std::ranges::replace(text, '\\', '/');
  return text;
}

bool FileReader::stays_inside(const Path& path) const {
  const bool has_drive = is_windows() && path.string().find(':') != std::string::npos;
  return !has_drive && !path.has_root_path() && std::ranges::find(path, Path("..")) == path.end();
}

}  // namespace netkiln
