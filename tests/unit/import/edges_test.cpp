// Right values where a plain reading of an operator goes wrong, checked more finely than tests/cases can.

#include <cmath>

#include "tests/unit/import/support.hpp"

namespace netkiln {
namespace {

using Edges = WithFiles;

TEST_F(Edges, SmallResultsKeepTheirDigits) {
  const auto expect_close = [&](std::string_view op, double x, double wanted) {
    const Path model = graph(fmt::format(R"({{"op": "{}", "inputs": ["x"], "outputs": ["y"]}})", op), "[]");
    EXPECT_NEAR(run(model, {floats({}, {x})}).at(0) / wanted, 1, 1e-5) << op << " of " << x;
  };
  for (const double x : {-40.0, -17.0, -3.625, -3.5, 2.0}) expect_close("Softplus", x, std::log1p(std::exp(x)));
  for (const double x : {-0x1p-30, -0.029296875, -0.03125, -5.0}) {
    expect_close("Elu", x, std::expm1(x));
    expect_close("Celu", x, std::expm1(x));
  }
}

TEST_F(Edges, AMeanOfIntegersDoesNotOverflow) {
  const Path model = graph(R"({"op": "ReduceMean", "inputs": ["c"], "outputs": ["y"]})", "[]",
                           R"({"name": "c", "type": "int32", "data": [2000000000, 2000000002]})");
  EXPECT_THAT(run(model, {floats({}, {0})}), ElementsAre(2000000001));
}

TEST_F(Edges, ABackwardSliceToTheLargestEndReverses) {
  const Path model = graph(
      R"({"op": "Slice", "inputs": ["x", "back", "end", "", "back"], "outputs": ["y"]})", R"(["n"])",
      R"({"name": "back", "type": "int64", "data": [-1]}, {"name": "end", "type": "int64", "data": ["9223372036854775807"]})");
  EXPECT_THAT(run(model, {floats({3}, {1, 2, 3})}), ElementsAre(3, 2, 1));
}

TEST_F(Edges, ABodyEndsALoopThatWasGivenNoCondition) {
  const Path model =
      graph(R"({"op": "Loop", "inputs": ["trips", "", "x"], "outputs": ["y"], "attributes": {"body": {
      "inputs": [{"name": "i"}, {"name": "go"}, {"name": "v"}], "outputs": ["small", "twice"],
      "nodes": [{"op": "Add", "inputs": ["v", "v"], "outputs": ["twice"]},
                {"op": "Less", "inputs": ["twice", "ten"], "outputs": ["small"]}]}}})",
            "[]", R"({"name": "trips", "type": "int64", "data": 9}, {"name": "ten", "type": "float32", "data": 10})");
  EXPECT_THAT(run(model, {floats({}, {1})}), ElementsAre(16));
}

TEST_F(Edges, AnOptionalHoldsItsValueForImageScaler) {
  const Path model = graph(R"({"op": "Optional", "inputs": ["x"], "outputs": ["maybe"]},
      {"op": "OptionalHasElement", "inputs": ["maybe"], "outputs": ["has"]},
      {"op": "OptionalGetElement", "inputs": ["maybe"], "outputs": ["image"]},
      {"op": "ImageScaler", "inputs": ["image"], "outputs": ["scaled"], "attributes": {"scale": 2, "bias": [1, -1]}},
      {"op": "Where", "inputs": ["has", "scaled", "x"], "outputs": ["y"]})",
                           "[1, 2, 1, 1]");
  EXPECT_THAT(run(model, {floats({1, 2, 1, 1}, {3, 4})}), ElementsAre(7, 7));
}

}  // namespace
}  // namespace netkiln
