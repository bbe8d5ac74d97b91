#include "cli/jobs.hpp"

#include "cli/emscripten.hpp"
#include "cli/process.hpp"
#include "cli/tools.hpp"
#include "converter/scratch.hpp"

namespace netkiln {
namespace {

Files run_model(Disk& disk, const Path& folder, const RunJob& job) {
  disk.write_files(folder / "model", *job.folder);
  disk.write_files(folder, job.inputs);
  const Exit exit = run_processes(disk, folder, {{.arguments = {find_node(), folder / "verify-driver.mjs"}}}).at(0);
  require(exit.status == 0, "{}",
          exit.output.empty() ? fmt::format("Node ended with status {}", exit.status) : exit.output);
  Files results;
  for (const std::string& name : disk.list(folder)) {
    if (name.starts_with("result")) results[name] = disk.read_all(folder / name);
  }
  return results;
}

}  // namespace

Answer do_job(Disk& disk, const Job& job, const std::string& program) {
  try {
    const ScratchFolder scratch(disk, disk.temporary_folder());
    if (const auto* run = std::get_if<RunJob>(&job)) return {run_model(disk, scratch.path(), *run)};
    return {compile_modules(disk, scratch.path(), std::get<CompileJob>(job), program)};
  } catch (const std::exception& error) {
    return {.failure = error.what()};
  }
}

}  // namespace netkiln
