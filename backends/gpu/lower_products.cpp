// Chooses kernels for MatMul and Conv. Both kernels read the weights as they are: rows of M filters.

#include <algorithm>

#include "backends/common/operation_count.hpp"
#include "backends/gpu/float_bits.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/gpu/wide_integers.hpp"
#include "graph/build/decompose.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/passes/quantised.hpp"

namespace netkiln::gpu {
namespace {

/// The kernels see every window as 2-D, and a MatMul as a window of one pixel.
void add_window(Call& call, const Window& window, const Shape& input, const Shape& output) {
  for (size_t axis = 0; axis < 2; ++axis) {
    const auto along = [&](const auto& sizes, int64_t absent) {
      return axis + sizes.size() < 2 ? Dim(absent) : Dim(sizes[axis + sizes.size() - 2]);
    };
    const std::string suffix = axis == 0 ? "_y" : "_x";
    call.constants.emplace_back(axis == 0 ? "KERNEL_Y" : "KERNEL_X", along(window.kernel, 1).value());
    call.sizes.insert(call.sizes.end(), {{"stride" + suffix, along(window.strides, 1)},
                                         {"dilation" + suffix, along(window.dilations, 1)},
                                         {"pad" + suffix, along(window.pads, 0)},
                                         {"input" + suffix, along(input, 1)},
                                         {"output" + suffix, along(output, 1)}});
  }
}

Value launch(Builder& b, const Node& node, Call call) {
  const Shape& shape = node.output()->shape;
  call.sizes.insert(call.sizes.end(), {{"rows", rows_of(shape)}, {"pitch", pitch_of(shape)}});
  call.operations = operation_count(node);
  return b.add(std::move(call), node.operands, node.formula, {{node.output()->type, shape}})[0];
}

/// Each of `batches` sets of rows has its own matrix b, and each of `groups` sets of columns its own part of a's rows.
Call product_call(const Node& node, bool is_windowed, const Dim& batches, int64_t groups) {
  const Value weights = node.operands[1];
  const Dim depth = weights->shape[weights->rank() - 2];
  const Shape& shape = node.output()->shape;
  return {.kernel = "product",
          .sizes = {{"depth", depth},
                    {"batches", batches},
                    {"batch_rows", batches == 1 ? rows_of(shape) : shape[shape.size() - 2]},
                    {"groups", groups},
                    {"group_pitch", floor_div(pitch_of(shape), groups)}},
          .constants = {{"WINDOWED", is_windowed ? 1 : 0}}};
}

/// With one row, there is nothing for a tile to share.
Value vector_product(Builder& b, const Node& node) {
  const Value left = node.operands[0];
  const Value right = node.operands[1];
  const Shape& shape = node.output()->shape;
  const DType type = product_type(left->type);
  const auto [length, term] = in_fours(left->shape.back(), [&](const Index& at, const Expr& k) {
    Index in_left = at;
    in_left.back() = k;
    Index in_right = sublist(at, at.size() - right->rank());
    in_right[right->rank() - 2] = k;
    return cast(load(left, in_left), type) * cast(load(right, in_right), type);
  });
  return apply_epilogue(b, node, b.map(shape, fold_in_passes(b, shape, Op::Add, length, term)));
}

Value lower_matmul(Builder& b, const Node& node, const Target& target) {
  const Value right = node.operands[1];
  const Shape& shape = node.output()->shape;
  const Dim batches = product(right->shape, 0, right->rank() - 2);
  if (rows_of(shape) == batches && (right->rank() > 2 || target.few_rows == 0)) return vector_product(b, node);
  Call call = product_call(node, false, batches, 1);
  add_window(call, {}, {}, {});
  return launch(b, node, std::move(call));
}

Value lower_conv(Builder& b, const Node& node) {
  const auto& [window, groups] = *node.as<Conv>();
  const Value x = node.operands[0];
  const Dim channels = floor_div(x->shape.back(), groups);
  const Dim filters = floor_div(node.output()->shape.back(), groups);
  const bool is_depthwise = groups > 1 && channels == 1 && filters == 1;
  const bool groups_fill_quads = groups == 1 || (fills_quads(channels) && fills_quads(filters));
  if (window.rank() > 2 || !(is_depthwise || groups_fill_quads)) {
    // Gathering the columns first pays only if each is then used several times.
    return is_at_most(filters, 4) == 1 ? decompose(b, node) : conv_as_product(b, node);
  }
  const Ints ones(window.rank(), 1);
  const bool is_pointwise = window.kernel == ones && window.strides == ones && window.pads == Shape(ones.size(), 0) &&
                            spatial_of(x) == spatial_of(node.output());
  if (is_pointwise && groups == 1 && rows_of(x->shape) == 1) return conv_as_product(b, node);
  Call call = is_depthwise ? Call{.kernel = "depthwise"} : product_call(node, !is_pointwise, 1, groups);
  add_window(call, window, spatial_of(x), spatial_of(node.output()));
  return launch(b, node, std::move(call));
}

}  // namespace

Values lower_rounded_product(Builder& b, const Node& node, const Target& target) {
  // Each workgroup rounds the row anew, which for more weights than this costs more than two launches.
  constexpr int64_t kMostWeights = 1 << 21;
  if (node.as<MatMul>() == nullptr || !node.as<MatMul>()->may_round || target.few_rows == 0) return {};
  const Value matrix = node.operands[1];
  const Dim depth = matrix->shape[0];
  const bool suits = is_large_weight(matrix) && matrix->size().value() <= kMostWeights &&
                     floor_mod(depth, kRoundedBlock) == 0 && sources_of(node.formula).size() <= 2 &&
                     !needs_checks(node.formula);
  const Value raw = suits ? before_rounding(b, node.operands[0], kRoundedBlock) : nullptr;
  if (raw == nullptr) return {};

  const Dim rows = rows_of(raw->shape);
  const Value x = b.reshape(raw, {rows, depth});
  const Expr in_block = load(x, {coordinate(0), coordinate(1) / kRoundedBlock * kRoundedBlock + counter(0)});
  const Expr peak = fold(Op::Max, 0, kRoundedBlock, magnitude_bits(in_block));
  Call call = product_call(node, false, 1, 1);
  add_window(call, {}, {}, {});
  call.formulas = {{"row_quad", rounded_to_levels(element_of(x), from_bits(peak))}};

  // Only the kernel for many rows reads this operand, so for few it has none, and is never computed.
  Node product = node;
  product.operands[0] = rounded_rows(b, {rows * is_less(target.few_rows, rows), depth}, element_of(x), kRoundedBlock);
  return {launch(b, product, std::move(call))};
}

Value lower_product(Builder& b, const Node& node, const Target& target) {
  // The kernels' sums wrap at 32 bits.
  if (bytes_of(result_type(node)) != 4) return decompose(b, node);
  return node.as<Conv>() != nullptr ? lower_conv(b, node) : lower_matmul(b, node, target);
}

}  // namespace netkiln::gpu
