#pragma once

#include <string_view>

#include "graph/import/file_reader.hpp"
#include "graph/ir/error.hpp"
#include "graph/ir/files.hpp"

namespace netkiln {

/// Files that can be written too. A host supplies the few primitives, and output.hpp has the rules.
///
/// A host may be interrupted at any time. It then removes the scratch folders that exist, and ends.
class Disk : public FileReader {
 public:
  /// Makes the folders that it needs. Throws Error unless everything was written.
  void write_files(const Path& folder, const Files& files) {
    for (const auto& [name, bytes] : files) {
      const Path path = folder / name;
      make_folders(path.parent_path());
      const Failure failure = try_write(path, bytes);
      require(failure.empty(), "cannot write {}: {}", path.string(), failure);
    }
  }

  /// Makes a folder and those above it. Returns the new ones, outermost first.
  std::vector<Path> make_folders(const Path& folder) {
    if (folder.empty() || status(folder).is_folder()) return {};
    std::vector<Path> made = folder.has_relative_path() ? make_folders(folder.parent_path()) : std::vector<Path>{};
    if (status(folder).is_folder()) return made;
    const Failure failure = try_make_folder(folder);
    require(failure.empty(), "cannot make the folder {}: {}", folder.string(), failure);
    made.push_back(folder);
    return made;
  }

  virtual Failure try_rename(const Path& from, const Path& to) = 0;
  /// Leaves a folder that isn't empty alone.
  virtual void remove_if_empty(const Path& folder) = 0;
  /// The output is about to be moved into place, so from now on the host finishes its work whatever comes, and
  /// removes no scratch folder unasked. It may be told more than once.
  virtual void ignore_interruptions() = 0;

  /// The system's place for temporary files, as an absolute path.
  virtual Path temporary_folder() const = 0;

  // What scratch.hpp needs to tell whose a scratch folder is, and to wait for it.
  virtual std::string host_name() const = 0;
  virtual int process_id() const = 0;
  virtual bool is_running(int process) const = 0;
  virtual void pause(int milliseconds) const = 0;

  /// Adds six random characters to `prefix`, and makes that folder.
  virtual Failure try_make_scratch(Path& prefix) = 0;
  virtual void remove_scratch(const Path& folder) = 0;

 protected:
  virtual Failure try_write(const Path& path, std::string_view bytes) = 0;
  virtual Failure try_make_folder(const Path& folder) = 0;
};

}  // namespace netkiln
