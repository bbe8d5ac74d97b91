#include "backends/wasm/lower_quantised.hpp"

#include <algorithm>

#include "backends/common/panels.hpp"
#include "backends/common/weight_uses.hpp"
#include "backends/wasm/windows.hpp"
#include "graph/build/decompose.hpp"
#include "graph/build/indexing.hpp"
#include "graph/build/stored_weights.hpp"

namespace netkiln::wasm {
namespace {

/// The sizes of templates/wasm/lib/byte_tile.hpp.
constexpr int64_t kChunk = 64;
constexpr int64_t kSpareRows = 4;
/// A block of so many rows is whole strips in every way of multiplying.
constexpr int64_t kWholeStrips = 20;

/// A Call of a kernel that packs blocks of rows. As many as stay in the cache share each fetch of the weights.
Call blocks_of_rows(const char* kernel, const Node& node, int64_t depth, const PackedLevels& levels) {
  const Shape& shape = node.output()->shape;
  const Dim rows = product(shape, 0, shape.size() - 1);
  const int64_t row_bytes = 2 * depth + depth / 4 + 4 * kChunk + 128;
  int64_t block = std::clamp<int64_t>((256 << 10) / row_bytes / kWholeStrips, 1, 4) * kWholeStrips;
  if (rows.is_constant() && rows.value() <= block + block / 2) block = std::max<int64_t>(rows.value(), 1);
  const Sizes sizes{
      {"rows", rows},
      {"depth", depth},
      {"block_rows", block},
      {"has_zero_points", levels.has_zero_points},
      levels.bits == 8 ? Sizes::value_type{"small", levels.small} : Sizes::value_type{"block", levels.block}};
  return {.kernel = kernel,
          .sizes = sizes,
          .tiles = ceil_div(rows, block) * ceil_div(shape.back(), kChunk),
          .scratch_bytes = (block + kSpareRows) * row_bytes + 5 * depth + 128};
}

Values lower_byte_depthwise(Builder& b, const Node& node, const std::function<Value()>& bytes, const Expr& zero_point) {
  constexpr int64_t kMostQuads = 16;  // More would be unrolled into too much code.
  const Geometry g = geometry_of(node);
  const Value weights = node.operands[1];
  const int64_t channels = weights->shape.back().value();
  const int64_t groups = whole_blocks(g.y.kernel, 4);
  const auto span = [&](int64_t pixels) { return (pixels - 1) * g.x.stride + (g.x.kernel - 1) * g.x.dilation + 1; };
  const bool fits = g.rank == 2 && g.y.kernel > 1 && groups * g.x.kernel <= kMostQuads && span(4) <= 64;
  if (!fits || channels != node.as<Conv>()->groups) return {};

  const Tensor levels = decode(as_quantised(weights).value().levels, weights->shape);
  const auto [lowest, highest] = std::ranges::minmax(levels.data<int32_t>());
  if (lowest < -128 || highest > 127) return {};
  const int64_t stride = round_up(channels, 4).value();
  const Tensor quads(DType::Int32, {groups, g.x.kernel, stride});
  const Tensor sums(DType::Int32, {stride});
  for (int64_t k = 0; const int32_t level : levels.data<int32_t>()) {
    const int64_t channel = k % channels;
    const int64_t tap = k++ / channels;
    const int64_t row = tap / g.x.kernel;
    quads.data<int8_t>()[((row / 4 * g.x.kernel + tap % g.x.kernel) * stride + channel) * 4 + row % 4] =
        static_cast<int8_t>(level);
    sums.data<int32_t>()[channel] += level;
  }
  const int64_t pixels = g.x.out.is_constant() && g.x.out.value() < 28 ? round_up(g.x.out, 4).value() : 28;
  const Sizes sizes{{"block_pixels", pixels}, {"small", lowest >= -64 && highest <= 64}};
  return add_call(b, node, {bytes(), b.constant(quads), b.constant(sums)},
                  {.kernel = "byte_depthwise",
                   .sizes = joined({g.y.sizes("y"), g.x.sizes("x"), sizes}),
                   .formulas = {{"zero_point", zero_point}},
                   .tiles = node.output()->shape[0] * g.y.out * ceil_div(g.x.out, pixels),
                   .scratch_bytes = (groups * span(pixels) + pixels + 1) * kChunk * 4});
}

}  // namespace

Values lower_rounding_product(Builder& b, Node node) {
  if (node.as<MatMul>() == nullptr || !node.as<MatMul>()->may_round) return {};
  const Value weights = node.operands[1];
  if (!weights->fixed || weights->type != DType::Float32 || weights->rank() != 2) return {};
  const auto quantised = as_quantised(weights);
  const auto levels = quantised ? pack_levels(b, weights, *quantised) : std::nullopt;
  const int64_t depth = weights->shape[0].value();
  if (!levels || (levels->bits == 4 ? levels->block % kRoundedBlock != 0 : levels->block < depth)) return {};
  // A kernel only takes over a rounding that the graph has, so all back ends compute the same.
  const Value x = before_rounding(b, node.operands[0], levels->bits == 4 ? kRoundedBlock : depth);
  if (x == nullptr) return {};
  if (levels->bits == 4) {
    return add_call(b, node, {x, levels->words, levels->scales, levels->zero_points},
                    blocks_of_rows("nibble_gemm", node, depth, *levels));
  }
  const Value scales = b.map({weights->shape[1]}, at_index(quantised->scale, {typed(0, DType::Int32), coordinate(0)}));
  node.formula = with_epilogue(node, argument(0, DType::Float32) * broadcast_element(scales, node.output()->shape));
  Call call = blocks_of_rows("byte_gemm", node, depth, *levels);
  call.formulas = {{"zero_point", typed(0, DType::Int32)}};
  return add_call(b, node, {x, levels->words, levels->column_sums, levels->zero_points}, call);
}

Values lower_integer_product(Rewriter& b, const Node& node) {
  const auto* conv = node.as<Conv>();
  if (!has_weights(node) || node.operands[0]->type != DType::Int16 || node.output()->fixed) return {};
  const Value x = node.operands[0];
  const Value weights = node.operands[1];
  const Node* map = widening_map(x);
  const auto quantised = map != nullptr ? as_quantised(weights) : std::nullopt;
  if (!quantised || (conv == nullptr && weights->rank() != 2)) return {};
  const Widening left = as_widening(map->formula).value();
  const auto bytes = [&] { return b.reshape(b.map(map->output()->shape, left.bytes), x->shape); };

  if (conv != nullptr && is_depthwise(node)) return lower_byte_depthwise(b, node, bytes, left.zero_point);
  const Geometry g = conv != nullptr ? geometry_of(node) : Geometry{};
  const bool is_dense = conv == nullptr || (conv->groups == 1 && g.rank <= 3);
  const auto levels = is_dense ? pack_levels(b, weights, *quantised) : std::nullopt;
  if (!levels) return {};
  const Values packed{levels->words, levels->column_sums, levels->zero_points};
  Call call = blocks_of_rows("byte_gemm", node, weights->size().value() / weights->shape.back().value(), *levels);
  call.formulas = {{"zero_point", left.zero_point}};
  if (!g.pointwise) {
    call.kernel = "byte_conv";
    call.sizes =
        joined({call.sizes, g.z.sizes("z"), g.y.sizes("y"), g.x.sizes("x"), Sizes{{"channels", x->shape.back()}}});
    return add_call(b, node, joined({{bytes()}, packed}), call);
  }

  // What quantises the rows for this product alone becomes part of their packing.
  const Node* quantising = left.bytes->op == Op::Load ? produced_by<Map>(left.bytes->source) : nullptr;
  const bool is_private = quantising != nullptr && x == map->output() &&
                          left.bytes == element_of(quantising->output()) && quantising->output()->shape == x->shape &&
                          b.has_one_use(x) && b.has_one_use(quantising->output());
  if (!is_private || quantising->output()->fixed) return add_call(b, node, joined({{bytes()}, packed}), call);
  b.absorb(*quantising);
  call.kernel = "byte_gemm_of_formula";
  call.formulas.emplace_back("left", quantising->formula);
  return add_call(b, node, packed, call);
}

Values lower_wide_nibble_product(Builder& b, const Node& node) {
  const Value weights = node.operands[1];
  if (!is_large_weight(weights) || weights->type != DType::Float32 || weights->rank() != 2) return {};
  const auto quantised = as_quantised(weights);
  const auto levels = quantised && quantised->block > 0 ? pack_levels(b, weights, *quantised) : std::nullopt;
  if (!levels || levels->bits != 4 || levels->block % 32 != 0) return {};
  const int64_t depth = weights->shape[0].value();
  Call call = blocks_of_rows("wide_nibble_gemm", node, depth, *levels);
  call.scratch_bytes += 22 * (depth + 32);
  return add_call(b, node, {node.operands[0], levels->words, levels->scales, levels->zero_points}, call);
}

}  // namespace netkiln::wasm
