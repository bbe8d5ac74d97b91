#include "cli/emscripten.hpp"

#include "cli/process.hpp"
#include "cli/tools.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

class Emscripten {
 public:
  Emscripten(Disk& disk, Path folder) : disk_(disk), folder_(std::move(folder)), compiler_(find_emscripten()) {
    const auto settings = run({sibling("em-config", {"LLVM_ROOT"}), sibling("em-config", {"CACHE"})});
    const auto last_line = [](std::string text) {
      text.erase(text.find_last_not_of('\n') + 1);
      return text.substr(text.rfind('\n') + 1);
    };
    linker_ = Path(last_line(settings[0].output)) / "wasm-ld";
    libraries_ = Path(last_line(settings[1].output)) / "sysroot/lib/wasm32-emscripten";
    if (!fs::exists(libraries_ / "libc.a") || !fs::exists(libraries_ / "libcompiler_rt.a")) {
      run({sibling("embuilder", {"build", "libc", "libcompiler_rt"})});
    }
  }

  Process compile(const Words& arguments) const {
    return {joined<std::string>({{compiler_}, arguments}), compiler_.parent_path()};
  }

  /// em++ would add a JavaScript runtime, and its standalone mode refuses shared memory. The kernels need neither
  /// that nor more of the C library than some mathematics, so the linker is called directly.
  Process link(const Words& arguments) const {
    return {joined<std::string>({{linker_}, arguments, {libraries_ / "libc.a", libraries_ / "libcompiler_rt.a"}})};
  }

  std::vector<Exit> run(const std::vector<Process>& processes) const {
    constexpr size_t kMostOutput = 4000;
    std::vector<Exit> exits = run_processes(disk_, folder_, processes);
    for (size_t k = 0; k < processes.size(); ++k) {
      require(exits[k].status == 0, "{} failed with status {}\n{}", processes[k].arguments[0], exits[k].status,
              exits[k].output.substr(0, kMostOutput));
    }
    return exits;
  }

 private:
  /// The named em++ may be a link or a wrapper, with Emscripten's other programs beside either it or its target.
  Process sibling(const std::string& name, const Words& arguments) const {
    const Path beside = fs::weakly_canonical(compiler_).parent_path() / name;
    return {joined<std::string>({{fs::exists(beside) ? beside.string() : name}, arguments}), compiler_.parent_path()};
  }

  Disk& disk_;
  Path folder_, compiler_, linker_, libraries_;
};

}  // namespace

Files compile_modules(Disk& disk, const Path& folder, const CompileJob& job, const std::string& program) {
  const Words eigen{"-msse4.1", "-isystem", find_eigen(program)};
  const Emscripten emscripten(disk, folder);
  disk.write_files(folder, job.sources);
  std::vector<Process> compiles;
  std::vector<Process> links;
  for (const CompileJob::Module& module : job.modules) {
    compiles.push_back(emscripten.compile(job.uses_eigen ? joined({module.compile, eigen}) : module.compile));
    links.push_back(emscripten.link(module.link));
  }
  emscripten.run(compiles);
  emscripten.run(links);

  Files modules;
  for (const CompileJob::Module& module : job.modules) modules[module.file] = disk.read_all(folder / module.file);
  return modules;
}

}  // namespace netkiln
