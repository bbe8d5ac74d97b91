// Attention as the kernel of that name, which never stores the scores, and reads keys and values where they lie.

#include <algorithm>

#include "backends/common/operation_count.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/gpu/wide_integers.hpp"
#include "backends/webgpu/kernels.hpp"
#include "graph/build/indexing.hpp"

namespace netkiln::webgpu {
namespace {

/// The queries that a workgroup takes at once.
constexpr int64_t kQueries = 4;

/// Adds the steps, in quads, by which to find a head's row of `x`. Returns the tensor in which they count.
Value add_view(Call& call, const std::string& name, Value x) {
  const Expr element = traced_back(element_of(x), x->shape);
  const Value source = element->source;
  const Affine position = as_affine(flat_position(element->operands, source->shape), 4).value();
  Shape steps{position.offset, position.steps[0], position.steps[1], position.steps[2]};
  const bool is_in_quads = position.steps[3] == 1 && gpu::fills_quads(x->shape[3]) &&
                           gpu::fills_quads(gpu::columns_of(source->shape)) &&
                           std::ranges::all_of(steps, gpu::fills_quads);
  if (!is_in_quads) {
    const Dim head = gpu::pitch_of(x->shape) * 4;
    steps = {0, x->shape[1] * x->shape[2] * head, x->shape[2] * head, head};
  }
  for (size_t k = 0; const char* part : {"_offset", "_batch", "_key", "_group"}) {
    call.sizes.emplace_back(name + part, floor_div(steps[k++], 4));
  }
  return is_in_quads ? source : x;
}

}  // namespace

Values lower_attention(Rewriter& b, const Node& node) {
  const auto* attention = node.as<Attention>();
  const Value q = node.operands[0];
  const Shape& keys = node.operands[1]->shape;
  const Shape& shape = node.output()->shape;
  const auto fits = [](const Dim& size) {
    return size.is_constant() && size.value() > 0 && size.value() <= 4 * kThreads;
  };
  if (!std::ranges::all_of(Shape{shape[2], keys[2], keys[3], shape[3]}, fits) || keys[1] == 0) return {};
  if (std::ranges::any_of(formulas_in(node.primitive), gpu::needs_checks) || gpu::needs_checks(node.formula)) return {};

  const int64_t heads = shape[2].value() / keys[2].value();
  const auto with_last = [&](const Dim& size) { return Shape{shape[0], shape[1], shape[2], size}; };
  const auto [first, end] = key_range(*attention, keys[1]);
  Call call{.kernel = "attention",
            .sizes = {{"queries", shape[1]},
                      {"groups", keys[2]},
                      {"heads", heads},
                      {"count", shape[0] * keys[2] * ceil_div(shape[1] * heads, kQueries)}},
            .constants = {{"DEPTH", gpu::pitch_of(keys).value()},
                          {"WIDTH", gpu::pitch_of(shape).value()},
                          {"ZEROS_FOR_NAN", attention->zeros_for_nan ? 1 : 0}},
            .formulas = {{"query", element_of(q)}, {"score", attention->score}, {"first_key", first}, {"end_key", end}},
            .shapes = {{"query", q->shape},
                       {"score", with_last(keys[1])},
                       {"first_key", with_last(1)},
                       {"end_key", with_last(1)}},
            .operations = operation_count(node)};
  if (gpu::source_count(call, 2, node.formula) > gpu::kMostSources) return {};
  const Values operands{add_view(call, "a", node.operands[1]), add_view(call, "b", node.operands[2])};
  return b.add(std::move(call), operands, node.formula, {{node.output()->type, shape}});
}

}  // namespace netkiln::webgpu
