#include "cli/interruptions.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "cli/process.hpp"

namespace netkiln {
namespace {

/// A handler may do next to nothing, so it sends the signal's number to a thread. 0 tells that thread to finish.
std::array<int, 2> signal_pipe;

void notify(int signal) {
  const auto byte = static_cast<char>(signal);
  [[maybe_unused]] const ssize_t written = write(signal_pipe[1], &byte, 1);
}

void watch(LocalDisk& disk) {
  char signal = 0;
  while (read(signal_pipe[0], &signal, 1) < 0 && errno == EINTR) {
  }
  if (signal == 0 || !disk.abandon(abandon_processes)) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Interruptions::Interruptions(LocalDisk& disk) {
  if (pipe(signal_pipe.data()) != 0) refuse("cannot make a pipe: {}", std::strerror(errno));
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then shows as a failed write.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    // What nohup and the like have set to be ignored stays so.
    if (std::signal(signal, notify) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  watcher_ = std::thread(watch, std::ref(disk));
}

Interruptions::~Interruptions() {
  notify(0);
  watcher_.join();
}

}  // namespace netkiln
