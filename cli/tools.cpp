#include "cli/tools.hpp"

#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <ranges>
#include <vector>

#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// As a shell would: a name without a slash is looked up in PATH.
std::optional<fs::path> locate(const std::string& name) {
  const std::string folders = name.find('/') == std::string::npos ? setting("PATH") : ".";
  for (const auto folder : std::views::split(folders, ':')) {
    const fs::path path = fs::path(folder.begin(), folder.end()) / name;
    if (access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path)) return fs::absolute(path);
  }
  return std::nullopt;
}

fs::path find_program(const char* setting_name, const std::vector<std::string>& usual, std::string_view advice) {
  const std::string chosen = setting(setting_name);
  for (const std::string& name : chosen.empty() ? usual : std::vector{chosen}) {
    if (const auto path = locate(name)) return *path;
  }
  if (!chosen.empty()) refuse("{} names {}, which is not a program.\n{}", setting_name, chosen, advice);
  refuse("{}\nThen put it on PATH, or name it in {}.", advice, setting_name);
}

}  // namespace

fs::path find_emscripten() {
  return find_program("NETKILN_EMXX", {NETKILN_BUILT_EMXX, "em++"},
                      "The wasm back end needs Emscripten's em++ (webgl and webgpu don't). To get it:\n"
                      "  micromamba create -n emscripten -c conda-forge emscripten=4.0.9\n"
                      "or follow https://emscripten.org/docs/getting_started/downloads.html");
}

fs::path find_node() {
  return find_program("NETKILN_NODE", {NETKILN_BUILT_NODE, "node"},
                      "--verify needs Node 20.16 or later. Install it from https://nodejs.org");
}

fs::path find_eigen(const std::string& program) {
  const auto has_eigen = [](const fs::path& folder) { return access((folder / "Eigen/Core").c_str(), R_OK) == 0; };
  if (const std::string chosen = setting("NETKILN_EIGEN"); !chosen.empty()) {
    require(has_eigen(chosen), "NETKILN_EIGEN names {}, which holds no Eigen/Core", chosen);
    return fs::absolute(chosen);
  }
  if (const auto self = locate(program)) {
    fs::path installed = fs::canonical(*self).parent_path().parent_path() / "share/netkiln/eigen";
    if (has_eigen(installed)) return installed;
  }
  require(has_eigen(NETKILN_BUILT_EIGEN),
          "the wasm back end needs Eigen 5's headers: name the folder that holds Eigen/Core in NETKILN_EIGEN");
  return NETKILN_BUILT_EIGEN;
}

}  // namespace netkiln
