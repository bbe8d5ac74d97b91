#include "backends/wasm/emscripten.hpp"

#include "backends/common/files.hpp"
#include "backends/common/process.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::wasm {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

struct Variant {
  std::string name;
  bool relaxed, threads;
};

Words compiler_flags(int64_t largest_frame) {
  const Words language{"-std=c++20", "-O2", "-fno-exceptions", "-fno-rtti", "-fno-strict-aliasing", "-fno-math-errno"};
  const Words features{"-msimd128", "-mbulk-memory", "-mnontrapping-fptoint"};
  // Integers wrap, as in the reference evaluator. No sum is fused unasked, so the plain build has the same bits
  // everywhere.
  const Words arithmetic{"-fwrapv", "-ffp-contract=off"};
  // The loops are to stay as written. These optimisations assume a real processor's registers, and get in the way of
  // the engine's own; the last would turn short copies into calls.
  const Words loops{"-fno-unroll-loops",
                    "-fno-vectorize",
                    "-fno-slp-vectorize",
                    "-mllvm",
                    "-disable-lsr",
                    "-mllvm",
                    "-enable-load-in-loop-pre=false",
                    "-mllvm",
                    "-disable-loop-idiom-all"};
  const Words stack{fmt::format("-Wframe-larger-than={}", largest_frame), "-Werror=frame-larger-than"};
  return joined({language, features, arithmetic, loops, stack});
}

class Emscripten {
 public:
  explicit Emscripten(const fs::path& compiler) : compiler_(compiler) {
    const auto settings = run({sibling("em-config", {"LLVM_ROOT"}), sibling("em-config", {"CACHE"})});
    const auto last_line = [](std::string text) {
      text.erase(text.find_last_not_of('\n') + 1);
      return text.substr(text.rfind('\n') + 1);
    };
    linker_ = fs::path(last_line(settings[0].output)) / "wasm-ld";
    libraries_ = fs::path(last_line(settings[1].output)) / "sysroot/lib/wasm32-emscripten";
    if (!fs::exists(libraries_ / "libc.a") || !fs::exists(libraries_ / "libcompiler_rt.a")) {
      run({sibling("embuilder", {"build", "libc", "libcompiler_rt"})});
    }
  }

  Command compile(const Words& arguments) const {
    return {joined<std::string>({{compiler_}, arguments}), compiler_.parent_path()};
  }

  /// em++ would add a JavaScript runtime, and its standalone mode refuses shared memory. The kernels need neither
  /// that nor more of the C library than some mathematics, so the linker is called directly.
  Command link(const Words& arguments, const fs::path& folder) const {
    const Words libraries{libraries_ / "libc.a", libraries_ / "libcompiler_rt.a"};
    return {.arguments = joined<std::string>({{linker_}, arguments, libraries}), .folder = folder};
  }

  static std::vector<Outcome> run(const std::vector<Command>& commands) {
    constexpr size_t kMostOutput = 4000;
    std::vector<Outcome> outcomes = run_commands(commands);
    for (size_t k = 0; k < commands.size(); ++k) {
      require(outcomes[k].status == 0, "{} failed with status {}\n{}", commands[k].arguments[0], outcomes[k].status,
              outcomes[k].output.substr(0, kMostOutput));
    }
    return outcomes;
  }

 private:
  /// The named em++ may be a link or a wrapper, with Emscripten's other programs beside either it or its target.
  Command sibling(const std::string& name, const Words& arguments) const {
    const fs::path beside = fs::weakly_canonical(compiler_).parent_path() / name;
    return {joined<std::string>({{fs::exists(beside) ? beside.string() : name}, arguments}), compiler_.parent_path()};
  }

  fs::path compiler_, linker_, libraries_;
};

}  // namespace

std::map<std::string, std::string> build_modules(const ModuleSource& source, const Options& options) {
  const ScratchFolder scratch;
  const fs::path& folder = scratch.path();
  for (const auto& [name, text] : source.files) {
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, text);
  }
  std::vector<Variant> variants{{"simd", false, false}, {"relaxed", true, false}};
  if (options.threads)
    variants.insert(variants.end(), {{"simd-threads", false, true}, {"relaxed-threads", true, true}});

  const Emscripten emscripten(options.emscripten);
  std::vector<Command> compiles;
  std::vector<Command> links;
  for (const Variant& variant : variants) {
    const std::string object = folder / (variant.name + ".o");
    Words compile =
        joined<std::string>({{"-c", folder / "model.cpp", "-o", object}, compiler_flags(source.largest_frame)});
    if (variant.relaxed) compile.emplace_back("-mrelaxed-simd");
    if (variant.threads) compile.emplace_back("-matomics");
    if (source.uses_eigen) compile.insert(compile.end(), {"-msse4.1", "-isystem", options.eigen});
    compiles.push_back(emscripten.compile(compile));

    // The runtime lays out the stacks. The linker checks that the module's own data fits the first page.
    Words link{object,
               "-o",
               variant.name + ".wasm",  // Relative, since wasm-ld fails on a % in this path.
               "--no-entry",
               "--import-memory",
               "--export=__stack_pointer",
               "--initial-memory=65536",
               "-zstack-size=16",
               "--strip-all",
               "--compress-relocations"};
    if (variant.threads) link.insert(link.end(), {"--shared-memory", "--max-memory=2147483648", "--no-check-features"});
    links.push_back(emscripten.link(link, folder));
  }
  Emscripten::run(compiles);
  Emscripten::run(links);

  std::map<std::string, std::string> modules;
  for (const Variant& variant : variants)
    modules[variant.name + ".wasm"] = read_file(folder / (variant.name + ".wasm"));
  return modules;
}

}  // namespace netkiln::wasm
