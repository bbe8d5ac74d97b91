#include <algorithm>

#include "converter/install.hpp"
#include "converter/output.hpp"
#include "converter/scratch.hpp"
#include "graph/import/limits.hpp"

namespace netkiln {
namespace {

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

/// The files in `folder` that --to-json wrote for the graph that `file` holds, but for those that `model` or another
/// graph there reads.
std::set<std::string> earlier_tensors(const Disk& disk, const Path& folder, const Path& file, const Path& model) {
  const std::vector<std::string> names = disk.list(folder);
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
    if (name != file.filename() || folder != folder_of(file)) spare_those_of(folder / name);
  }
  return tensors;
}

/// A conversion that was killed while it moved its files leaves tensors whose graph lies in its scratch folder. They go
/// there too, and are cleared with it.
void sweep_up_tensors(Disk& disk, const Path& file, const Path& model) {
  for (const Path& stage : abandoned_in(disk, folder_of(file))) {
    const Turn turn(disk, folder_of(file));
    for (const char* side : {"old", "new"}) {
      for (const std::string& name : earlier_tensors(disk, folder_of(file), stage / side / file.filename(), model)) {
        // One that is still in the scratch folder, or has arrived there, isn't the file of that name outside.
        if (!disk.status(stage / side / name).is_taken()) disk.try_rename(folder_of(file) / name, stage / name);
      }
    }
  }
}

void require_replaceable(const Disk& disk, const Path& file, const Path& model) {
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

}  // namespace

std::set<std::string> check_graph_output(Disk& disk, const Path& file, const Path& model) {
  sweep_up_tensors(disk, file, model);
  clear_litter(disk, file.parent_path());
  const Path folder = folder_of(file);
  if (!disk.status(folder).is_folder()) return {};
  const Turn turn(disk, folder);
  require_replaceable(disk, file, model);
  const std::vector<std::string> names = disk.list(folder);
  std::set<std::string> staying(names.begin(), names.end());
  for (const std::string& name : earlier_tensors(disk, folder_of(file), file, model)) staying.erase(name);
  return staying;
}

void replace_graph(Disk& disk, const Path& file, const Path& model, const Files& files) {
  const std::string graph = file.filename();
  install(disk, folder_of(file), files, [&] {
    std::set<std::string> earlier = earlier_tensors(disk, folder_of(file), file, model);
    std::erase_if(earlier, [&](const auto& name) { return !files.contains(name) && mentions(files.at(graph), name); });
    if (disk.status(file).is_taken()) earlier.insert(graph);
    Exchange exchange = exchange_of(disk, folder_of(file), earlier, files);
    // The graph leaves first and arrives last, so that it is never there with another's tensors.
    std::ranges::partition(exchange.leaving, [&](const std::string& name) { return name == graph; });
    std::ranges::partition(exchange.arriving, [&](const std::string& name) { return name != graph; });
    return exchange;
  });
}

}  // namespace netkiln
