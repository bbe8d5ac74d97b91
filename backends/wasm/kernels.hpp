#pragma once

#include <map>
#include <set>

#include "backends/common/kernel_name_injector.hpp"
#include "backends/common/varying_numbers.hpp"
#include "backends/wasm/buffer_injector.hpp"
#include "backends/wasm/kernel_table.hpp"

namespace netkiln::wasm {

/// One entry of the step table.
struct Launch {
  size_t kernel;
  Dim tiles;
  Dim operations;
  std::vector<BufferInjector::Argument> arguments;
};

/// Writes the kernels of a lowered graph's nodes, and then the module that holds them.
class KernelWriter {
 public:
  explicit KernelWriter(const Graph& lowered) : numbers_(lowered, {.shapes_matter = true}) {}

  /// For a Map or a Call. `pitch` is the distance between the rows of its result, if they have gaps.
  Launch write(const Node& node, const std::optional<Dim>& pitch);
  /// Copies one operand of a Concat into its place, which is `start` bytes into each row.
  Launch write_concat_part(const Node& concat, Value source, const Dim& start);
  static bool takes_pitch(const Node& node);

  const std::vector<Kernel>& kernels() const { return names_.kernels(); }
  /// The most stack that a kernel's own arrays take.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  bool uses_eigen() const { return uses_eigen_; }
  std::string module_source(uint32_t id) const;

 private:
  Launch write_map(const Node& node, const std::optional<Dim>& pitch);
  Launch write_call(const Node& node, const std::optional<Dim>& pitch);
  size_t add(const std::string& name, const Tags& tags);

  VaryingNumbers numbers_;
  KernelNameInjector names_;
  std::set<std::string> includes_;
  int64_t scratch_bytes_ = 0;
  bool uses_eigen_ = false;
};

}  // namespace netkiln::wasm
