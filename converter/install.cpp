#include "converter/install.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "converter/scratch.hpp"
#include "graph/import/limits.hpp"

namespace netkiln {
namespace {

/// Renames that can be taken back.
class Moves {
 public:
  explicit Moves(Disk& disk) : disk_(disk) {}

  void move(const Path& from, const Path& to) {
    std::ranges::copy(disk_.make_folders(to.parent_path()), std::back_inserter(made_));
    const std::string failure = disk_.try_rename(from, to);
    require(failure.empty(), "cannot move {} to {}: {}", from.string(), to.string(), failure);
    moved_.emplace_back(from, to);
  }

  /// Takes back all that it can, and returns whether that was everything.
  bool undo() {
    bool whole = true;
    for (const auto& [from, to] : std::views::reverse(moved_)) whole &= disk_.try_rename(to, from).empty();
    for (const Path& folder : std::views::reverse(made_)) disk_.remove_if_empty(folder);
    return whole;
  }

 private:
  Disk& disk_;
  std::vector<std::pair<Path, Path>> moved_;
  std::vector<Path> made_;
};

void move_files(Disk& disk, ScratchFolder& stage, const Path& folder, const Exchange& exchange) {
  Moves moves(disk);
  try {
    for (const std::string& name : exchange.leaving) moves.move(folder / name, stage.path() / "old" / name);
    for (const std::string& name : exchange.arriving) moves.move(stage.path() / "new" / name, folder / name);
  } catch (const std::exception& error) {
    if (moves.undo()) throw;
    stage.keep();
    refuse(
        "{}\nNot every file could be moved back, so {} was kept, until the next conversion. Any earlier file that is "
        "missing is in old/ there.",
        error.what(), stage.path().string());
  }
  for (const Path name : exchange.leaving) {
    for (Path above = name.parent_path(); !above.empty(); above = above.parent_path()) {
      disk.remove_if_empty(folder / above);
    }
  }
}

}  // namespace

Exchange exchange_of(const Disk& disk, const Path& folder, const std::set<std::string>& earlier, const Files& files) {
  Exchange exchange{.leaving = {earlier.begin(), earlier.end()}};
  std::set<std::string> in_the_way;
  for (const auto& [name, bytes] : files) {
    exchange.arriving.push_back(name);
    if (disk.status(folder / name).is_taken() && !earlier.contains(name)) in_the_way.insert(name);
    for (Path above = Path(name).parent_path(); !above.empty(); above = above.parent_path()) {
      const FileStatus found = disk.status(folder / above);
      if (found.is_link || (found.exists() && !found.is_folder())) in_the_way.insert(above);
    }
  }
  require(in_the_way.empty(),
          "{} holds {}, which netkiln didn't write and won't overwrite. Choose another folder with -o.",
          folder.string(), fmt::join(in_the_way, ", "));
  return exchange;
}

void install(Disk& disk, const Path& folder, const Files& files, const std::function<Exchange()>& plan) {
  ScratchFolder stage(disk, staging_place(disk, folder));
  disk.write_files(stage.path() / "new", files);
  // The wait for a turn can be interrupted, unless that would leave a new, empty folder behind.
  if (!disk.status(folder).is_folder()) disk.ignore_interruptions();
  const std::vector<Path> made = disk.make_folders(folder);
  try {
    const Turn turn(disk, folder);
    disk.ignore_interruptions();
    move_files(disk, stage, folder, plan());
  } catch (...) {
    for (const Path& empty : std::views::reverse(made)) disk.remove_if_empty(empty);
    throw;
  }
}

Path staging_place(const Disk& disk, Path folder) {
  while (folder.has_relative_path() && !disk.status(folder).is_taken()) {
    // Above a drive that doesn't exist lies nothing, and certainly not the current folder.
    if (!folder.has_parent_path() && folder != ".." && !disk.stays_inside(folder)) break;
    folder = folder.parent_path();
  }
  if (folder.empty()) folder = ".";
  require(disk.status(folder).is_folder(), "{} is not a folder. Choose another with -o.", folder.string());
  return folder;
}

void clear_litter(Disk& disk, Path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) remove_abandoned(disk, folder);
  remove_abandoned(disk, folder.empty() ? "." : folder);
}

bool is_plain_file(const Disk& disk, const Path& folder, const std::string& name) {
  const Path relative = disk.path_of(name);
  if (!disk.stays_inside(relative)) return false;
  Path path = folder;
  for (const Path& part : relative) {
    path /= part;
    if (disk.status(path).is_link) return false;
  }
  return disk.status(path).is_plain_file();
}

nlohmann::json read_leniently(const Disk& disk, const Path& file) {
  if (disk.status(file).size > limits::kJsonBytes) return {};
  return nlohmann::json::parse(disk.read_all(file), nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
}

}  // namespace netkiln
