#include "backends/common/kernel_arguments.hpp"

#include <algorithm>
#include <array>

#include "graph/ir/error.hpp"

namespace netkiln {

int combine_code(std::optional<Op> combine) {
  static constexpr std::array kOrder{Op::Add, Op::Mul, Op::Min, Op::Max};
  return static_cast<int>(std::ranges::find(kOrder, combine) - kOrder.begin());
}

std::pair<Expr, Expr> key_range(const Attention& attention, const Dim& keys) {
  return {attention.first_key ? max(attention.first_key, 0) : typed(0, DType::Int32),
          attention.end_key ? min(attention.end_key, keys) : typed(keys, DType::Int32)};
}

const Dim& size_named(const Call& call, std::string_view name) {
  const auto found = std::ranges::find(call.sizes, name, &Call::Sizes::value_type::first);
  invariant(found != call.sizes.end(), "a Call lacks a size");
  return found->second;
}

Expr formula_named(const Call& call, std::string_view name) {
  const auto found = std::ranges::find(call.formulas, name, &Call::Formulas::value_type::first);
  return found != call.formulas.end() ? found->second : Expr();
}

}  // namespace netkiln
