#pragma once

#include <string>
#include <variant>
#include <vector>

#include "graph/ir/graph.hpp"

namespace netkiln::wasm {

/// Decides how a kernel gets what its template names. A static size becomes a compile-time constant. A dynamic size,
/// and a tensor's place in the memory plan, become slots of the step's table, which the runtime fills. Nothing else
/// tells static from dynamic, and kernels that differ only in where their tensors lie come out equal.
class BufferInjector {
 public:
  using Argument = std::variant<Value, Dim>;

  // Each returns a C++ expression.
  std::string input(Value tensor);
  std::string output(Value tensor);
  std::string size(const Dim& dim);
  /// A slot even if it is static, for a size that a kernel gains nothing from knowing.
  std::string run_time_size(const Dim& dim);

  /// What belongs in the slots, in order.
  const std::vector<Argument>& arguments() const { return arguments_; }

 private:
  size_t slot(const Argument& argument);
  std::vector<Argument> arguments_;
};

/// The C++ type of an element in memory.
std::string element_type(DType type);

}  // namespace netkiln::wasm
