#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace netkiln {

/// Only ever taken apart and put together. What lies at a path is a FileReader's business.
using Path = std::filesystem::path;

struct FileStatus {
  enum class Kind : uint8_t { Missing, File, Folder, Other };

  Kind kind = Kind::Missing;  ///< Of a link's target.
  bool is_link = false;
  int64_t size = 0;
  std::string identity;  ///< The same for all paths to one file.
  std::string reason;    ///< Why it is missing, in the system's words.

  bool exists() const { return kind != Kind::Missing; }
  bool is_folder() const { return kind == Kind::Folder; }
  bool is_plain_file() const { return kind == Kind::File && !is_link; }
  /// Whether anything has this name, a dangling link included.
  bool is_taken() const { return exists() || is_link; }
};

/// The files that a host lets netkiln read: a disk's, or those that were dropped on a page.
class FileReader {
 public:
  /// The system's reason why something failed. It is empty after a success.
  using Failure = std::string;

  virtual ~FileReader() = default;

  virtual FileStatus status(const Path& path) const = 0;
  /// The names in a folder, in any order.
  virtual std::vector<std::string> list(const Path& folder) const = 0;

  /// Fills `bytes`, or throws Error.
  void read(const Path& path, int64_t offset, std::span<std::byte> bytes) const;
  std::string read_all(const Path& path) const;
  /// Throws Error, with the reason, unless this is a file that can be read.
  int64_t readable_size(const Path& path) const;

  /// A path as a user or a file spells it, with the forward slashes that Path understands.
  Path path_of(std::string text) const;
  /// Whether a path from path_of(), taken from any folder, names something below that folder.
  bool stays_inside(const Path& path) const;

 protected:
  virtual Failure try_read(const Path& path, int64_t offset, std::span<std::byte> bytes) const = 0;
  /// Whether paths may have backslashes and drive letters.
  virtual bool is_windows() const { return false; }
};

}  // namespace netkiln
