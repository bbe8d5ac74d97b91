// What each pass does to a graph's structure, where it must hold back, and that it keeps the results.

#include "graph/passes/passes.hpp"

#include "graph/build/rewriter.hpp"
#include "graph/passes/quantised.hpp"
#include "tests/unit/graphs.hpp"

namespace netkiln {
namespace {

const Dim n = Dim::symbol("n");

Graph checked(const Graph& before, const std::function<Graph(const Graph&)>& pass) {
  Graph after = pass(before);
  expect_same_results(before, after);
  return after;
}

std::vector<std::string> steps_after(const Graph& before, const std::function<Graph(const Graph&)>& pass) {
  return steps_of(checked(before, pass));
}

Graph fuse_any(const Graph& graph) { return fuse_maps(graph, MapFusion::Any); }

Value mean(Sketch& b, Value x, size_t axis) {
  const Value sum = b.reduce(x, {Op::Add, axis, axis + 1});
  return b.map(sum->shape, element_of(sum) / x->shape[axis]);
}

Graph normalization_in_parts(std::optional<size_t> mean_axis) {
  Sketch b;
  const Value x = b.feed({n, 6});
  const Value centred = mean_axis ? b.both(Op::Sub, x, mean(b, x, *mean_axis)) : x;
  const Value variance = mean(b, b.both(Op::Mul, centred, centred), 1);
  const Value root = b.each(Op::Sqrt, b.map(variance->shape, element_of(variance) + 0.1));
  return b.with_outputs({b.both(Op::Div, centred, root)});
}

TEST(RecognizeNormalization, FindsBothKinds) {
  EXPECT_THAT(steps_after(normalization_in_parts(1), recognize_normalization), ElementsAre("Normalize"));
  EXPECT_THAT(steps_after(normalization_in_parts({}), recognize_normalization), ElementsAre("Normalize"));
}

TEST(RecognizeNormalization, KeepsAMeanAlongAnotherAxis) {
  EXPECT_THAT(steps_after(normalization_in_parts(0), recognize_normalization),
              ElementsAre("Reduce", "Map", "Map", "Normalize"));
}

TEST(SinkTransposes, CancelsThoseBetweenConvolutions) {
  Sketch b;
  const Value first = to_channels_first(b, b.convolved(b.feed({n, 7, 8, 2}), 3));
  const Value both = b.concat({b.both(Op::Add, first, b.weights({3, 1, 1})), b.softmax(first, {1})}, 1);
  const Graph graph = b.with_outputs({b.convolved(to_channels_last(b, both), 2)});
  EXPECT_THAT(steps_after(graph, sink_transposes),
              testing::UnorderedElementsAre("Conv", "Map", "Softmax", "Concat", "Conv"));
}

TEST(SinkTransposes, PassesReshapesAndReductions) {
  Sketch b;
  const Value flat = b.reshape(to_channels_first(b, b.feed({2, 3, n, 4})), {2, 4, n * 3});
  EXPECT_THAT(steps_after(b.with_outputs({b.reduce(flat, {Op::Max, 2, 3})}), sink_transposes), ElementsAre("Reduce"));
}

TEST(SinkTransposes, StopsAtAReshapeThatMixesTheAxes) {
  Sketch b;
  const Value mixed = b.reshape(transpose(b, b.feed({2, 3, 4}), {0, 2, 1}), {8, 3});
  EXPECT_THAT(steps_after(b.with_outputs({b.softmax(mixed, {1})}), sink_transposes), ElementsAre("Map", "Softmax"));
}

Graph padded_window(double filler, std::optional<Op> pooling) {
  Sketch b;
  const Value x = pad_to(b, b.feed({1, n, 4, 2}), {0, 2, 1, 0}, {1, n + 3, 5, 2}, filler);
  const Window window{{3, 3}, {1, 1}, {1, 1}, {0, 0}};
  return b.with_outputs({pooling ? b.pool(x, {window, *pooling}, {n + 1, 3}) : b.convolved(x, 3)});
}

TEST(FoldPadding, MovesZerosIntoTheWindow) {
  EXPECT_THAT(steps_after(padded_window(0, {}), fold_padding), ElementsAre("Conv"));
  EXPECT_THAT(steps_after(padded_window(0, Op::Add), fold_padding), ElementsAre("Pool"));
}

TEST(FoldPadding, KeepsOtherFillersAndZerosThatAMaximumSees) {
  EXPECT_THAT(steps_after(padded_window(1, {}), fold_padding), ElementsAre("Map", "Conv"));
  EXPECT_THAT(steps_after(padded_window(0, Op::Max), fold_padding), ElementsAre("Map", "Pool"));
}

TEST(FuseEpilogues, TakesABiasAResidualAndAnActivation) {
  Sketch b;
  const Value x = b.feed({n, 4});
  const Value biased = b.both(Op::Add, b.times_weights(x, 4), b.weights({4}));
  EXPECT_THAT(steps_after(b.with_outputs({b.relu(b.both(Op::Add, biased, x))}), fuse_epilogues), ElementsAre("MatMul"));
}

TEST(FuseEpilogues, LeavesAResultThatIsNeededTwice) {
  Sketch b;
  const Value y = b.times_weights(b.feed({3, 4}), 4);
  EXPECT_THAT(steps_after(b.with_outputs({y, b.relu(y)}), fuse_epilogues), ElementsAre("MatMul", "Map"));
}

TEST(FuseEpilogues, LeavesReadsPerRowAndBroadcastResults) {
  Sketch b;
  const Value x = b.feed({4, 4});
  const Value per_row = b.both(Op::Add, b.times_weights(x, 4), b.weights({4, 1}));
  const Value centred = b.both(Op::Sub, x, b.reduce(x, {Op::Max, 1, 2}));
  EXPECT_THAT(steps_after(b.with_outputs({per_row, centred}), fuse_epilogues),
              ElementsAre("MatMul", "Map", "Reduce", "Map"));
}

TEST(FuseMaps, CrossesDataMovementOnlyWhenAskedTo) {
  Sketch b;
  const Value moved = transpose(b, b.each(Op::Exp, b.relu(b.feed({n, 4}))), {1, 0});
  const Graph graph = b.with_outputs({moved});
  EXPECT_THAT(steps_after(graph, [](const Graph& g) { return fuse_maps(g, MapFusion::SamePosition); }),
              ElementsAre("Map", "Map"));
  EXPECT_THAT(steps_after(graph, fuse_any), ElementsAre("Map"));
}

TEST(FuseMaps, RepeatsNoWork) {
  Sketch b;
  const Value row = b.each(Op::Exp, b.feed({4}));
  EXPECT_THAT(steps_after(b.with_outputs({b.both(Op::Add, b.feed({9, 4}), row)}), fuse_any), ElementsAre("Map", "Map"));
}

TEST(FuseMaps, PutsNoFoldInsideAnother) {
  Sketch b;
  const Value x = b.feed({3, 4});
  const Value sums = b.map({3}, fold(Op::Add, 0, 4, load(x, {coordinate(0), counter(0)})));
  const Value y = b.map({3}, fold(Op::Max, 0, 4, element_of(sums) * load(x, {coordinate(0), counter(0)})));
  EXPECT_THAT(steps_after(b.with_outputs({y}), fuse_any), ElementsAre("Map", "Map"));
}

TEST(FuseMaps, BoundsTheSizeOfAKernel) {
  Sketch b;
  Value x = b.feed({4});
  for (int k = 0; k < 1000; ++k) x = b.each(Op::Sin, x);
  EXPECT_THAT(steps_after(b.with_outputs({x}), fuse_any).size(), testing::AllOf(testing::Gt(1), testing::Lt(20)));
}

Graph scaled_convolution(const Tensor& scale) {
  Sketch b;
  const Value biased = b.both(Op::Add, b.convolved(b.feed({1, 4, 4, 2}), 3), b.weights({3}));
  const Value scaled = b.both(Op::Mul, biased, b.constant(scale));
  return fuse_epilogues(b.with_outputs({b.relu(b.both(Op::Sub, scaled, b.weights({3})))}));
}

TEST(FoldScales, LeavesOneBiasInTheEpilogue) {
  const Graph graph = checked(scaled_convolution(random_tensor({3})), fold_scales);
  EXPECT_THAT(to_string(graph.nodes.back()->formula), testing::MatchesRegex(R"(max\(add\(arg0, %.\[i3\]\), 0\))"));
}

TEST(FoldScales, KeepsAnInfiniteScaleOutOfTheWeights) {
  const Graph graph = checked(scaled_convolution(Tensor::of_reals(DType::Float32, {3}, {1, HUGE_VAL, 2})), fold_scales);
  EXPECT_THAT(to_string(graph.nodes.back()->formula), HasSubstr("mul"));
}

TEST(MergeProducts, MakesOneOfThoseThatMapsRead) {
  Sketch b;
  const Value x = b.feed({n, 4});
  const Value q = transpose(b, b.both(Op::Add, b.times_weights(x, 3), b.weights({3})), {1, 0});
  const Value k = transpose(b, b.times_weights(x, 2), {1, 0});
  const Graph graph = fuse_epilogues(b.with_outputs({q, k, b.times_weights(x, 5)}));
  EXPECT_THAT(steps_after(graph, [](const Graph& g) { return fuse_any(merge_products(g)); }),
              ElementsAre("MatMul", "Map", "Map", "MatMul"));
}

TEST(CompressWeights, ShrinksLargeMatricesAndNothingElse) {
  Sketch b;
  const Graph graph = b.with_outputs({b.both(Op::Add, b.times_weights(b.feed({2, 64}), 32), b.weights({32}))});
  const auto stored_bytes = [&](WeightFormat format, double tolerance_of_max) {
    const Graph compressed = compress_weights(graph, format);
    expect_same_results(graph, compressed, tolerance_of_max);
    Dim bytes = 0;
    for (const auto& value : compressed.values) bytes += value->constant ? value->bytes() : 0;
    return bytes;
  };
  EXPECT_EQ(stored_bytes(WeightFormat::Float32, 0), 64 * 32 * 4 + 32 * 4);
  EXPECT_EQ(stored_bytes(WeightFormat::Float16, 1e-3), 64 * 32 * 2 + 32 * 4);
  EXPECT_EQ(stored_bytes(WeightFormat::Int8, 2e-2), 64 * 32 + 32 * 4 + 32 * 4);
}

TEST(CompressWeights, KeepsSixteenBitsForATableOfFactors) {
  const auto stored_bytes = [](bool is_rotation, double tolerance_of_max) {
    Sketch b;
    const Value row = cast(b, b.each(Op::Abs, b.feed({n})), DType::Int32);
    const Expr entry = load(b.weights({64, 32}), {load(row, {coordinate(0)}), coordinate(1)});
    const Expr factor = is_rotation ? element_of(b.feed({n, 32})) : load(b.feed({n}), {coordinate(0)});
    const Graph graph = b.with_outputs({b.map({n, 32}, factor * entry)});
    const Graph compressed = compress_weights(graph, WeightFormat::Int4);
    expect_same_results(graph, compressed, tolerance_of_max);
    Dim bytes = 0;
    for (const auto& value : compressed.values) bytes += value->constant ? value->bytes() : 0;
    return bytes;
  };
  EXPECT_EQ(stored_bytes(true, 1e-3), 64 * 32 * 2);
  EXPECT_EQ(stored_bytes(false, 0.15), 64 * 32 / 2 + 64 * 4);
}

TEST(CompressWeights, KeepsEightBitsForARecurrentLayersInput) {
  Sketch b;
  const Value gates = b.reshape(b.times_weights(b.feed({5, n, 64}), 32), {5, n, 1, 32});
  const Value initial = b.times_weights(b.feed({1, n, 48}), 32);
  const Recurrent cell{.next = {Recurrent::input(0, DType::Float32) + Recurrent::product(0, DType::Float32)}};
  const Value none = b.constant(Tensor(DType::Float32, {0, 32}));
  const Graph graph = compress_weights(b.with_outputs(b.recurrent(cell, gates, b.weights({32, 1, 32}), initial, none)),
                                       WeightFormat::Int4);
  std::vector<std::pair<Dim, DType>> levels;
  for (const auto& node : graph.nodes) {
    if (node->as<MatMul>() == nullptr) continue;
    levels.emplace_back(node->operands[1]->shape[0], node->operands[1]->producer->inputs[0]->type);
  }
  EXPECT_THAT(levels, ElementsAre(std::pair(Dim(64), DType::Int8), std::pair(Dim(48), DType::Uint8)));
}

TEST(RoundActivations, RoundsAsAKernelCanTakeThatOver) {
  Sketch b;
  const Graph graph = b.with_outputs({b.times_weights(b.feed({n, 70}), 32)});
  for (const auto& [format, block, tolerance_of_max] :
       {std::tuple(WeightFormat::Int8, 70, 2e-2), {WeightFormat::Int4, 32, 0.15}}) {
    const Graph rounded = round_activations(compress_weights(graph, format), true);
    expect_same_results(graph, rounded, tolerance_of_max);
    Rewriter::run(rounded, [&](Rewriter& r, const Node& node) -> Values {
      if (node.as<MatMul>() == nullptr) return {};
      const Value original = before_rounding(r, node.operands[0], block);
      EXPECT_TRUE(original != nullptr && original->producer == nullptr);
      EXPECT_EQ(before_rounding(r, node.operands[0], 16), nullptr);
      return {};
    });
  }
}

TEST(ShareTables, DropsATableOnlyIfAMatrixIsItsTranspose) {
  const auto constants_after = [](bool tied) {
    Sketch b;
    const Value table = b.weights({512, 128});
    const Value row = cast(b, b.each(Op::Abs, b.feed({n})), DType::Int32);
    const Value rows = b.map({n, 128}, load(table, {load(row, {coordinate(0)}), coordinate(1)}));
    const Value matrix = tied ? transpose(b, table, {1, 0}) : b.weights({128, 512});
    const Graph graph = checked(b.with_outputs({b.matmul(rows, matrix)}), share_tables);
    return std::ranges::count_if(graph.values, [](const auto& value) { return value->constant.has_value(); });
  };
  EXPECT_EQ(constants_after(true), 1);
  EXPECT_EQ(constants_after(false), 2);
}

TEST(KeepBytes, PassesBytesFromProductToProduct) {
  Sketch b;
  Value x = b.feed({n, 16});
  for (int layer = 0; layer < 2; ++layer) {
    const Expr level = cast(clamp(unary(Op::Round, element_of(x) * 16) + 128, 0, 255), DType::Uint8);
    const Value real = b.map(x->shape, cast(cast(level, DType::Int32) - 128, DType::Float32) * 0.0625);
    const Value levels = b.constant(random_tensor({16, 16}).as_bits(DType::Int32).converted(DType::Int8));
    x = b.matmul(real, b.map(levels->shape, cast(element_of(levels), DType::Float32) * 0x1p-8));
  }
  const Graph graph = checked(fuse_elementwise(b.with_outputs({x})), keep_bytes);
  std::vector<std::pair<DType, DType>> products;
  for (const auto& node : graph.nodes) {
    if (node->as<MatMul>() != nullptr) products.emplace_back(node->operands[0]->type, node->output()->type);
  }
  EXPECT_THAT(products, ElementsAre(std::pair(DType::Int16, DType::Uint8), std::pair(DType::Int16, DType::Float32)));
}

TEST(CompressWeights, KeepsAMixedPrecisionModelAsItIs) {
  Sketch b;
  const Value x = b.feed({2, 64});
  const Value half = b.constant(b.weights({64, 32})->constant->converted(DType::Float16));
  const Value scaled = b.both(Op::Mul, b.matmul(x, half), b.weights({32}));
  const Graph graph = optimize(b.with_outputs({scaled, b.times_weights(x, 48)}));
  std::vector<std::pair<DType, Dim>> matrices;
  for (const auto& value : graph.values) {
    if (value->constant && value->rank() == 2) matrices.emplace_back(value->type, value->shape[1]);
  }
  EXPECT_THAT(matrices,
              testing::UnorderedElementsAre(std::pair(DType::Uint16, Dim(32)), std::pair(DType::Float32, Dim(48))));
}

TEST(Optimize, MakesOneStepOfEachLayer) {
  Sketch b;
  Value x = b.feed({n, 2, 9, 9});
  for (int layer = 0; layer < 3; ++layer) {
    x = b.both(Op::Add, to_channels_first(b, b.convolved(to_channels_last(b, x), 3)), b.weights({3, 1, 1}));
    x = b.both(Op::Mul, x, b.each(Op::Sigmoid, x));
  }
  const auto optimize_a_copy = [](const Graph& graph) { return optimize(copy_of(graph)); };
  EXPECT_THAT(steps_after(b.with_outputs({x}), optimize_a_copy), ElementsAre("Map", "Conv", "Conv", "Conv", "Map"));
}

}  // namespace
}  // namespace netkiln
