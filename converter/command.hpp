#pragma once

#include <memory>
#include <string>
#include <vector>

#include "converter/disk.hpp"
#include "converter/job.hpp"

namespace netkiln {

/// One run of convert-model, from its arguments to what it prints. This is all that a host sees of the converter:
///
///   Command command(arguments, disk, progress);
///   for (const Job* job = command.start(); job != nullptr;) job = command.resume(do_job(*job));
///   print(command.outcome());
class Command {
 public:
  /// The JavaScript API writes a folder only where one is named.
  enum class Writes : uint8_t { Always, WhereNamed };

  struct Outcome {
    int status = 0;              ///< 0 when done, 1 after a failure, and 2 for wrong usage.
    std::string output, errors;  ///< For standard output and standard error.
    std::string summary;         ///< As JSON.
    Files files;                 ///< The converted folder, or the graph of --to-json.
  };

  Command(std::vector<std::string> arguments, Disk& disk, Progress progress, Writes writes = Writes::Always);
  ~Command();

  /// Both work until the host is needed, and return its job, or null at the end. They throw nothing.
  const Job* start();
  const Job* resume(Answer answer);

  const Outcome& outcome() const { return outcome_; }

 private:
  struct State;

  const Job* guarded(const std::function<const Job*()>& work);
  const Job* finish_unless(const Job* job);
  void fail(int status, std::string_view message);

  std::unique_ptr<State> state_;
  Outcome outcome_;
};

}  // namespace netkiln
