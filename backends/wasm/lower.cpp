#include "backends/wasm/lower.hpp"

#include "backends/common/operation_count.hpp"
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

Values choose_kernel(Builder& b, const Node& node, KernelSet kernels) {
  const Values& in = node.operands;
  const auto keep = [] { return Values{}; };
  return std::visit(
      Overloaded{
          [&](const Map&) { return keep(); },
          [&](const Reshape&) { return keep(); },
          [&](const Concat&) { return keep(); },
          [&](const MatMul&) { return lower_matmul(b, node, kernels); },
          [&](const Conv&) { return lower_conv(b, node); },
          [&](const Pool&) { return lower_pool(b, node); },
          [&](const Recurrent&) { return lower_recurrent(b, node, kernels); },
          [&](const Reduce& p) {
            const Dim inner = product(in[0]->shape, p.last);
            return call(b, node, "reduce", in,
                        {{"combine", combine_code(p.combine)},
                         {"length", product(in[0]->shape, p.first, p.last)},
                         {"inner", inner},
                         {"tiles", product(in[0]->shape, 0, p.first) * ceil_div(inner, 16)}});
          },
          [&](const Prefix& p) {
            const Dim inner = product(in[0]->shape, p.axis + 1);
            return call(b, node, "prefix", in,
                        {{"combine", combine_code(p.combine)},
                         {"length", in[0]->shape[p.axis]},
                         {"inner", inner},
                         {"tiles", product(in[0]->shape, 0, p.axis) * ceil_div(inner, 4)}});
          },
          [&](const Softmax& p) {
            return call(
                b, node, "softmax", in,
                {{"length", in[0]->shape[p.axis]}, {"logarithm", p.log}, {"tiles", product(in[0]->shape, 0, p.axis)}});
          },
          [&](const Normalize& p) {
            const Value epsilon = b.constant(Tensor::of_reals(DType::Float32, {}, {p.epsilon}));
            return call(b, node, "normalize", {in[0], epsilon},
                        {{"kind", static_cast<int>(p.kind)}, {"tiles", product(in[0]->shape, 0, p.axis)}});
          },
          [&](const Scatter& p) {
            return call(b, node, "scatter", in,
                        {{"combine", combine_code(p.combine)},
                         {"rows", in[0]->shape[0]},
                         {"count", in[1]->shape[0]},
                         {"columns", in[0]->shape[1]}});
          },
          [&](const TopK& p) {
            return call(b, node, "top_k", in,
                        {{"length", in[0]->shape[1]},
                         {"k", node.output()->shape[1]},
                         {"largest", p.largest},
                         {"tiles", in[0]->shape[0]}});
          },
          [&](const Suppress&) {
            return call(b, node, "suppress", in, {{"length", in[0]->shape[1]}, {"tiles", in[0]->shape[0]}});
          },
          [&](const ReadSizes&) { return keep(); },
          [&](const Check&) { return keep(); },
          [&](const If&) { return keep(); },
          [&](const Loop&) { return keep(); },
          [&](const Call&) { return keep(); },
      },
      node.primitive);
}

}  // namespace

Values call(Builder& b, const Node& node, const std::string& kernel, const Values& operands, Sizes sizes,
            std::vector<std::pair<std::string, Expr>> formulas) {
  std::vector<TensorType> results;
  for (const Value output : node.outputs) results.push_back({output->type, output->shape});
  sizes.emplace_back("operations", operation_count(node));
  return b.add(Call{kernel, std::move(sizes), std::move(formulas)}, operands, node.formula, results);
}

int combine_code(std::optional<Op> combine) {
  static constexpr std::array kOrder{Op::Add, Op::Mul, Op::Min, Op::Max};
  return static_cast<int>(std::ranges::find(kOrder, combine) - kOrder.begin());
}

Graph lower(Graph graph, KernelSet kernels) {
  graph = Rewriter::run(graph, [&](Rewriter& b, const Node& node) { return restate(b, node, kernels); });
  if (kernels == KernelSet::Tuned) {
    graph = Rewriter::run(graph, fuse_attention);
    graph = Rewriter::run(graph, fuse_expansion);
  }
  graph = Rewriter::run(graph, [&](Rewriter& b, const Node& node) { return choose_kernel(b, node, kernels); });
  // Packing is Maps too. It joins the Map that expands 8-bit weights, or that transposes an operand.
  graph = fuse_maps(graph, MapFusion::Any);
  return fuse_maps(graph, MapFusion::Any);
}

}  // namespace netkiln::wasm
