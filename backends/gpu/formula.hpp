#pragma once

#include <functional>
#include <string>

#include "backends/gpu/uniform_injector.hpp"

namespace netkiln::gpu {

/// A function `name(row, quad)` of a shader. It gives one quad of a tensor of this shape, as it is stored.
struct FormulaFunction {
  std::string name;
  Expr formula;
  Shape shape;
  /// For an epilogue: the type of argument 0, which becomes a third parameter. In other formulas, argument k is the
  /// template's `argument(k, row, quad)`.
  std::optional<DType> result_type;
};

/// The function's source. Its tensors and sizes are added to `uniforms`.
std::string write_function(const FormulaFunction& function, const Language& language, UniformInjector& uniforms);

}  // namespace netkiln::gpu
