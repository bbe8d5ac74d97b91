#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "converter/disk.hpp"

// Replaces some files of a folder with others, all or none. output.hpp says which files those are.

namespace netkiln {

/// The files that leave a folder and those that arrive, each in the order in which they are to move.
struct Exchange {
  std::vector<std::string> leaving, arriving;
};

/// Has the `earlier` files leave and `files` arrive. Throws if that would overwrite any other.
Exchange exchange_of(const Disk& disk, const Path& folder, const std::set<std::string>& earlier, const Files& files);

/// Writes the files in full elsewhere, and only then moves them in. `plan` looks at the folder while no other
/// conversion changes it.
void install(Disk& disk, const Path& folder, const Files& files, const std::function<Exchange()>& plan);

/// `folder`, or the nearest one above it that exists. What is staged there can be moved into place by renaming.
Path staging_place(const Disk& disk, Path folder);

/// A conversion that was killed may have been staging in the folder or, if that was missing, in any above it.
void clear_litter(Disk& disk, Path folder);

/// netkiln writes only plain files in plain folders, and none outside `folder`.
bool is_plain_file(const Disk& disk, const Path& folder, const std::string& name);

/// A file that isn't JSON, or is too large, gives a value with no members.
nlohmann::json read_leniently(const Disk& disk, const Path& file);

}  // namespace netkiln
