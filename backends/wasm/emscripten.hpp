#pragma once

#include "backends/wasm/wasm.hpp"

namespace netkiln::wasm {

struct ModuleSource {
  std::map<std::string, std::string> files;  ///< model.cpp and the headers that it includes.
  bool uses_eigen;
  int64_t largest_frame;  ///< The compiler checks that no function needs more stack than this.
};

/// Builds the module for plain and for relaxed SIMD, and with threads both again. Returns the files by name.
std::map<std::string, std::string> build_modules(const ModuleSource& source, const Options& options);

}  // namespace netkiln::wasm
