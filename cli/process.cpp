#include "cli/process.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <mutex>
#include <ranges>
#include <set>
#include <thread>

#include "converter/scratch.hpp"

namespace netkiln {
namespace {

namespace fs = std::filesystem;

/// Each leads a process group, so that what it starts can be ended with it.
std::set<pid_t> running;
std::mutex running_mutex;

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// A child starts in `folder`, so the paths by which it finds programs are made absolute.
std::vector<std::string> environment_for(const Process& process, const Path& folder) {
  const auto absolute = [](const Path& path) {
    std::error_code no_current_folder;
    return fs::absolute(path.empty() ? "." : path, no_current_folder).string();
  };
  std::vector<std::string> environment{"TMPDIR=" + folder.string()};
  std::vector<std::string> searched;
  if (!process.tools.empty()) searched.push_back(process.tools);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::string_view value = setting.substr(setting.find('=') + 1);
    if (setting.starts_with("PATH=")) {
      for (const auto part : std::views::split(value, ':')) searched.push_back(absolute({part.begin(), part.end()}));
    } else if (setting.starts_with("NETKILN_BROWSER=") && value.find('/') != std::string_view::npos) {
      environment.push_back("NETKILN_BROWSER=" + absolute(value));
    } else if (!setting.starts_with("TMPDIR=")) {
      environment.emplace_back(setting);
    }
  }
  environment.push_back(fmt::format("PATH={}", fmt::join(searched, ":")));
  return environment;
}

pid_t start(Process process, const Path& folder, const Path& log) {
  std::vector<std::string> environment = environment_for(process, folder);
  std::string& program = process.arguments.at(0);
  if (!process.tools.empty() && fs::exists(process.tools / program)) program = process.tools / program;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::scoped_lock lock(running_mutex);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, &attributes, pointers_to(process.arguments).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) refuse("cannot run {}: {}", program, std::strerror(error));
  running.insert(child);
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) require(errno == EINTR, "lost a child process: {}", std::strerror(errno));
  const std::scoped_lock lock(running_mutex);
  running.erase(child);
  kill(-child, SIGKILL);  // What it has left behind, such as a browser that a script started.
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

std::vector<Exit> run_processes(Disk& disk, const Path& folder, const std::vector<Process>& processes) {
  const ScratchFolder logs(disk, folder);
  const auto log = [&](size_t k) { return logs.path() / std::to_string(k); };
  const size_t at_once = std::max(1U, std::thread::hardware_concurrency());
  std::vector<pid_t> children;
  std::vector<Exit> exits;
  while (exits.size() < processes.size()) {
    if (children.size() < std::min(processes.size(), exits.size() + at_once)) {
      children.push_back(start(processes[children.size()], folder, log(children.size())));
    } else {
      exits.push_back({wait_for(children[exits.size()]), disk.read_all(log(exits.size()))});
    }
  }
  return exits;
}

void abandon_processes() {
  running_mutex.lock();  // For good.
  for (const pid_t child : running) kill(-child, SIGKILL);
  for (const pid_t child : running) waitpid(child, nullptr, 0);
}

}  // namespace netkiln
