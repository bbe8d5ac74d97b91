#include "backends/wasm/compile_job.hpp"

#include <fmt/format.h>

#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

using Words = std::vector<std::string>;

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

CompileJob::Module module_to_build(int64_t largest_frame, bool relaxed, bool threads) {
  const std::string name = fmt::format("{}{}", relaxed ? "relaxed" : "simd", threads ? "-threads" : "");
  Words compile = joined<std::string>({{"-c", "model.cpp", "-o", name + ".o"}, compiler_flags(largest_frame)});
  if (relaxed) compile.emplace_back("-mrelaxed-simd");
  if (threads) compile.emplace_back("-matomics");

  // The runtime lays out the stacks. The linker checks that the module's own data fits the first page.
  Words link{name + ".o",
             "-o",
             name + ".wasm",
             "--no-entry",
             "--import-memory",
             "--export=__stack_pointer",
             "--initial-memory=65536",
             "-zstack-size=16",
             "--strip-all",
             "--compress-relocations"};
  if (threads) link.insert(link.end(), {"--shared-memory", "--max-memory=2147483648", "--no-check-features"});
  return {name + ".wasm", std::move(compile), std::move(link)};
}

}  // namespace

std::vector<CompileJob::Module> modules_to_build(int64_t largest_frame, bool threads) {
  std::vector<CompileJob::Module> modules;
  for (const bool relaxed : {false, true}) {
    modules.push_back(module_to_build(largest_frame, relaxed, false));
    if (threads) modules.push_back(module_to_build(largest_frame, relaxed, true));
  }
  return modules;
}

}  // namespace netkiln::wasm
