#include "converter/output.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <vector>

#include "converter/scratch.hpp"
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

/// The files that leave a folder and those that arrive, each in the order in which they are to move.
struct Exchange {
  Names leaving, arriving;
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

/// Writes the files in full elsewhere, and only then moves them in. `plan` looks at the folder while no other
/// conversion changes it.
void install(Disk& disk, const Path& folder, const Files& files, const std::function<Exchange()>& plan) {
  ScratchFolder stage(disk, staging_place(disk, folder));
  disk.write_files(stage.path() / "new", files);
  disk.ignore_interruptions();
  const std::vector<Path> made = disk.make_folders(folder);
  try {
    const Turn turn(disk, folder);
    move_files(disk, stage, folder, plan());
  } catch (...) {
    for (const Path& empty : std::views::reverse(made)) disk.remove_if_empty(empty);
    throw;
  }
}

/// A conversion that was killed may have been staging in the folder or, if that was missing, in any above it.
void clear_litter(Disk& disk, Path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) remove_abandoned(disk, folder);
  remove_abandoned(disk, folder.empty() ? "." : folder);
}

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

/// Whether a JSON text has a string that ends with this name.
bool mentions(const std::string& text, const std::string& name) {
  const std::string quoted = nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return text.find(std::string_view(quoted).substr(1)) != std::string::npos;
}

std::string text_of_graph(const Disk& disk, const Path& file) {
  const FileStatus found = disk.status(file);
  return found.kind == FileStatus::Kind::File && found.size <= limits::kJsonBytes ? disk.read_all(file) : "";
}

/// The files that --to-json wrote for the graph that `file` holds, but for those that `model` or a graph beside it
/// reads.
std::set<std::string> earlier_tensors(const Disk& disk, const Path& file, const Path& model) {
  const Path folder = folder_of(file);
  const Names names = disk.list(folder);
  const std::string earlier = text_of_graph(disk, file);
  std::set<std::string> tensors;
  for (const std::string& name : names) {
    const std::string number = Path(name).stem().extension().string();
    const bool is_numbered = number.size() > 1 && number.find_first_not_of("0123456789", 1) == std::string::npos;
    const bool is_own = is_numbered && name == file.stem().string() + number + ".npy";
    if (is_own && mentions(earlier, name) && is_plain_file(disk, folder, name)) tensors.insert(name);
  }
  const auto spare_those_of = [&](const Path& other) {
    if (tensors.empty() || other.extension() != ".json") return;
    const std::string text = text_of_graph(disk, other);
    std::erase_if(tensors, [&](const std::string& name) { return mentions(text, name); });
  };
  spare_those_of(model);
  for (const std::string& name : names) {
    if (name != file.filename()) spare_those_of(folder / name);
  }
  return tensors;
}

Names names_of(const Files& files) { return {std::views::keys(files).begin(), std::views::keys(files).end()}; }

}  // namespace

void check_output(Disk& disk, const Path& folder) {
  clear_litter(disk, folder);
  const Path nearest = staging_place(disk, folder);
  const Turn turn(disk, nearest);  // It also shows that files can be made there.
  if (nearest != folder) return;
  require_room(disk, folder, {"index.js", "index.d.ts", "package.json", "model.json"}, earlier_files(disk, folder));
}

void replace_output(Disk& disk, const Path& folder, const Files& files) {
  install(disk, folder, files, [&] {
    const std::set<std::string> earlier = earlier_files(disk, folder);
    Exchange exchange{{earlier.begin(), earlier.end()}, names_of(files)};
    require_room(disk, folder, exchange.arriving, earlier);
    // The list leaves last and arrives first, so that it names every file of netkiln's even if the power fails.
    std::ranges::partition(exchange.leaving, [](const std::string& name) { return name != "model.json"; });
    std::ranges::partition(exchange.arriving, [](const std::string& name) { return name == "model.json"; });
    return exchange;
  });
}

std::set<std::string> check_graph_output(Disk& disk, const Path& file, const Path& model) {
  clear_litter(disk, file.parent_path());
  if (!disk.status(file).is_taken()) return {};
  const Turn turn(disk, folder_of(file));
  const FileStatus found = disk.status(file);
  require(!found.exists() || found.identity != disk.status(model).identity,
          "--to-json would overwrite the model itself");
  const auto is_graph = [&] {
    const auto graph = read_leniently(disk, file);
    return graph.contains("format") && graph.contains("nodes");
  };
  require(found.is_plain_file() && (found.size == 0 || is_graph()),
          "{} exists and is not a JSON graph, so --to-json won't overwrite it", file.string());
  return earlier_tensors(disk, file, model);
}

void replace_graph(Disk& disk, const Path& file, const Path& model, const Files& files) {
  const std::string graph = file.filename();
  install(disk, folder_of(file), files, [&] {
    std::set<std::string> earlier = earlier_tensors(disk, file, model);
    std::erase_if(earlier, [&](const auto& name) { return !files.contains(name) && mentions(files.at(graph), name); });
    if (disk.status(file).is_taken()) earlier.insert(graph);
    Exchange exchange{{earlier.begin(), earlier.end()}, names_of(files)};
    require_room(disk, folder_of(file), exchange.arriving, earlier);
    // The graph leaves first and arrives last, so that it is never there with another's tensors.
    std::ranges::partition(exchange.leaving, [&](const std::string& name) { return name == graph; });
    std::ranges::partition(exchange.arriving, [&](const std::string& name) { return name != graph; });
    return exchange;
  });
}

}  // namespace netkiln
