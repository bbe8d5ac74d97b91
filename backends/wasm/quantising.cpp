#include "backends/wasm/quantising.hpp"

#include <cmath>

#include "graph/build/rewriter.hpp"

namespace netkiln::wasm {
namespace {

constexpr double kMagic = 0x1.8p23;
constexpr int64_t kMagicBits = 0x4b400000;

bool is_narrow(DType type) { return is_integer(type) && bytes_of(type) <= 2; }

/// A zero point that was converted to a float, as an int32 again.
Expr as_zero_point(const Expr& x) {
  if (x->op == Op::Cast && is_narrow(x->operands[0]->type)) return cast(x->operands[0], DType::Int32);
  const double value = x->constant.real;
  return x->op == Op::Constant && value == std::floor(value) && std::abs(value) <= 65536 ? cast(x, DType::Int32)
                                                                                         : Expr();
}

/// The int32 that `quantised` is, if it is a quantisation.
Expr shortened(const Expr& quantised) {
  const DType type = quantised->type;
  if (quantised->op != Op::Cast || !is_narrow(type) || quantised->operands[0]->type != DType::Float32) return {};
  Expr x = quantised->operands[0];
  for (const auto& [op, bound] : {std::pair{Op::Min, highest_of(type)}, std::pair{Op::Max, lowest_of(type)}}) {
    if (x->op != op || !is_number(x->operands[1], static_cast<double>(bound.integer))) return {};
    x = Expr(x->operands[0]);
  }
  const Expr zero_point = x->op == Op::Add ? as_zero_point(x->operands[1]) : typed(0, DType::Int32);
  if (x->op == Op::Add) x = Expr(x->operands[0]);
  if (x->op != Op::Round || !zero_point) return {};

  // NaN must give 0. It ends at the lower bound, which is that for an unsigned type.
  const auto before_zero_point = [&](int64_t level) { return cast(level - zero_point, DType::Float32); };
  Expr real = x->operands[0];
  if (is_signed_integer(type)) real = select(unary(Op::IsNan, real), before_zero_point(0), real);
  const Expr low = before_zero_point(lowest_of(type).integer);
  const Expr high = before_zero_point(highest_of(type).integer);
  real = select(low < real, real, low);
  real = select(high < real, high, real);
  return bit_cast(real + kMagic, DType::Int32) - (kMagicBits - zero_point);
}

Expr shorten(const Expr& formula) {
  std::unordered_map<Expr, Expr> levels;  // A quantised value that is widened again needs no narrowing in between.
  return rewrite(formula, [&](const Expr& part) {
    if (part->op == Op::Cast && levels.contains(part->operands[0]))
      return cast(levels.at(part->operands[0]), part->type);
    const Expr level = shortened(part);
    return level ? levels.emplace(cast(level, part->type), level).first->first : part;
  });
}

}  // namespace

Graph shorten_quantising(const Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& b, Node node) {
    if (node.formula) node.formula = shorten(node.formula);
    for (Expr* formula : formulas_of(node.primitive)) *formula = shorten(*formula);
    return node.outputs.empty() ? Values{} : b.copy(node);
  });
}

}  // namespace netkiln::wasm
