#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Files and child processes, for the parts that drive other tools.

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

std::string read_file(const std::filesystem::path& path);
/// Throws Error, with the system's reason, unless everything was written.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// A new empty folder, removed with its contents when this goes.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace netkiln
