#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace netkiln {
/// The files of templates/wasm, by their paths there.
const std::map<std::string_view, std::string_view>& wasm_templates();
}  // namespace netkiln

namespace netkiln::wasm {

/// What a formula of a Call becomes: a plain int, or one of the lambdas of lambdas.hpp.
enum class Role : uint8_t { Integer, Expansion, Score, PerQuery, Cell, Row, Weights };

/// What a template in templates/wasm/kernels takes, besides a Call's operands and sizes.
struct KernelDescription {
  bool takes_epilogue = true;  ///< It has {{output}} in place of {{out0}}, and can leave gaps between its rows.
  bool names_element = false;  ///< It has {{element}}, the type of operand 0.
  bool uses_eigen = false;
  bool is_quantised = false;  ///< Its formulas are full of numbers that differ from layer to layer.
  std::vector<std::pair<std::string, Role>> formulas;
};

const KernelDescription& describe_kernel(const std::string& name);

}  // namespace netkiln::wasm
