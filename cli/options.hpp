#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backends/wasm/wasm.hpp"
#include "graph/import/import.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {

/// The command line. docs/command-line.md describes each flag.
struct Options {
  std::filesystem::path model, output;
  std::vector<std::string> backends;
  Bindings bindings;
  wasm::KernelSet kernels = wasm::KernelSet::Tuned;
  std::optional<WeightFormat> weights;
  bool threads = false, inline_files = false, profile = false, emit_source = false, report = false;
  bool verify = false;
  std::filesystem::path test_data;  ///< Empty where --verify is to use the reference evaluator.
  bool inspect = false;
  std::filesystem::path to_json;
  bool json = false, quiet = false;
  std::string program;  ///< argv[0]
};

/// Gives an exit status instead where it has dealt with --help, --version or wrong usage.
std::variant<Options, int> parse_options(int argc, char** argv);

}  // namespace netkiln
