#include "backends/common/kernel_name_injector.hpp"

#include <fmt/format.h>

namespace netkiln {

size_t KernelNameInjector::add(std::string_view stem, std::string_view text, Tags tags) {
  tags["kernel"] = stem;
  const auto [entry, is_new] = by_content_.try_emplace(fill_template(text, tags), kernels_.size());
  if (is_new) {
    std::string name = fmt::format("{}_{:06x}", stem, content_hash(entry->first) & 0xffffff);
    if (const int earlier = name_counts_[name]++; earlier > 0) name += fmt::format("_{}", earlier);
    tags["kernel"] = name;
    kernels_.push_back({name, fill_template(text, tags)});
  }
  return entry->second;
}

}  // namespace netkiln
