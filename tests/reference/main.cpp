// reference-cases: runs cases in ONNX's test-data layout on the reference evaluator.

#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <map>

#include "graph/ir/error.hpp"
#include "tests/reference/cases.hpp"

namespace netkiln::reference {
namespace {

/// Runs the case in a process of its own, so that a crash is one more result.
Verdict run_apart(const Path& folder, bool through_json) {
  std::fflush(stdout);
  const pid_t child = fork();
  require(child >= 0, "cannot start a process");
  constexpr int kFirstStatus = 64;  // Clear of what the sanitisers exit with.
  if (child == 0) {
    const auto [verdict, detail] = run_case(folder, through_json);
    fmt::print("{:8} {}{}{}\n", name_of(verdict), folder.filename().string(), detail.empty() ? "" : ": ", detail);
    std::fflush(stdout);
    _exit(kFirstStatus + static_cast<int>(verdict));
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFEXITED(status) && WEXITSTATUS(status) >= kFirstStatus) {
    return static_cast<Verdict>(WEXITSTATUS(status) - kFirstStatus);
  }
  fmt::print("{:8} {}: the process ended with status {}\n", name_of(Verdict::Crashed), folder.filename().string(),
             status);
  return Verdict::Crashed;
}

int run(int argc, char** argv) {
  CLI::App app("Runs cases on the reference evaluator, as imported and after the passes.");
  std::vector<std::string> folders;
  bool through_json = false;
  app.add_option("FOLDER", folders, "A case, or a folder with cases below it")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_flag("--through-json", through_json, "Write each model as a JSON graph, and run that");
  CLI11_PARSE(app, argc, argv);

  std::map<Verdict, int> counts;
  for (const std::string& folder : folders) {
    for (const Path& path : find_cases(folder)) ++counts[run_apart(path, through_json)];
  }
  const int passed = counts[Verdict::Passed] + counts[Verdict::PassedWithConstants];
  const int failed = counts[Verdict::Refused] + counts[Verdict::Wrong] + counts[Verdict::Crashed];
  fmt::print("{} needed --constant, {} refused, {} wrong, {} crashed\n", counts[Verdict::PassedWithConstants],
             counts[Verdict::Refused], counts[Verdict::Wrong], counts[Verdict::Crashed]);
  fmt::print("{} passed, {} failed\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}

}  // namespace
}  // namespace netkiln::reference

int main(int argc, char** argv) {
  try {
    return netkiln::reference::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
