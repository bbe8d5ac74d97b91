#include "backends/wasm/buffer_injector.hpp"

#include <algorithm>

#include "graph/ir/error.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::wasm {

size_t BufferInjector::slot(const Argument& argument) {
  const size_t position = std::ranges::find(arguments_, argument) - arguments_.begin();
  if (position == arguments_.size()) arguments_.push_back(argument);
  return position;
}

std::string BufferInjector::input(Value tensor) {
  return fmt::format("step.at<const {}>({})", element_type(tensor->type), slot(tensor));
}

std::string BufferInjector::output(Value tensor) {
  return fmt::format("step.at<{}>({})", element_type(tensor->type), slot(tensor));
}

std::string BufferInjector::run_time_size(const Dim& dim) {
  arguments_.emplace_back(dim);  // Never shared with an equal one: that would make kernels differ by chance.
  return fmt::format("step.size({})", arguments_.size() - 1);
}

std::string BufferInjector::size(const Dim& dim) {
  if (!dim.is_constant()) return fmt::format("step.size({})", slot(dim));
  require(dim.lowest() >= -limits::kSize && dim.highest() <= limits::kSize, "the size {} doesn't fit in 32 bits", dim);
  return fmt::format("Fixed<{}>{{}}", dim);
}

std::string element_type(DType type) {
  if (is_float(type)) return type == DType::Float64 ? "double" : "float";
  return type == DType::Bool ? "uint8_t" : fmt::format("{}_t", type);
}

}  // namespace netkiln::wasm
