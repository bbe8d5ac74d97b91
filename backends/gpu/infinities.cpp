#include "backends/gpu/infinities.hpp"

#include <algorithm>
#include <cmath>

#include "backends/gpu/float_bits.hpp"
#include "backends/gpu/target.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::gpu {
namespace {

constexpr unsigned kNegative = 1;
constexpr unsigned kPositive = 2;
constexpr unsigned kBoth = kNegative | kPositive;

unsigned sign_of(double number) { return !std::isinf(number) ? 0 : number < 0 ? kNegative : kPositive; }
unsigned flipped(unsigned signs) { return (signs >> 1 | signs << 1) & kBoth; }

/// A uint16 constant is taken for the bits of float16, which is the only way that its signs are passed on.
unsigned signs_in(const Tensor& tensor) {
  unsigned signs = 0;
  if (tensor.type() == DType::Float32) {
    for (const float number : tensor.data<float>()) signs |= sign_of(number);
  } else if (tensor.type() == DType::Uint16) {
    for (const uint16_t bits : tensor.data<uint16_t>())
      signs |= bits == 0xfc00 ? kNegative : bits == 0x7c00 ? kPositive : 0;
  }
  return signs;
}

/// Of an operation's result, from those of its last two operands. With one operand, they are the same.
unsigned signs_after(const Expr& x, unsigned a, unsigned b) {
  const Expr& right = x->operands.back();
  const bool keeps_signs = right->op == Op::Constant && right->constant.real > 0 && b == 0;
  switch (x->op == Op::Fold ? x->combine : x->op) {
    case Op::FromHalfBits:
    case Op::RoundToHalf:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Select:
    case Op::Add: return a | b;
    case Op::Sub: return a | flipped(b);
    case Op::Neg: return flipped(a);
    case Op::Abs: return a != 0 ? kPositive : 0;
    case Op::Exp: return a & kPositive;
    case Op::Mul: return keeps_signs ? a : (a | b) != 0 ? kBoth : 0;
    case Op::Div: return keeps_signs || a == 0 ? a : kBoth;
    case Op::Max: return (a & b) | ((a | b) & kPositive);
    case Op::Min: return (a & b) | ((a | b) & kNegative);
    default: return 0;
  }
}

Expr negated(const Expr& x) { return from_bits(binary(Op::Xor, bits_of(x), kSignBit)); }

Expr sum_of(const Expr& a, const Expr& b) {
  const Expr of_two = select(equal(bits_of(a), bits_of(b)), a, NAN);
  return select(is_finite(a), select(is_finite(b), a + b, b), select(is_finite(b), a, of_two));
}

Expr product_or_quotient(Op op, const Expr& a, const Expr& b) {
  const Expr sign = binary(Op::Xor, bits_of(a), bits_of(b)) & kSignBit;
  const Expr infinity = from_bits(sign | kInfinityBits);
  const Expr has_zero = equal(magnitude_bits(a), 0) | equal(magnitude_bits(b), 0);
  const Expr special = op == Op::Mul ? select(has_zero, NAN, infinity)
                                     : select(is_finite(a), from_bits(sign), select(is_finite(b), infinity, NAN));
  return select(is_finite(a) & is_finite(b), binary(op, a, b), select(is_nan(a) | is_nan(b), NAN, special));
}

/// An operation on floats, any of which may be infinite.
Expr from_bits_where_infinite(const Expr& x) {
  const Expr& a = x->operands.front();
  const Expr& b = x->operands.back();
  const auto of_largest = [&] { return select(equal(magnitude_bits(a), kInfinityBits), from_bits(bits_of(a) - 1), a); };
  switch (x->op) {
    case Op::Add: return sum_of(a, b);
    case Op::Sub: return sum_of(a, negated(b));
    case Op::Mul:
    case Op::Div: return product_or_quotient(x->op, a, b);
    case Op::Neg: return negated(a);
    case Op::Abs: return from_bits(magnitude_bits(a));
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual: return binary(x->op, ordered(a), ordered(b)) & ~is_nan(a) & ~is_nan(b);
    case Op::Min: return select(is_nan(a) | (~is_nan(b) & (ordered(a) < ordered(b))), a, b);
    case Op::Max: return select(is_nan(a) | (~is_nan(b) & (ordered(a) > ordered(b))), a, b);
    case Op::RoundToHalf:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return select(is_finite(a), x, a);
    // These give for the largest float what they give for infinity.
    case Op::Cast:
    case Op::Exp:
    case Op::Sigmoid:
    case Op::Tanh:
    case Op::Erf:
    case Op::Atan: return with_operands(x, {of_largest()});
    default: return x;
  }
}

}  // namespace

Infinities::Signs Infinities::of(Value value) const {
  const auto found = signs_.find(underlying(value));
  return found != signs_.end() ? found->second : 0;
}

std::unordered_map<Expr, Infinities::Signs> Infinities::of_parts(const Expr& formula, const Node& node) const {
  std::unordered_map<Expr, Signs> signs;
  for (const Expr& x : nodes_of(formula)) {
    Signs own = 0;
    if (x->op == Op::Load) {
      own = of(x->source);
    } else if (x->type != DType::Float32) {
      own = 0;
    } else if (x->op == Op::Constant) {
      own = sign_of(x->constant.real);
    } else if (x->op == Op::Argument) {
      // Of all kernels, only the logarithm of a softmax passes a mask on.
      const bool is_logarithm =
          is_call(node, "softmax") &&
          std::ranges::count(node.as<Call>()->constants, Call::Constants::value_type("LOGARITHM", 1)) > 0;
      own = is_logarithm ? of(node.operands[0]) : 0;
    } else if (!x->operands.empty()) {
      const Expr& before_last = x->operands[std::max<size_t>(x->operands.size(), 2) - 2];
      own = signs_after(x, signs.at(before_last), signs.at(x->operands.back()));
    }
    signs[x] = own;
  }
  return signs;
}

void Infinities::follow(const Graph& graph) {
  for (const auto& value : graph.values) {
    if (!value->constant) continue;
    signs_[value.get()] = signs_in(*value->constant);
    Tensor::unload_all();
  }
  for (const auto& node : graph.nodes) follow(*node);
}

void Infinities::follow(const Node& node) {
  const auto pass = [&](Value from, Value to) {
    const Signs signs = of(from);
    signs_[to] |= signs;
  };
  if (node.formula) {
    signs_[node.output()] = of_parts(node.formula, node).at(node.formula);
  } else if (is_call(node, "reshape") || is_call(node, "append")) {
    for (const Value input : node.inputs) pass(input, node.output());
  } else if (const auto* loop = node.as<Loop>()) {
    const Graph& body = *loop->body;
    for (size_t k = 0; k < node.operands.size(); ++k) pass(node.operands[k], body.inputs[k + 1].value);
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      follow(body);
      for (size_t k = 1; k <= loop->carried; ++k) {
        has_changed |= (of(body.outputs[k].value) & ~of(body.inputs[k].value)) != 0;
        pass(body.outputs[k].value, body.inputs[k].value);
      }
    }
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      pass((k < loop->carried ? body.inputs : body.outputs)[k + 1].value, node.outputs[k]);
    }
  } else {
    size_t operand = 0;
    for (const Graph* branch : subgraphs_of(node)) {
      for (const Port& input : branch->inputs) pass(node.operands[operand++], input.value);
      follow(*branch);
      for (size_t k = 0; k < node.outputs.size(); ++k) pass(branch->outputs[k].value, node.outputs[k]);
    }
  }
}

Expr Infinities::guarded(const Expr& formula, const Node& node) const {
  const auto signs = of_parts(formula, node);
  const auto may_be_infinite = [&](const Expr& x) { return x->type == DType::Float32 && signs.at(x) != 0; };
  if (std::ranges::none_of(nodes_of(formula), may_be_infinite)) return formula;
  std::unordered_map<Expr, Expr> replacements;
  for (const Expr& x : nodes_of(formula)) {
    Exprs operands;
    for (const Expr& operand : x->operands) operands.push_back(replacements.at(operand));
    const Expr same = operands.empty() ? x : with_operands(x, operands);
    const bool is_reached = same->op == x->op && std::ranges::any_of(x->operands, may_be_infinite);
    replacements[x] = is_reached ? from_bits_where_infinite(same) : same;
  }
  return replacements.at(formula);
}

}  // namespace netkiln::gpu
