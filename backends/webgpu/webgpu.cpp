#include "backends/webgpu/webgpu.hpp"

#include <algorithm>
#include <bit>

#include "backends/common/operation_count.hpp"
#include "backends/common/shape_program.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/webgpu/kernels.hpp"

namespace netkiln {

const gpu::Templates& webgpu_templates();

namespace webgpu {
namespace {

constexpr gpu::Language kWgsl{
    .scalars = {"f32", "i32", "u32"},
    .quads = {"vec4f", "vec4i", "vec4u"},
    .suffixes = {"f", "i", "u"},
    .constant = "const {1}: {0} = {2};",
    .value = "let {1} = {2};",
    .variable = "var {1}: {0} = {2};",
    .member = "{0}: i32,",
    .parameter = "{1}: {0}",
    .function = "fn {1}({2}) -> {0}",
    .choose = "select({2}, {1}, {0} != 0)",
    .choose_lanes = "select({2}, {1}, {0} != vec4i())",
    .compare_lanes = {"{0} == {1}", "{0} < {1}", "{0} <= {1}"},
    .float_to_bits = "bitcast<{1}>({0})",
    .bits_to_float = "bitcast<{1}>({0})",
    .round_to_even = "round",
};

/// WebGPU's default limit on a workgroup's memory.
constexpr int64_t kSharedQuads = 16384 / gpu::kQuadBytes;

/// A kernel in which a team of threads shares each row. A thread gets about eight quads.
Values along_rows(Rewriter& b, const Node& node, Call call) {
  const Shape& shape = node.operands[0]->shape;
  const auto quads = static_cast<uint64_t>(typical(gpu::pitch_of(shape)));
  const auto team = static_cast<int64_t>(std::clamp<uint64_t>(std::bit_floor(quads / 8), 1, kThreads));
  call.constants.emplace_back("TEAM", team);
  call.sizes = {{"rows", gpu::rows_of(shape)},
                {"columns", shape.back()},
                {"count", ceil_div(gpu::rows_of(shape), kThreads / team)}};
  call.operations = operation_count(node);
  return b.add(std::move(call), node.operands, node.formula, {{node.output()->type, node.output()->shape}});
}

/// One workgroup for each sequence, if the states and products fit in its memory.
Values recurrent_in_workgroup(Rewriter& b, const Node& node) {
  const Recurrent& recurrent = *node.as<Recurrent>();
  const Shape& input = node.operands[0]->shape;
  const Dim gates = node.operands[1]->shape[1];
  const Dim pitch = gpu::pitch_of(input);
  const size_t states = recurrent.next.size();
  if (states > 2 || is_at_most((gates + states + 1) * pitch, kSharedQuads) != 1) return {};
  const Call call{.kernel = "recurrent",
                  .sizes = {{"units", input[3]},
                            {"inputs", input[2]},
                            {"times", input[0]},
                            {"reverse", recurrent.reverse ? 1 : 0},
                            {"count", input[1]}},
                  .constants = {{"PITCH", pitch.value()},
                                {"GATES", gates.value()},
                                {"STATES", states},
                                {"GATED", recurrent.gated_hidden ? 1 : 0}},
                  .formulas = {{"first_state", recurrent.next.front()},
                               {"last_state", states > 1 ? recurrent.next.back() : Expr(0.0)},
                               {"gated_hidden", recurrent.gated_hidden ? recurrent.gated_hidden : Expr(0.0)}},
                  .operations = operation_count(node)};
  return b.add(call, node.operands, {},
               {{DType::Float32, node.outputs[0]->shape}, {DType::Float32, node.outputs[1]->shape}});
}

/// Along other axes, neighbouring threads of a Map read neighbouring quads, which is what a GPU wants.
Values own_kernel(Rewriter& b, const Node& node) {
  const Value x = node.operands[0];
  if (x->type != DType::Float32) return {};
  if (node.as<Recurrent>() != nullptr) return recurrent_in_workgroup(b, node);
  if (const auto* softmax = node.as<Softmax>(); softmax != nullptr && softmax->axis + 1 == x->rank()) {
    return along_rows(b, node, {.kernel = "softmax", .constants = {{"LOGARITHM", softmax->log ? 1 : 0}}});
  }
  if (const auto* normalize = node.as<Normalize>(); normalize != nullptr && normalize->axis + 1 == x->rank()) {
    return along_rows(b, node,
                      {.kernel = "normalize",
                       .constants = {{"CENTRED", normalize->kind == Normalize::Kind::Standard ? 1 : 0},
                                     {"BY_LENGTH", normalize->kind == Normalize::Kind::Length ? 1 : 0}},
                       .formulas = {{"epsilon", normalize->epsilon}}});
  }
  const auto* reduce = node.as<Reduce>();
  if (reduce == nullptr || reduce->last != x->rank() || product(x->shape, reduce->first) != x->shape.back()) return {};
  // One thread does a short row, and a very long one needs more than one workgroup.
  const int64_t length = typical(x->shape.back());
  if (length < 64 || length > 65536) return {};
  return along_rows(b, node, {.kernel = "reduce", .constants = {{"COMBINE", combine_code(reduce->combine)}}});
}

}  // namespace

const gpu::Target& target() {
  static const gpu::Target webgpu{.name = "webgpu",
                                  .extension = ".wgsl",
                                  .language = kWgsl,
                                  .templates = webgpu_templates(),
                                  .has_layers = false,
                                  .has_typed_memory = false,
                                  .few_rows = kFewRows,
                                  .map_count = [](const Dim& quads) { return ceil_div(quads, kThreads); },
                                  .tile = tile,
                                  .own_attention = lower_attention,
                                  .own_kernel = own_kernel};
  return webgpu;
}

}  // namespace webgpu
}  // namespace netkiln
