#pragma once

#include <optional>

#include "converter/disk.hpp"

// A scratch folder's name says which process made it, and when. So a later conversion can clear what a killed one has
// left, and conversions into one folder can wait for each other with no lock that outlives them.

namespace netkiln {

/// A new empty folder, removed with its contents when this goes, unless it is kept.
class ScratchFolder {
 public:
  ScratchFolder(Disk& disk, const Path& parent, std::string_view kind = "work");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }
  /// Only for after Disk::ignore_interruptions(), since until then the host may remove the folder.
  void keep() { kept_ = true; }

 private:
  Disk& disk_;
  Path path_;
  bool kept_ = false;
};

/// How the name of a scratch folder that is made now must start. `kind` has four letters.
std::string scratch_prefix(const Disk& disk, std::string_view kind = "work");

/// The scratch folders in `parent` whose process has ended.
std::vector<Path> abandoned_in(const Disk& disk, const Path& parent);
void remove_abandoned(Disk& disk, const Path& parent);

/// While one exists, no other conversion has one for this folder. Making it waits for that.
class Turn {
 public:
  Turn(Disk& disk, const Path& folder);

 private:
  std::optional<ScratchFolder> claim_;
};

}  // namespace netkiln
