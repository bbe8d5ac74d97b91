#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "backends/common/template.hpp"

namespace netkiln {

struct Kernel {
  std::string name;
  std::string source;
};

/// Fills templates and names each result by its content, so that equal kernels are compiled and shipped once.
class KernelNameInjector {
 public:
  /// Fills `text`, with `stem` and a hash for its `{{kernel}}` tags. Returns the position in kernels().
  size_t add(std::string_view stem, std::string_view text, Tags tags);
  const std::vector<Kernel>& kernels() const { return kernels_; }

 private:
  std::vector<Kernel> kernels_;
  std::unordered_map<std::string, size_t> by_content_;
  std::unordered_map<std::string, int> name_counts_;
};

}  // namespace netkiln
