#pragma once

#include <gmock/gmock.h>

#include <random>

#include "graph/build/tensor_ops.hpp"
#include "graph/eval/compare.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/ir/error.hpp"

// Making small graphs, and looking at them.

namespace netkiln {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

inline void PrintTo(const Dim& dim, std::ostream* out) { *out << dim.str(); }
inline void PrintTo(const Expr& expr, std::ostream* out) { *out << (expr ? to_string(expr) : "nothing"); }

/// Between -1 and 1, and different at each call.
inline Tensor random_tensor(const Ints& dims) {
  static std::mt19937 random(1);
  Tensor tensor(DType::Float32, dims);
  for (float& value : tensor.data<float>()) value = static_cast<float>(random() % 2001) / 1000 - 1;
  return tensor;
}

/// A Builder of float32 graphs.
class Sketch : public Builder {
 public:
  Value feed(const Shape& shape) { return input(fmt::format("x{}", feeds_++), DType::Float32, shape); }
  Value weights(const Ints& dims) { return constant(random_tensor(dims)); }
  Value each(Op op, Value x) { return map(x->shape, unary(op, element_of(x))); }
  Value both(Op op, Value x, Value y) { return binary(*this, op, x, y); }
  Value relu(Value x) { return map(x->shape, max(element_of(x), 0)); }
  Value times_weights(Value x, int64_t columns) { return matmul(x, weights({x->shape.back().value(), columns})); }

  /// 3x3 without padding, channels last.
  Value convolved(Value x, int64_t filters) {
    const Conv plain{{{3, 3}, {1, 1}, {1, 1}, {0, 0}}};
    return conv(x, weights({3, 3, x->shape[3].value(), filters}), plain, {x->shape[1] - 2, x->shape[2] - 2});
  }

  Graph with_outputs(const Values& values) {
    for (const Value value : values) output(fmt::format("y{}", value->id), value->type, value);
    return std::move(*this).finish();
  }

 private:
  int feeds_ = 0;
};

/// The primitives that do work in a run, in order.
inline std::vector<std::string> steps_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& node : graph.nodes) {
    const bool at_load = !node->outputs.empty() && node->output()->fixed;
    if (!at_load && node->as<Reshape>() == nullptr) names.emplace_back(name_of(node->primitive));
  }
  return names;
}

/// On random feeds, with 5 for every symbol.
inline void expect_same_results(const Graph& before, const Graph& after, std::optional<double> tolerance_of_max = {}) {
  verify(after);
  std::vector<Tensor> feeds;
  for (const Port& input : before.inputs) {
    Ints dims;
    for (const Dim& dim : input.value->shape) dims.push_back(dim.evaluate([](const Dim&) { return 5; }));
    feeds.push_back(random_tensor(dims).converted(input.declared_type));
  }
  const std::vector<Tensor> expected = evaluate(before, feeds);
  const std::vector<Tensor> actual = evaluate(after, feeds);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t k = 0; k < expected.size(); ++k) {
    EXPECT_EQ(compare(actual[k], expected[k], tolerance_of_max).mismatch, std::nullopt) << to_string(after);
  }
}

}  // namespace netkiln
