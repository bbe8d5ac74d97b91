#pragma once

#include <string>
#include <vector>

#include "graph/ir/files.hpp"

namespace netkiln {

/// C++ that the host must turn into WebAssembly modules, with whichever clang and wasm-ld it has.
struct CompileJob {
  /// The arguments name files in the folder of the sources. The host adds where its headers and its C library lie.
  struct Module {
    std::string file;
    std::vector<std::string> compile, link;
  };

  Files sources;
  bool uses_eigen = false;  ///< The sources include Eigen/Core, which is to use its SSE 4.1 code.
  std::vector<Module> modules;
};

}  // namespace netkiln
