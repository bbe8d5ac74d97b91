// The native host of the converter.

#include <unistd.h>

#include <cstdio>
#include <cstring>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli/interruptions.hpp"
#include "cli/jobs.hpp"
#include "converter/command.hpp"
#include "converter/printable.hpp"

int main(int argc, char** argv) {
  using namespace netkiln;
#ifdef __GLIBC__
  // By default glibc keeps freed blocks of up to 32 MB, so each rearrangement of the weights would stay in memory.
  mallopt(M_MMAP_THRESHOLD, 1 << 18);
#endif
  // Progress is one line on a terminal, which is erased at the end.
  constexpr std::string_view kEraseLine = "\r\x1b[K";
  std::string_view eraser;
  const auto show = [&](std::string_view activity) {
    if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "{}{}...", eraser = kEraseLine, printable(activity));
  };

  LocalDisk disk;
  const Interruptions interruptions(disk);
  Command command({argv + 1, argv + argc}, disk, show);
  for (const Job* job = command.start(); job != nullptr;) job = command.resume(do_job(disk, *job, argv[0]));

  const Command::Outcome& outcome = command.outcome();
  std::fputs((std::string(eraser) + outcome.errors).c_str(), stderr);
  if (std::fputs(outcome.output.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    std::fputs(error_text(fmt::format("cannot print the summary: {}", std::strerror(errno))).c_str(), stderr);
    return 1;
  }
  return outcome.status;
}
