#pragma once

#include <filesystem>
#include <string>

namespace netkiln {

std::string read_file(const std::filesystem::path& path);
/// Throws Error, with the system's reason, unless everything was written.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// A new empty folder, removed with its contents when this goes.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace netkiln
