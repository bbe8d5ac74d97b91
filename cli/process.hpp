#pragma once

#include <string>
#include <vector>

#include "converter/disk.hpp"

// Child processes.

namespace netkiln {

struct Process {
  std::vector<std::string> arguments;  ///< The program first. No shell is involved.
  /// Searched before PATH, by the child too, so that a tool finds its siblings without an activated environment.
  Path tools;
};

struct Exit {
  int status;          ///< 128 plus the signal's number if it was killed.
  std::string output;  ///< Standard output and standard error together.
};

/// Runs the processes in `folder`, which is their TMPDIR too, as many at a time as there are cores. Throws Error if a
/// program can't be started.
std::vector<Exit> run_processes(Disk& disk, const Path& folder, const std::vector<Process>& processes);
/// For another thread that is about to end the program: kills what is running, and lets nothing more start.
void abandon_processes();

}  // namespace netkiln
