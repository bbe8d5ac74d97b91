// What the importer makes of a model, and what it refuses. The operators' values are tested in tests/cases.

#include <algorithm>

#include "tests/unit/import/support.hpp"

namespace netkiln {
namespace {

using Lowering = WithFiles;

std::string node(std::string_view op, std::string_view inputs, std::string_view attributes = "",
                 std::string_view output = "y") {
  return fmt::format(R"({{"op": "{}", "name": "n", "inputs": [{}], "outputs": ["{}"], "attributes": {{{}}}}})", op,
                     inputs, output, attributes);
}

std::string integers(std::string_view name, std::string_view data) {
  return fmt::format(R"({{"name": "{}", "type": "int64", "data": {}}})", name, data);
}

std::string primitives_of(const Graph& graph) {
  std::string names;
  for (const auto& step : graph.nodes) names += fmt::format("{} ", name_of(step->primitive));
  return names;
}

TEST_F(Lowering, ListsAllUnsupportedOperatorsAtOnce) {
  const Path model =
      graph(node("StringNormalizer", R"("x")", "", "a") + "," + node("StringNormalizer", R"("a")", "", "b") + "," +
                node("com.example.Magic", R"("b")", "", "c") + "," + node("Gelu", R"("c")"),
            "[2]", "", 13);
  EXPECT_THAT(refusal_of(model), AllOf(HasSubstr("StringNormalizer 'n' and 1 more"), HasSubstr("com.example.Magic 'n'"),
                                       HasSubstr("Gelu 'n' (it needs opset 20, and the model has 13)")));
  const auto uses = ModelFile(disk, model).operators();
  ASSERT_EQ(uses.size(), 3U);
  EXPECT_TRUE(std::ranges::none_of(uses, &ModelFile::OperatorUse::supported));
}

TEST_F(Lowering, NamesTheNodeAndTheCause) {
  const std::string three = R"({"name": "c", "type": "float32", "data": [1, 2, 3]})";
  EXPECT_EQ(refusal_of(graph(node("Add", R"("x", "c")"), "[2]", three)), "Add 'n': cannot broadcast [2] with [3]");
  EXPECT_EQ(refusal_of(graph(node("Add", R"("x", "c")"), "[2]", integers("c", "1"))),
            "Add 'n': its inputs have different types, float32 and int64");
  EXPECT_EQ(refusal_of(graph(node("Add", R"("x")"))), "Add 'n': its input 'B' is missing");
  EXPECT_EQ(refusal_of(graph(node("Softmax", R"("x")", R"("axis": 1)"))),
            "Softmax 'n': axis 1 is out of range for a tensor of rank 1");
  EXPECT_EQ(refusal_of(graph(node("Concat", R"("x")"))), "Concat 'n': the attribute 'axis' is missing");
  EXPECT_EQ(refusal_of(graph(node("Reshape", R"("x", "c")"), "[2, 3]", integers("c", "[4, -1]"))),
            "Reshape 'n': cannot reshape [2, 3] to [4, -1]");
  EXPECT_EQ(refusal_of(graph(node("Gather", R"("x", "c")"), "[2]", integers("c", "[0, -3]"))),
            "Gather 'n': the index -3 is out of range for an axis of size 2");
  EXPECT_EQ(refusal_of(graph(node("Cast", R"("x")", R"("to": 16)"))),
            "Cast 'n': the element type bfloat16 is not supported");
  EXPECT_THAT(refusal_of(graph(node("Not", R"("x")"))),
              HasSubstr("its input 'X' is float32, but opset 21 allows only bool"));
  EXPECT_THAT(refusal_of(graph(node("Relu", R"("x", "x")"))), HasSubstr("it has 2 inputs, but takes at most 1"));
  EXPECT_THAT(refusal_of(graph(node("Pad", R"("x", "c")", R"("mode": "reflct")"), "[2]", integers("c", "[1, 1]"))),
              HasSubstr("the attribute 'mode' cannot be 'reflct' (did you mean 'reflect'?)"));
  EXPECT_THAT(refusal_of(graph(node("MaxPool", R"("x")", R"("kernel_shape": [2], "strides": [0])"), "[1, 1, 4]")),
              HasSubstr("'strides' must be positive"));
  EXPECT_THAT(refusal_of(graph(node("MaxPool", R"("x")", R"("kernel_shape": [5])"), "[1, 1, 4]")),
              HasSubstr("the window spans 5 positions"));
}

TEST_F(Lowering, RefusesACycleAndANameDefinedTwice) {
  EXPECT_THAT(refusal_of(graph(node("Add", R"("x", "y")", "", "h") + "," + node("Relu", R"("h")"))),
              HasSubstr("the graph has a cycle"));
  EXPECT_THAT(refusal_of(graph(node("Relu", R"("x")") + "," + node("Neg", R"("x")"))),
              HasSubstr("'y' is defined twice"));
}

TEST_F(Lowering, RefusesWhatIsOverTheLimits) {
  EXPECT_THAT(refusal_of(graph(node("ConstantOfShape", R"("c")"), "[1]", integers("c", "[100000, 100000]"))),
              HasSubstr("over the limit of 2 GiB"));
  EXPECT_THAT(refusal_of(graph(node("Relu", R"("x")"), "[4294967296, 4294967296]")),
              HasSubstr("input 'x': a float32 tensor"));
  EXPECT_THAT(refusal_of(graph(node("Relu", R"("x")"), "[1, 1, 1, 1, 1, 1, 1, 1, 1]")),
              HasSubstr("9 axes are over the limit of 8"));
  EXPECT_THAT(refusal_of(graph(node("Unsqueeze", R"("x", "c")"), "[1, 1, 1, 1, 1, 1, 1, 1]", integers("c", "[0]"))),
              HasSubstr("9 axes"));
  EXPECT_THAT(refusal_of(write("deep.json", repeated("[", 100000))), HasSubstr("nested more than 128 deep"));
  // A shape that only summing 1.6 GB of ones would tell.
  const std::string ones = node("ConstantOfShape", R"("c")", R"("value": {"type": "int64", "data": [1]})", "ones");
  EXPECT_THAT(
      refusal_of(graph(ones + "," + node("ReduceSum", R"("ones")", "", "s") + "," + node("Reshape", R"("x", "s")"),
                       "[1]", integers("c", "[200000000]"))),
      HasSubstr("too much to compute at conversion"));
}

TEST_F(Lowering, LeavesALargeFillForLoadTime) {
  const Graph fill = imported(graph(node("ConstantOfShape", R"("c")"), "[1]", integers("c", "[20000, 20000]")));
  EXPECT_EQ(primitives_of(fill), "Map ");
}

TEST_F(Lowering, TakesLongChainsInAnyOrder) {
  constexpr int kLength = 20000;
  std::string nodes = node("Neg", R"("t0")");
  for (int k = 0; k < kLength; ++k) {
    nodes += "," + node("Neg", k + 1 == kLength ? R"("x")" : fmt::format(R"("t{}")", k + 1), "", fmt::format("t{}", k));
  }
  EXPECT_THAT(run(graph(nodes), {floats({2}, {1, -2})}), ElementsAre(-1, 2));
}

TEST_F(Lowering, KeepsShapeArithmeticSymbolic) {
  const Graph flat =
      imported(graph(node("Shape", R"("x")", R"("end": 1)", "n") + "," +
                         node("Concat", R"("n", "rest")", R"("axis": 0)", "s") + "," + node("Reshape", R"("x", "s")"),
                     R"(["batch", "length", 6])", integers("rest", "[-1, 2]")));
  EXPECT_EQ(primitives_of(flat), "Reshape ");
  EXPECT_EQ(to_string(flat.outputs[0].value->shape), "[batch, 3*length, 2]");
  EXPECT_TRUE(flat.guards.empty());
}

TEST_F(Lowering, KeepsQuantisedWeightsEightBit) {
  const std::string constants =
      R"({"name": "scale", "type": "float32", "data": 0.5}, {"name": "q", "type": "int8", "dims": [2, 2048], "data": [)" +
      repeated("3, ", 4095) + "1]}";
  const Graph product = imported(graph(
      node("DequantizeLinear", R"("q", "scale")", "", "w") + "," + node("MatMul", R"("x", "w")"), "[2]", constants));
  int64_t bytes = 0;
  for (const auto& value : product.values) bytes += value->constant ? value->bytes().value() : 0;
  EXPECT_EQ(bytes, 4096);
  EXPECT_EQ(evaluate(product, {floats({2}, {2, 4})})[0].real(2047), 5);
}

TEST_F(Lowering, TracksFloat16) {
  const Graph half = imported(graph(node("Cast", R"("x")", R"("to": 10)", "h") + "," + node("Relu", R"("h")")));
  EXPECT_EQ(evaluate(half, {floats({2}, {2049, -1})})[0], Tensor::of_reals(DType::Float16, {2}, {2048, 0}));
  const auto has_half_weights = [&](std::string_view type) {
    const std::string weights = fmt::format(R"({{"name": "w", "type": "{}", "data": [1, 2]}})", type);
    return import_model(ModelFile(disk, graph(node("Relu", R"("w")"), "[1]", weights))).has_half_weights;
  };
  EXPECT_TRUE(has_half_weights("float16"));
  EXPECT_FALSE(has_half_weights("float32"));
}

TEST_F(Lowering, FoldsAKnownConditionWithoutTypingTheDeadBranch) {
  const std::string branches = R"("then_branch": {"nodes": [)" + node("Neg", R"("x")", "", "t") +
                               R"(], "outputs": ["t"]},
      "else_branch": {"nodes": [)" +
                               node("Softmax", R"("x")", R"("axis": 9)", "e") + R"(], "outputs": ["e"]})";
  const auto with_condition = [&](std::string_view value) {
    return graph(node("If", R"("c")", branches), "[2]",
                 fmt::format(R"({{"name": "c", "type": "bool", "data": {}}})", value));
  };
  EXPECT_EQ(primitives_of(imported(with_condition("true"))), "Map ");
  EXPECT_THAT(refusal_of(with_condition("false")), HasSubstr("If 'n': Softmax 'n': axis 9"));
}

TEST_F(Lowering, KeepsTheBranchWhoseRankFitsWhatFollows) {
  const std::string maybe_squeeze =
      node("Shape", R"("x")", R"("end": 1)", "n") + "," + node("Equal", R"("n", "one")", "", "c") + "," +
      node("If", R"("c")",
           R"("then_branch": {"nodes": [)" + node("Squeeze", R"("x", "zero")", "", "t") + R"(], "outputs": ["t"]},
                              "else_branch": {"outputs": ["x"]})",
           "h") +
      ",";
  const auto followed_by = [&](const std::string& last) {
    return imported(graph(maybe_squeeze + last, R"(["n", 2])", integers("one", "[1]") + "," + integers("zero", "[0]")));
  };
  const Tensor row = floats({1, 2}, {1, 2});
  const Tensor rows = floats({2, 2}, {1, 2, 3, 4});
  const Graph squeezed = followed_by(node("Neg", R"("h")"));
  EXPECT_EQ(evaluate(squeezed, {row})[0], floats({2}, {-1, -2}));
  EXPECT_THAT(refusal([&] { evaluate(squeezed, {rows}); }), HasSubstr("only then_branch was converted"));
  const Graph whole = followed_by(node("Transpose", R"("h")", R"("perm": [1, 0])"));
  EXPECT_EQ(evaluate(whole, {rows})[0], floats({2, 2}, {1, 3, 2, 4}));
  EXPECT_THAT(refusal([&] { evaluate(whole, {row}); }), HasSubstr("only else_branch was converted"));
}

TEST_F(Lowering, UnrollsOnlyShortLoops) {
  const auto doubling = [&](int trips) {
    const std::string body = R"("body": {"inputs": [{"name": "i"}, {"name": "go"}, {"name": "v"}], "nodes": [)" +
                             node("Add", R"("v", "v")", "", "twice") + R"(], "outputs": ["go", "twice"]})";
    return imported(graph(node("Loop", R"("trips", "", "x")", body), "[1]", integers("trips", std::to_string(trips))));
  };
  EXPECT_EQ(primitives_of(doubling(0)), "");
  EXPECT_EQ(primitives_of(doubling(3)), "Map Map Map ");
  EXPECT_EQ(primitives_of(doubling(40)), "Loop ");
  EXPECT_EQ(evaluate(doubling(40), {floats({1}, {1})})[0].real(0), 0x1p40);
}

TEST_F(Lowering, WritesConstantIndicesWithoutAScatter) {
  for (const auto& [indices, expected] :
       {std::pair{"[[1], [2]]", std::vector<double>{1, 8, 9, 4}}, {"[[3], [0]]", {9, 2, 3, 8}}}) {
    const Graph written =
        imported(graph(node("ScatterND", R"("x", "i", "u")"), "[4]",
                       integers("i", indices) + R"(, {"name": "u", "type": "float32", "data": [8, 9]})"));
    EXPECT_EQ(primitives_of(written), "Map ");
    EXPECT_EQ(values_of(evaluate(written, {floats({4}, {1, 2, 3, 4})})[0]), expected);
  }
}

TEST_F(Lowering, LeavesCostlyConstantIndicesForLoadTime) {
  const Graph gather =
      imported(graph(node("ConstantOfShape", R"("c")", R"("value": {"type": "int64", "data": [1]})", "i") + "," +
                         node("Gather", R"("x", "i")"),
                     "[2]", integers("c", "[40000000]")));
  EXPECT_THAT(primitives_of(gather), HasSubstr("Check"));
}

TEST_F(Lowering, RefusesToResizeToSizesAtTheEndsOfInt64) {
  const auto resized_to = [&](std::string_view sizes) {
    return refusal_of(graph(node("Resize", R"("x", "", "", "c")"), "[3]", integers("c", sizes)));
  };
  EXPECT_THAT(resized_to("[-9223372036854775808]"), HasSubstr("is negative"));
  EXPECT_THAT(resized_to("[2305843009213693952]"), HasSubstr("over the limit of 2 GiB"));
}

}  // namespace
}  // namespace netkiln
