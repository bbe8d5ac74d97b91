#include "converter/output.hpp"

#include <algorithm>

#include "converter/install.hpp"
#include "converter/scratch.hpp"

namespace netkiln {
namespace {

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

}  // namespace

void check_output(Disk& disk, const Path& folder) {
  clear_litter(disk, folder);
  const Path nearest = staging_place(disk, folder);
  const Turn turn(disk, nearest);  // It also shows that files can be made there.
  if (nearest != folder) return;
  const Files in_every_folder{{"index.js", ""}, {"index.d.ts", ""}, {"package.json", ""}, {"model.json", ""}};
  exchange_of(disk, folder, earlier_files(disk, folder), in_every_folder);
}

void replace_output(Disk& disk, const Path& folder, const Files& files) {
  install(disk, folder, files, [&] {
    Exchange exchange = exchange_of(disk, folder, earlier_files(disk, folder), files);
    // The list leaves last and arrives first, so that it names every file of netkiln's even if the power fails.
    std::ranges::partition(exchange.leaving, [](const std::string& name) { return name != "model.json"; });
    std::ranges::partition(exchange.arriving, [](const std::string& name) { return name == "model.json"; });
    return exchange;
  });
}

}  // namespace netkiln
