// Chooses how a product's work is shared among workgroups.

#include <algorithm>

#include "backends/common/panels.hpp"
#include "backends/common/shape_program.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/webgpu/kernels.hpp"
#include "graph/build/stored_weights.hpp"

namespace netkiln::webgpu {
namespace {

using gpu::Launch;

/// The quads of a row that a workgroup of `row_product` computes.
constexpr int64_t kQuadsAcross = 4;

/// A workgroup of 8 x 8 threads computes 32 rows of 8 quads, or twice as many of either. Larger tiles fetch less,
/// but must leave enough workgroups to fill a GPU and must not be mostly padding. Each shape is also one more pipeline
/// to compile, which a product that a GPU does in microseconds never pays back.
void tile_product(Call& call, const Dim& is_used) {
  constexpr int64_t kEnoughWorkgroups = 48;
  constexpr int64_t kEnoughOperations = 1 << 27;
  const bool is_large = typical(call.operations) >= kEnoughOperations;
  const Dim rows = size_named(call, "batch_rows");
  const Dim pitch = size_named(call, "group_pitch");
  const Dim parts = size_named(call, "batches") * size_named(call, "groups");
  const auto count = [&](int64_t tall, int64_t wide) {
    return ceil_div(rows, 32 * tall) * ceil_div(pitch, 8 * wide) * parts;
  };
  const auto pays = [&](int64_t tall, int64_t wide) {
    const int64_t workgroups = typical(count(tall, wide));
    return is_large && workgroups >= kEnoughWorkgroups && workgroups * tall * wide * 8 <= typical(count(1, 1)) * 9;
  };
  const int64_t wide = pays(1, 2) ? 2 : 1;
  const int64_t tall = pays(2, wide) ? 2 : 1;
  call.constants.insert(call.constants.end(), {{"TALL", tall}, {"WIDE", wide}});
  call.sizes.emplace_back("count", count(tall, wide) * is_used);
}

/// The kernel `row_product`, whose formula multiplies one step of the depth. Its arguments are that step's elements of
/// the row. Packed weights have a step in one or a few words, so each of those is then fetched once.
Call by_formula(const Expr& weight, const Dim& depth, const Dim& columns) {
  const DType type = product_type(weight->type);
  const Dim steps = ceil_div(depth, kPanelStep);
  Expr sum = typed(0, type);
  for (int offset = 0; offset < kPanelStep; ++offset) {
    const Expr k = coordinate(0) * kPanelStep + offset;
    const Expr term =
        argument(offset, type) * cast(gpu::with_simple_divisions(at_index(weight, {k, coordinate(1)})), type);
    sum = sum + (steps * kPanelStep == depth ? term : select(k < depth, term, 0));
  }
  return {.kernel = "row_product", .formulas = {{"step_product", sum}}, .shapes = {{"step_product", {steps, columns}}}};
}

/// PackedLevels::words, if that is what a formula for int16 weights decodes. Those have one zero point for a column.
Value words_of_bytes(const Expr& weight, const Dim& depth) {
  const Values sources = sources_of(weight);
  const auto is_words = [&](Value x) {
    return x->type == DType::Int32 && x->rank() == 3 && x->shape[1] * 4 == round_up(depth, kPanelStep) &&
           x->shape[2] == kPanelColumns;
  };
  return !sources.empty() && is_words(sources[0]) ? sources[0] : nullptr;
}

/// The kernel `byte_row_product`, if integer weights are bytes in panels.
std::optional<Call> by_bytes(const Expr& weight, const Dim& depth, const Dim& columns) {
  const Value words = weight->type == DType::Int16 ? words_of_bytes(weight, depth) : nullptr;
  if (words == nullptr) return std::nullopt;
  const Expr word = load(words, {coordinate(1) / kPanelColumns, coordinate(0), coordinate(1) % kPanelColumns});
  const Expr zero_point = cast(cast(word, DType::Int8), DType::Int32) - cast(weight, DType::Int32);
  return Call{.kernel = "byte_row_product",
              .sizes = {{"depth", depth}},
              .formulas = {{"words", word}, {"zero_points", at_index(zero_point, {0, coordinate(1)})}},
              .shapes = {{"words", {words->shape[1], columns}}, {"zero_points", {1, columns}}}};
}

Launch by_rows(const Launch& product, const Dim& is_used) {
  const Call& tiled = product.call;
  const Expr weight = product.operands.size() > 1 ? element_of(product.operands[1]) : formula_named(tiled, "b");
  const Dim depth = size_named(tiled, "depth");
  const Dim pitch = size_named(tiled, "pitch");
  const Dim columns = product.outputs[0]->shape.back();
  Call call = by_bytes(weight, depth, columns).value_or(by_formula(weight, depth, columns));
  const Expr own = formula_named(tiled, "row_quad");
  call.formulas.emplace_back("row_quad", own ? own : argument(kPanelStep, product_type(weight->type)));
  call.shapes.emplace_back("row_quad", Shape{size_named(tiled, "rows"), depth});
  call.constants = {{"ACROSS", kQuadsAcross}};
  call.sizes.insert(call.sizes.end(), {{"steps", ceil_div(depth, kPanelStep)},
                                       {"pitch", pitch},
                                       {"count", size_named(tiled, "rows") * ceil_div(pitch, kQuadsAcross) * is_used}});
  return {call, {product.operands[0]}, product.formula, product.outputs};
}

/// The condition under which a product goes row by row. If that is known only in a run, it costs another pipeline.
Dim has_few_rows(const Launch& product) {
  const bool is_packed = product.operands.size() == 1;
  if (!is_packed && product.operands[1]->rank() != 2) return 0;
  const Dim condition = is_at_most(size_named(product.call, "rows"), kFewRows);
  return condition.is_constant() || is_packed || is_large_weight(product.operands[1]) ? condition : 0;
}

}  // namespace

std::vector<Launch> tile(Launch launch) {
  Call& call = launch.call;
  if (call.kernel == "depthwise") {
    const Dim threads = ceil_div(size_named(call, "rows"), 4) * size_named(call, "pitch");
    call.sizes.emplace_back("count", ceil_div(threads, kThreads));
    return {launch};
  }
  const Dim few = has_few_rows(launch);
  std::vector<Launch> launches;
  if (few != 1) {
    Call& tiled = launches.emplace_back(launch).call;
    std::erase_if(tiled.formulas, [](const auto& named) { return named.first == "row_quad"; });
    tile_product(tiled, 1 - few);
  }
  if (few != 0) launches.push_back(by_rows(launch, few));
  return launches;
}

}  // namespace netkiln::webgpu
