#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Child processes, for the parts that drive other tools.

namespace netkiln {

struct Command {
  std::vector<std::string> arguments;  ///< The program first. No shell is involved.
  /// Searched before PATH, by the child too, so that a tool finds its siblings without an activated environment.
  std::filesystem::path tools;
  std::filesystem::path folder;  ///< Where it runs, if not in the current folder.
};

struct Outcome {
  int status;          ///< 128 plus the signal's number if it was killed.
  std::string output;  ///< Standard output and standard error together.
};

/// Runs the commands, as many at a time as there are cores. Throws Error if a program can't be started.
std::vector<Outcome> run_commands(const std::vector<Command>& commands);
/// For another thread that is about to end the program: kills what is running, and lets nothing more start.
void abandon_commands();

}  // namespace netkiln
