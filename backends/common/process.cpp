#include "backends/common/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <mutex>
#include <set>
#include <thread>

#include "backends/common/files.hpp"
#include "graph/ir/error.hpp"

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

pid_t start(Command command, const fs::path& log) {
  std::vector<std::string> environment;
  std::string path = command.tools.string();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (!setting.starts_with("PATH=")) environment.emplace_back(setting);
    if (setting.starts_with("PATH=")) path += fmt::format("{}{}", path.empty() ? "" : ":", setting.substr(5));
  }
  environment.push_back("PATH=" + path);
  std::string& program = command.arguments.at(0);
  if (!command.tools.empty() && fs::exists(command.tools / program)) program = command.tools / program;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  if (!command.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::scoped_lock lock(running_mutex);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, &attributes, pointers_to(command.arguments).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) refuse("cannot run {}: {}", program, std::strerror(error));
  running.insert(child);
  return child;
}

Outcome finish(pid_t child, const fs::path& log) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) require(errno == EINTR, "lost a child process: {}", std::strerror(errno));
  const std::scoped_lock lock(running_mutex);
  running.erase(child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(log)};
}

}  // namespace

std::vector<Outcome> run_commands(const std::vector<Command>& commands) {
  const ScratchFolder logs;
  const auto log = [&](size_t k) { return logs.path() / std::to_string(k); };
  const size_t at_once = std::max(1U, std::thread::hardware_concurrency());
  std::vector<pid_t> children;
  std::vector<Outcome> outcomes;
  while (outcomes.size() < commands.size()) {
    if (children.size() < std::min(commands.size(), outcomes.size() + at_once)) {
      children.push_back(start(commands[children.size()], log(children.size())));
    } else {
      outcomes.push_back(finish(children[outcomes.size()], log(outcomes.size())));
    }
  }
  return outcomes;
}

void abandon_commands() {
  running_mutex.lock();  // For good.
  for (const pid_t child : running) kill(-child, SIGKILL);
  for (const pid_t child : running) waitpid(child, nullptr, 0);
}

}  // namespace netkiln
