#pragma once

#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "backends/wasm/wasm.hpp"
#include "graph/import/import.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln {

/// The command line. docs/command-line.md describes each flag.
struct Options {
  Path model, output;
  bool output_is_named = false;
  std::vector<std::string> backends;
  bool is_auto = false;                      ///< Of the back ends, those that can't run the model are left out.
  std::vector<std::string> inputs, outputs;  ///< Where to cut the model.
  std::string signature;
  Bindings bindings;
  wasm::KernelSet kernels = wasm::KernelSet::Tuned;
  Compression compression;
  bool threads = false, inline_files = false, profile = false, emit_source = false, report = false;
  size_t shard_bytes = SIZE_MAX;
  bool verify = false;
  Path test_data;  ///< Empty where --verify is to use the reference evaluator.
  bool inspect = false;
  Path to_json;
  bool json = false, quiet = false;
};

class WrongUsage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// For --help and --version, it gives the text to print instead. Throws WrongUsage.
std::variant<Options, std::string> parse_options(std::vector<std::string> arguments, const FileReader& files);

}  // namespace netkiln
