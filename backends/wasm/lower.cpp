#include "backends/wasm/lower.hpp"

#include "backends/wasm/lower_attention.hpp"
#include "backends/wasm/lower_dense_conv.hpp"
#include "backends/wasm/lower_products.hpp"
#include "backends/wasm/lower_quantised.hpp"
#include "backends/wasm/lower_sparse.hpp"
#include "backends/wasm/lower_stored.hpp"
#include "backends/wasm/lower_windows.hpp"
#include "backends/wasm/quantising.hpp"
#include "backends/wasm/windows.hpp"
#include "graph/build/decompose.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/passes/passes.hpp"

namespace netkiln::wasm {
namespace {

/// Whether an axis is contiguous in memory, and of the type that the row kernels take.
bool is_float_row(Value x, size_t axis) { return x->type == DType::Float32 && product(x->shape, axis + 1) == 1; }

/// Replaces what has no kernel by what has.
Values restate(Builder& b, const Node& node, KernelSet kernels) {
  Value result = nullptr;
  if (node.as<Conv>() != nullptr || node.as<Pool>() != nullptr) result = restate_window(b, node, kernels);
  const auto* softmax = node.as<Softmax>();
  if (softmax != nullptr && !is_float_row(node.operands[0], softmax->axis)) {
    result = decompose(b, node);
  } else if (softmax != nullptr && node.formula) {
    // The kernel keeps unfinished values in its output, where an epilogue might still have to read.
    result = apply_epilogue(b, node, b.softmax(node.operands[0], *softmax));
  }
  const auto* normalize = node.as<Normalize>();
  if (normalize != nullptr &&
      (node.operands[0]->type != DType::Float32 || normalize->axis + 1 != node.output()->rank())) {
    result = decompose(b, node);
  }
  return result != nullptr ? Values{result} : Values{};
}

Values lower_product(Builder& b, const Node& node, KernelSet kernels, const WeightUses& uses) {
  // A smaller model takes about a millisecond either way, so it keeps float32's precision.
  constexpr int64_t kFewestWeightsToRound = 1 << 23;
  Values results;
  if (kernels == KernelSet::Tuned) {
    if (uses.multiplied_elements() >= kFewestWeightsToRound) results = lower_wide_nibble_product(b, node);
    if (results.empty() && !uses.is_shared(node.operands[1])) results = lower_sparse_product(b, node);
    if (results.empty()) results = lower_stored_product(b, node);
  }
  return results.empty() ? lower_matmul(b, node, kernels, has_weights(node) && uses.is_shared(node.operands[1]))
                         : results;
}

/// A heap keeps a few of the best. For more than that, the kernel needs room to sort all of a row.
Values lower_top_k(Builder& b, const Node& node) {
  constexpr int64_t kLargestHeap = 128;
  const Value x = node.operands[0];
  const Dim& k = node.output()->shape[1];
  Call call{.kernel = "top_k",
            .sizes = {{"length", x->shape[1]}, {"k", k}, {"largest", node.as<TopK>()->largest}},
            .tiles = x->shape[0]};
  if (k.highest() <= kLargestHeap) return add_call(b, node, {x}, call);
  call.kernel = "sort";
  return add_call(b, node, {x}, call, {{DType::Int32, {x->shape[0], 2, x->shape[1]}}});
}

/// A tile is a share of the signals, with its own scratch. See templates/wasm/lib/fourier.hpp for how much that is.
Values lower_fourier(Builder& b, const Node& node) {
  constexpr int64_t kMostTiles = 4;
  constexpr int64_t kScratchPerPoint = 64;
  const Value x = node.operands[0];
  const Dim signals = x->shape[0] * x->shape[2];
  const Dim tiles = min(ceil_div(signals, 8), kMostTiles);
  const Dim scratch = x->shape[1] * kScratchPerPoint;
  return add_call(b, node, {x},
                  {.kernel = "fourier",
                   .sizes = {{"signals", signals},
                             {"length", x->shape[1]},
                             {"inner", x->shape[2]},
                             {"parts", x->shape[3]},
                             {"terms", node.output()->shape[1]},
                             {"inverse", node.as<Fourier>()->inverse},
                             {"tiles", tiles},
                             {"scratch", scratch}},
                   .tiles = tiles},
                  {{x->type, {tiles, scratch}}});
}

Values choose_kernel(Builder& b, const Node& node, KernelSet kernels, const WeightUses& uses, double byte_price) {
  const Values& in = node.operands;
  const bool shared = has_weights(node) && uses.is_shared(in[1]);
  const auto call = [&](const char* kernel, Sizes sizes, const Dim& tiles = 1) {
    return add_call(b, node, in, {.kernel = kernel, .sizes = std::move(sizes), .tiles = tiles});
  };
  const auto keep = [] { return Values{}; };
  return std::visit(
      Overloaded{
          [&](const Map&) { return keep(); },
          [&](const Reshape&) { return keep(); },
          [&](const Concat&) { return keep(); },
          [&](const MatMul&) { return lower_product(b, node, kernels, uses); },
          [&](const Conv&) {
            return is_depthwise(node) ? lower_depthwise(b, node) : lower_dense_conv(b, node, shared, byte_price);
          },
          [&](const Pool&) { return lower_pool(b, node); },
          [&](const Attention&) { return lower_attention(b, node); },
          [&](const Recurrent&) { return lower_recurrent(b, node, kernels, shared); },
          [&](const Reduce& p) {
            const Dim inner = product(in[0]->shape, p.last);
            return call("reduce",
                        {{"combine", combine_code(p.combine)},
                         {"length", product(in[0]->shape, p.first, p.last)},
                         {"inner", inner}},
                        product(in[0]->shape, 0, p.first) * ceil_div(inner, 16));
          },
          [&](const Prefix& p) {
            const Dim inner = product(in[0]->shape, p.axis + 1);
            return call("prefix",
                        {{"combine", combine_code(p.combine)}, {"length", in[0]->shape[p.axis]}, {"inner", inner}},
                        product(in[0]->shape, 0, p.axis) * ceil_div(inner, 4));
          },
          [&](const Softmax& p) {
            return call("softmax", {{"length", in[0]->shape[p.axis]}, {"logarithm", p.log}},
                        product(in[0]->shape, 0, p.axis));
          },
          [&](const Normalize& p) {
            const Value epsilon = b.constant(Tensor::of_reals(DType::Float32, {}, {p.epsilon}));
            return add_call(b, node, {in[0], epsilon},
                            {.kernel = "normalize",
                             .sizes = {{"kind", static_cast<int>(p.kind)}},
                             .tiles = product(in[0]->shape, 0, p.axis)});
          },
          [&](const Scatter& p) {
            return call("scatter", {{"combine", combine_code(p.combine)},
                                    {"rows", in[0]->shape[0]},
                                    {"count", in[1]->shape[0]},
                                    {"columns", in[0]->shape[1]}});
          },
          [&](const TopK&) { return lower_top_k(b, node); },
          [&](const Suppress&) {
            return call("suppress", {{"classes", in[1]->shape[1]}, {"length", in[1]->shape[2]}},
                        node.outputs[1]->size());
          },
          [&](const Fourier&) { return lower_fourier(b, node); },
          [&](const ReadSizes&) { return keep(); },
          [&](const Check&) { return keep(); },
          [&](const If&) { return keep(); },
          [&](const Loop&) { return keep(); },
          [&](const Call&) { return keep(); },
      },
      node.primitive);
}

}  // namespace

Graph lower(Graph graph, KernelSet kernels) {
  const bool tuned = kernels == KernelSet::Tuned;
  graph =
      decompose_attention(std::move(graph), [&](const Node& node) { return !tuned || !has_attention_kernel(node); });
  if (tuned) {
    graph = keep_bytes(graph);
    graph = read_weights_as_kept(graph);
    graph = Rewriter::run(graph, lower_integer_product);
    graph = Rewriter::run(graph, lower_rounding_product);
  }
  graph = Rewriter::run(graph, [&](Rewriter& b, const Node& node) { return restate(b, node, kernels); });
  const WeightUses uses(graph);
  if (tuned) graph = Rewriter::run(graph, [&](Rewriter& b, const Node& node) { return fuse_expansion(b, node, uses); });
  const double byte_price = price_of_memory(graph, uses);
  graph = Rewriter::run(
      graph, [&](Rewriter& b, const Node& node) { return choose_kernel(b, node, kernels, uses, byte_price); });
  // Packing is Maps too. It joins the Map that expands small weights, or that transposes an operand.
  graph = fuse_all_maps(std::move(graph));
  graph = shorten_quantising(graph);
  verify(graph);
  return graph;
}

}  // namespace netkiln::wasm
