// A GPU holds each element in a word of its own, which would make 4-bit weights eight times as large as in their file.
// So large ones are downloaded and kept as words of several, and whatever reads them takes the formula that decodes.

#include <algorithm>

#include "backends/common/panels.hpp"
#include "backends/gpu/lower.hpp"
#include "graph/build/stored_weights.hpp"

namespace netkiln::gpu {
namespace {

/// A constant of 8 or 16 bits as words, in each of which are the elements of one column in neighbouring rows. Then
/// neighbouring columns are still a quad. The result is a matrix, so that no kernel takes it for PackedLevels::words.
Tensor in_words(const Tensor& narrow, int64_t columns, int64_t rows) {
  const int64_t width = bytes_of(narrow.type());
  const int64_t per_word = 4 / width;
  const int64_t word_rows = ceil_div(rows, per_word).value();
  const Tensor words(DType::Int32, {narrow.size() / columns / rows * word_rows, columns});
  const auto from = narrow.bytes();
  const auto to = words.bytes();
  for (int64_t row = 0; row < narrow.size() / columns; ++row) {
    const int64_t start =
        (row / rows * word_rows + row % rows / per_word) * columns * 4 + row % rows % per_word * width;
    for (int64_t column = 0; column < columns; ++column) {
      std::copy_n(&from[(row * columns + column) * width], width, &to[start + column * 4]);
    }
  }
  return words;
}

class Packer {
 public:
  Packer(Builder& b, const WeightUses& uses) : b_(b), uses_(uses) {}

  /// The element of a large stored weight, from packed constants. Null for a tensor that is to be read as it is.
  Expr decoding(Value x) {
    if (!is_large_weight(x) || (x->constant && bytes_of(x->type) >= 4)) return {};
    const auto known = decodings_.find(x);
    if (known != decodings_.end()) return known->second;
    // A lookup shares the panels of a product by the same weights.
    Expr formula = uses_.is_multiplied(x) ? kept_decoding(b_, x) : Expr();
    if (formula) {
      formula = decoded_at(formula, coordinates(x->shape));
    } else {
      formula = stored_formula(x);
      if (!formula || !is_compressed(x, formula)) return {};
    }
    return decodings_[x] =
               rewrite(formula, [&](const Expr& part) { return part->op == Op::Load ? from_words(part) : part; });
  }

 private:
  Expr from_words(const Expr& element) {
    constexpr int64_t kFewestElements = 1024;
    const Value x = element->source;
    const int bits = 8 * bytes_of(x->type);
    if (bits >= 32 || x->rank() < 2 || x->size().value() < kFewestElements) return element;
    const size_t outer = x->rank() - 2;
    const Value words = b_.constant(in_words(*x->constant, x->shape.back().value(), x->shape[outer].value()));
    const Index& at = element->operands;
    const Expr matrix = flat_position(sublist(at, 0, outer), sublist(x->shape, 0, outer));
    const Expr word =
        load(words, {matrix * ceil_div(x->shape[outer], 32 / bits).value() + at[outer] / (32 / bits), at.back()});
    const Expr shifted = binary(Op::ShiftRight, word, at[outer] % (32 / bits) * bits);
    return cast(x->type == DType::Bool ? shifted & 1 : shifted, x->type);
  }

  Builder& b_;
  const WeightUses& uses_;
  std::unordered_map<Value, Expr> decodings_;
};

/// Whether a load is a lookup, whose position comes from data, or walks along a fold, as in a one-row product.
bool is_worth_decoding(const Expr& element) {
  return std::ranges::any_of(element->operands, [](const Expr& k) { return depends_on(k, kLoadBit | kCounterBits); });
}

Values read_packed(Builder& b, const Node& node, Packer packer) {
  const TensorType result{node.output()->type, node.output()->shape};
  if (node.as<Map>() != nullptr) {
    const Expr formula = rewrite(node.formula, [&](const Expr& part) {
      const bool is_wanted = part->op == Op::Load && is_worth_decoding(part);
      const Expr decoding = is_wanted ? packer.decoding(part->source) : Expr();
      return decoding ? with_simple_divisions(at_index(decoding, part->operands)) : part;
    });
    return sources_of(formula).size() > kMostSources ? Values{} : Values{b.map(result.shape, formula)};
  }
  const Value matrix = node.operands[1];
  const Expr decoding = matrix->rank() == 2 ? packer.decoding(matrix) : Expr();
  if (!decoding) return {};
  Call call = *node.as<Call>();
  call.formulas.emplace_back("b", decoding);
  call.shapes.emplace_back("b", matrix->shape);
  if (source_count(call, 1, node.formula) > kMostSources) return {};
  return b.add(call, {node.operands[0]}, node.formula, {result});
}

std::optional<int64_t> positive_number(const Expr& x) {
  const bool is_positive = x->op == Op::Constant && x->type == DType::Int32 && x->constant.integer > 0;
  return is_positive ? std::optional(x->constant.integer) : std::nullopt;
}

}  // namespace

Expr with_simple_divisions(const Expr& formula) {
  return rewrite(formula, [](const Expr& part) {
    const auto divisor = part->op == Op::Div || part->op == Op::Rem ? positive_number(part->operands[1]) : std::nullopt;
    if (!divisor) return part;
    const Expr& sum = part->operands[0];
    const auto added = sum->op == Op::Add ? positive_number(sum->operands[1]) : std::nullopt;
    const Expr& product = added ? sum->operands[0] : sum;
    const auto factor = product->op == Op::Mul ? positive_number(product->operands[1]) : std::nullopt;
    const int64_t rest = added.value_or(0);
    if (!factor || rest >= *factor || depends_on(product, kLoadBit)) return part;
    const Expr& x = product->operands[0];
    if (*factor % *divisor == 0) {
      return part->op == Op::Div ? x * (*factor / *divisor) + rest / *divisor : typed(rest % *divisor, DType::Int32);
    }
    if (*divisor % *factor != 0) return part;
    return part->op == Op::Div ? x / (*divisor / *factor) : x % (*divisor / *factor) * *factor + rest;
  });
}

Graph keep_weights_packed(const Graph& graph, const WeightUses& uses) {
  return Rewriter::run(graph, [&](Rewriter& b, const Node& node) -> Values {
    if ((node.as<Map>() == nullptr && !is_call(node, "product")) || node.output()->fixed) return {};
    return read_packed(b, node, {b, uses});
  });
}

}  // namespace netkiln::gpu
