#include "cli/output.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <vector>

#include "backends/common/files.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

namespace fs = std::filesystem;

/// Whether anything has this name, a dangling link included.
bool is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

/// netkiln writes only plain files in plain folders, and none outside `folder`.
bool is_plain_file(const fs::path& folder, const fs::path& name) {
  fs::path path = folder;
  for (const fs::path& part : name) {
    path /= part;
    if (name.is_absolute() || part == ".." || fs::is_symlink(path)) return false;
  }
  return fs::is_regular_file(path);
}

std::set<std::string> earlier_files(const fs::path& folder) {
  if (!is_plain_file(folder, "model.json")) return {};
  const auto plan = nlohmann::json::parse(read_file(folder / "model.json"), nullptr, /*allow_exceptions=*/false);
  if (!plan.contains("generator") || plan["generator"] != "netkiln" || !plan.contains("files")) return {};
  std::set<std::string> listed;
  for (const auto& name : plan["files"]) {
    if (name.is_string()) listed.insert(name.get<std::string>());
  }
  std::erase_if(listed, [&](const std::string& name) { return !is_plain_file(folder, name); });
  return listed;
}

bool is_graph(const fs::path& file) {
  const auto graph =
      nlohmann::json::parse(std::ifstream(file), nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  return graph.contains("format") && graph.contains("nodes");
}

void require_room(const fs::path& folder, const std::vector<std::string>& names, const std::set<std::string>& earlier) {
  std::set<std::string> in_the_way;
  for (const std::string& name : names) {
    if (is_taken(folder / name) && !earlier.contains(name)) in_the_way.insert(name);
    for (fs::path above = fs::path(name).parent_path(); !above.empty(); above = above.parent_path()) {
      if (is_taken(folder / above) && !fs::is_directory(fs::symlink_status(folder / above))) in_the_way.insert(above);
    }
  }
  require(in_the_way.empty(),
          "{} holds {}, which netkiln didn't write and won't overwrite. Choose another folder with -o.",
          folder.string(), fmt::join(in_the_way, ", "));
}

/// `folder`, or the nearest one above it that exists. What is staged there can be moved into place by renaming.
fs::path staging_place(const fs::path& folder) {
  fs::path place = fs::absolute(folder);
  while (!is_taken(place)) place = place.parent_path();
  require(fs::is_directory(place), "{} is not a folder. Choose another with -o.", place.string());
  return place;
}

/// Renames, all of which are taken back unless keep() is reached.
class Moves {
 public:
  Moves() = default;
  Moves(const Moves&) = delete;
  Moves& operator=(const Moves&) = delete;
  ~Moves() {
    std::error_code ignored;
    for (const auto& [from, to] : std::views::reverse(moved_)) fs::rename(to, from, ignored);
    for (const fs::path& folder : std::views::reverse(made_)) fs::remove(folder, ignored);
  }

  void move(const fs::path& from, const fs::path& to) {
    make_folder(to.parent_path());
    fs::rename(from, to);
    moved_.emplace_back(from, to);
  }
  void keep() {
    moved_.clear();
    made_.clear();
  }

 private:
  void make_folder(const fs::path& folder) {
    if (folder.empty() || fs::is_directory(folder)) return;
    make_folder(folder.parent_path());
    if (fs::create_directory(folder)) made_.push_back(folder);
  }

  std::vector<std::pair<fs::path, fs::path>> moved_;
  std::vector<fs::path> made_;
};

}  // namespace

void write_files(const fs::path& folder, const Files& files) {
  for (const auto& [name, bytes] : files) {
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, bytes);
  }
}

void check_output(const fs::path& folder) {
  const ScratchFolder trial(staging_place(folder));
  require_room(folder, {"index.js", "index.d.ts", "package.json", "model.json"}, earlier_files(folder));
}

void replace_output(const fs::path& folder, const Files& files) {
  const std::set<std::string> earlier = earlier_files(folder);
  std::vector<std::string> names(std::views::keys(files).begin(), std::views::keys(files).end());
  require_room(folder, names, earlier);

  const ScratchFolder stage(staging_place(folder));
  write_files(stage.path() / "new", files);

  // The list leaves last and arrives first, so that it names every file of netkiln's even if the power fails.
  std::ranges::partition(names, [](const std::string& name) { return name == "model.json"; });
  Moves moves;
  for (const std::string& name : earlier) {
    if (name != "model.json") moves.move(folder / name, stage.path() / "old" / name);
  }
  if (earlier.contains("model.json")) moves.move(folder / "model.json", stage.path() / "old/model.json");
  for (const std::string& name : names) moves.move(stage.path() / "new" / name, folder / name);
  moves.keep();

  for (const fs::path name : earlier) {
    std::error_code not_empty;
    for (fs::path above = name.parent_path(); !above.empty(); above = above.parent_path()) {
      fs::remove(folder / above, not_empty);
    }
  }
}

void check_graph_output(const fs::path& file, const fs::path& model) {
  if (!is_taken(file)) return;
  require(!fs::exists(file) || !fs::equivalent(file, model), "--to-json would overwrite the model itself");
  require(fs::is_regular_file(fs::symlink_status(file)) && (fs::is_empty(file) || is_graph(file)),
          "{} exists and is not a JSON graph, so --to-json won't overwrite it", file.string());
}

}  // namespace netkiln
