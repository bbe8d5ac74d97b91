#include "converter/output.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <vector>

#include "graph/import/limits.hpp"

namespace netkiln {
namespace {

using Names = std::vector<std::string>;

/// netkiln writes only plain files in plain folders, and none outside `folder`.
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

std::set<std::string> earlier_files(const Disk& disk, const Path& folder) {
  if (!is_plain_file(disk, folder, "model.json")) return {};
  const auto plan = read_leniently(disk, folder / "model.json");
  if (!plan.contains("generator") || plan["generator"] != "netkiln" || !plan.contains("files")) return {};
  std::set<std::string> listed;
  for (const auto& name : plan["files"]) {
    if (name.is_string()) listed.insert(name.get<std::string>());
  }
  std::erase_if(listed, [&](const std::string& name) { return !is_plain_file(disk, folder, name); });
  return listed;
}

void require_room(const Disk& disk, const Path& folder, const Names& names, const std::set<std::string>& earlier) {
  std::set<std::string> in_the_way;
  for (const std::string& name : names) {
    if (disk.status(folder / name).is_taken() && !earlier.contains(name)) in_the_way.insert(name);
    for (Path above = Path(name).parent_path(); !above.empty(); above = above.parent_path()) {
      const FileStatus found = disk.status(folder / above);
      if (found.is_link || (found.exists() && !found.is_folder())) in_the_way.insert(above);
    }
  }
  require(in_the_way.empty(),
          "{} holds {}, which netkiln didn't write and won't overwrite. Choose another folder with -o.",
          folder.string(), fmt::join(in_the_way, ", "));
}

/// `folder`, or the nearest one above it that exists. What is staged there can be moved into place by renaming.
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

/// Writes the files in full elsewhere, and only then moves those that are `leaving` out and the `arriving` in.
void exchange(Disk& disk, const Path& folder, const Files& files, const Names& leaving, const Names& arriving) {
  ScratchFolder stage(disk, staging_place(disk, folder));
  disk.write_files(stage.path() / "new", files);
  disk.ignore_interruptions();
  Moves moves(disk);
  try {
    for (const std::string& name : leaving) moves.move(folder / name, stage.path() / "old" / name);
    for (const std::string& name : arriving) moves.move(stage.path() / "new" / name, folder / name);
  } catch (const std::exception& error) {
    if (moves.undo()) throw;
    stage.keep();
    refuse("{}\nNot every file could be moved back, so {} was kept. Any earlier file that is missing is in old/ there.",
           error.what(), stage.path().string());
  }
}

Names names_of(const Files& files) { return {std::views::keys(files).begin(), std::views::keys(files).end()}; }

}  // namespace

void check_output(Disk& disk, const Path& folder) {
  const ScratchFolder trial(disk, staging_place(disk, folder));
  require_room(disk, folder, {"index.js", "index.d.ts", "package.json", "model.json"}, earlier_files(disk, folder));
}

void replace_output(Disk& disk, const Path& folder, const Files& files) {
  const std::set<std::string> earlier = earlier_files(disk, folder);
  Names arriving = names_of(files);
  require_room(disk, folder, arriving, earlier);

  // The list leaves last and arrives first, so that it names every file of netkiln's even if the power fails.
  Names leaving(earlier.begin(), earlier.end());
  std::ranges::partition(leaving, [](const std::string& name) { return name != "model.json"; });
  std::ranges::partition(arriving, [](const std::string& name) { return name == "model.json"; });
  exchange(disk, folder, files, leaving, arriving);

  for (const Path name : earlier) {
    for (Path above = name.parent_path(); !above.empty(); above = above.parent_path()) {
      disk.remove_if_empty(folder / above);
    }
  }
}

void check_graph_output(const Disk& disk, const Path& file, const Path& model) {
  const FileStatus found = disk.status(file);
  if (!found.is_taken()) return;
  require(!found.exists() || found.identity != disk.status(model).identity,
          "--to-json would overwrite the model itself");
  const auto is_graph = [&] {
    const auto graph = read_leniently(disk, file);
    return graph.contains("format") && graph.contains("nodes");
  };
  require(found.is_plain_file() && (found.size == 0 || is_graph()),
          "{} exists and is not a JSON graph, so --to-json won't overwrite it", file.string());
}

void replace_graph(Disk& disk, const Path& file, const Files& files) {
  // The graph arrives last, and takes an earlier one's place in one step.
  Names arriving = names_of(files);
  std::ranges::partition(arriving, [&](const std::string& name) { return name != file.filename(); });
  exchange(disk, file.parent_path(), files, {}, arriving);
}

}  // namespace netkiln
