#include <sstream>

#include "graph/import/formats/npy.hpp"
#include "tests/unit/import/support.hpp"

namespace netkiln {
namespace {

class Bind : public WithFiles {
 protected:
  Path model() const {
    return write("model.json", R"({"format": 1, "opset": 21,
      "inputs": [{"name": "image", "type": "float32", "dims": ["batch", null]}, {"name": "gain", "type": "float32", "dims": ["batch", 1]},
                 {"name": "axes", "type": "int64", "dims": [1]}],
      "nodes": [{"op": "Mul", "inputs": ["image", "gain"], "outputs": ["h"]},
                {"op": "ReduceSum", "name": "sum", "inputs": ["h", "axes"], "outputs": ["y"]}],
      "outputs": ["y"]})");
  }
  std::string shapes(Bindings bindings) const {
    bindings.constants.emplace("axes", "1");
    std::string text;
    const Graph graph = imported(model(), bindings);
    for (const Port& input : graph.inputs) text += to_string(input.value->shape);
    return text;
  }
  std::string message(const Bindings& bindings) const {
    return refusal([&] { shapes(bindings); });
  }
};

TEST_F(Bind, FixesADimensionInEveryInputThatNamesIt) {
  EXPECT_EQ(shapes({}), "[batch, image:1][batch, 1]");
  EXPECT_EQ(shapes({.dims = {{"batch", 4}}}), "[4, image:1][4, 1]");
  EXPECT_EQ(shapes({.dims = {{"image:1", 7}}}), "[batch, 7][batch, 1]");
  EXPECT_EQ(shapes({.shapes = {{"gain", {3, 1}}}}), "[3, image:1][3, 1]");
  EXPECT_EQ(shapes({.constants = {{"gain", "[[1], [2]]"}}}), "[2, image:1]");
}

TEST_F(Bind, LetsAShapeOverrideANameThatAxesShare) {
  const Path square = graph(R"({"op": "Relu", "inputs": ["x"], "outputs": ["y"]})", R"(["side", "side"])");
  EXPECT_EQ(to_string(imported(square, {.shapes = {{"x", {2, 3}}}}).inputs[0].value->shape), "[2, 3]");
  const Path open = graph(R"({"op": "Relu", "inputs": ["x"], "outputs": ["y"]})", R"(["dynamic", "dynamic"])");
  EXPECT_THAT(run(open, {floats({1, 2}, {-1, 2})}), ElementsAre(0, 2));
}

TEST_F(Bind, TurnsAnInputIntoAConstant) {
  EXPECT_THAT(refusal_of(model()), AllOf(HasSubstr("ReduceSum 'sum'"), HasSubstr("'axes'"), HasSubstr("--constant")));
  std::ostringstream bytes;
  importer::write_npy(bytes, Tensor::of_reals(DType::Float64, {1, 1}, {0.5}));
  const ImportedModel bound = import_model(
      ModelFile(disk, model()), {.constants = {{"axes", "[-1]"}, {"gain", write("gain.npy", bytes.str()).string()}}});
  EXPECT_THAT(values_of(evaluate(bound.graph, {floats({1, 2}, {2, 4})})[0]), ElementsAre(3));
  ASSERT_EQ(bound.bound_inputs.size(), 2U);
  EXPECT_EQ(bound.bound_inputs[0].tensor, floats({1, 1}, {0.5}));
}

TEST_F(Bind, RefusesWhatDoesNotFitTheModel) {
  EXPECT_THAT(message({.shapes = {{"imgae", {1, 1}}}}),
              HasSubstr("--shape: the model has no input 'imgae' (did you mean 'image'?)"));
  EXPECT_THAT(message({.dims = {{"N", 1}}}), HasSubstr("no dimension 'N' (choose from 'batch', 'image:1')"));
  EXPECT_THAT(message({.shapes = {{"gain", {3, 2}}}}),
              HasSubstr("--shape gain: [3, 2] doesn't fit the input's shape, [batch, 1]"));
  EXPECT_THAT(message({.shapes = {{"gain", {3}}}}), HasSubstr("doesn't fit"));

  EXPECT_THAT(message({.constants = {{"axes", "0.5"}}}), AllOf(HasSubstr("--constant axes"), HasSubstr("not 0.5")));
  EXPECT_THAT(message({.constants = {{"axes", "[0, 1]"}}}), HasSubstr("[2] doesn't fit"));
  EXPECT_THAT(message({.constants = {{"axes", "last"}}}),
              HasSubstr("expected a JSON number or array, or a .pb or .npy file"));
}

}  // namespace
}  // namespace netkiln
