#include "cli/workspace.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "backends/common/process.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

namespace fs = std::filesystem;

constexpr std::array kInterruptions{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/// A handler may do next to nothing, so it sends the signal's number to a thread. 0 tells that thread to finish.
std::array<int, 2> signal_pipe;

/// Unlike fs::temp_directory_path(), this takes an empty TMPDIR as unset, which is what other tools do.
fs::path temporary_root() {
  const char* chosen = std::getenv("TMPDIR");
  return fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
}

void notify(int signal) {
  const auto byte = static_cast<char>(signal);
  [[maybe_unused]] const ssize_t written = write(signal_pipe[1], &byte, 1);
}

void set_handlers(void (*handler)(int)) {
  for (const int signal : kInterruptions) {
    // What nohup and the like have set to be ignored stays so.
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace

Workspace::Workspace() : folder_(temporary_root()) {
  if (pipe(signal_pipe.data()) != 0) refuse("cannot make a pipe: {}", std::strerror(errno));
  fs::create_directory(folder_.path() / "t");
  setenv("TMPDIR", (folder_.path() / "t").c_str(), 1);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then shows as a failed write.
  set_handlers(notify);
  watcher_ = std::thread([this] { watch(); });
}

Workspace::~Workspace() {
  notify(0);
  watcher_.join();
  set_handlers(SIG_DFL);
  setenv("TMPDIR", folder_.path().parent_path().c_str(), 1);
  for (const int end : signal_pipe) close(end);
}

void Workspace::watch() {
  char signal = 0;
  while (read(signal_pipe[0], &signal, 1) < 0 && errno == EINTR) {
  }
  if (signal == 0) return;
  const auto lock = defer_interruptions();
  abandon_commands();
  // The main thread is still at work. Once the folder has another name, it can't add to it.
  std::error_code ignored;
  fs::rename(folder_.path() / "t", folder_.path() / "abandoned", ignored);
  fs::remove_all(folder_.path(), ignored);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace netkiln
