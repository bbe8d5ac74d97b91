#include <cmath>

#include "tests/unit/import/support.hpp"

namespace netkiln {
namespace {

using Json = WithFiles;

constexpr std::string_view kRelu = R"({"op": "Relu", "inputs": ["x"], "outputs": ["y"]})";

TEST_F(Json, RunsNodesInAnyOrder) {
  const Path model = graph(R"({"op": "LeakyRelu", "inputs": ["h"], "outputs": ["y"], "attributes": {"alpha": 2}},
                              {"op": "Linear", "inputs": ["x", "w", ""], "outputs": ["h"]})",
                           R"(["batch", 2])", R"({"name": "w", "type": "float32", "dims": [2, 1], "data": [0.5, -1]})");
  EXPECT_THAT(run(model, {floats({2, 2}, {2, 4, 6, 1})}), ElementsAre(-6, 2));
}

TEST_F(Json, ReadsFilesAsPeopleSaveThem) {
  const Path model = write(
      "Model.JSON",
      "\xef\xbb\xbf{ // A comment.\r\n"
      R"("outputs": ["y"], /* another */ "opset": 21.0, "format": 1.0, "constants": null,)"
      "\r\n"
      R"("nodes": [{"attributes": {"keepdims": false, "axis": 1.0}, "outputs": ["y"], "inputs": ["x"], "op": "ArgMax"}],)"
      R"("inputs": [{"dims": [1, 3e0], "type": "float32", "name": "x"}]})"
      "\r\n");
  EXPECT_THAT(run(model, {floats({1, 3}, {1, 7, 2})}), ElementsAre(1));
}

TEST_F(Json, NamesOpenDimensions) {
  EXPECT_EQ(to_string(*ModelFile(disk, graph(kRelu, R"(["n", null, "?", 3])")).inputs()[0].shape), "[n, x:1, x:2, 3]");
}

TEST_F(Json, ReadsNumbersThatJsonLacksFromStrings) {
  const auto constant = [&](std::string_view text) {
    const Path model = graph(R"({"op": "Identity", "inputs": ["c"], "outputs": ["y"]})", "[]", text);
    return evaluate(imported(model), {floats({}, {0})})[0];
  };
  EXPECT_THAT(values_of(constant(R"({"name": "c", "type": "float16", "data": ["NaN", "-Infinity", 0.1]})")),
              ElementsAre(testing::IsNan(), -HUGE_VAL, 0.0999755859375));
  EXPECT_EQ(constant(R"({"name": "c", "type": "int64", "dims": [], "data": ["9007199254740993"]})").integer(0),
            9007199254740993);
  EXPECT_EQ(constant(R"({"name": "c", "type": "uint64", "data": "18446744073709551615"})").get(0).integer, -1);
  EXPECT_THAT(constant(R"({"name": "c", "type": "bool", "data": [[true, 0, 1], [0, 0, 0]]})").dims(),
              ElementsAre(2, 3));
}

TEST_F(Json, NamesAMisspeltWordWithItsPlaceAndTheNearestValidOne) {
  EXPECT_THAT(refusal_of(graph(R"({"op": "Relu", "inptus": ["x"], "outputs": ["y"]})")),
              HasSubstr("model.json: nodes[0]: unknown key 'inptus' (did you mean 'inputs'?)"));
  EXPECT_THAT(
      refusal_of(
          graph(R"({"op": "Elu", "name": "act", "inputs": ["x"], "outputs": ["y"], "attributes": {"alpah": 1}})")),
      HasSubstr("nodes[0].attributes: Elu 'act': it has no attribute 'alpah' in opset 21 (did you mean 'alpha'?)"));
  EXPECT_THAT(refusal_of(graph(R"({"op": "leakyReLU", "name": "act", "inputs": ["x"], "outputs": ["y"]})")),
              HasSubstr("leakyReLU 'act' (did you mean 'LeakyRelu'?)"));
  EXPECT_THAT(refusal_of(graph(kRelu, "[2]", R"({"name": "c", "type": "flaot32", "data": [1]})")),
              HasSubstr("constants[0].type: unknown type 'flaot32' (did you mean 'float32'?)"));
  EXPECT_THAT(refusal_of(graph(R"({"op": "Relu", "inputs": ["x"], "outputs": ["hidden"]},
                                  {"op": "Neg", "name": "n", "inputs": ["hiden"], "outputs": ["y"]})")),
              HasSubstr("Neg 'n': 'hiden' is not an input, a constant or a node's output (did you mean 'hidden'?)"));
  EXPECT_THAT(
      refusal_of(graph(R"({"op": "ReduceSum", "inputs": ["x"], "outputs": ["y"], "attributes": {"axes": [0]}})")),
      HasSubstr("in opset 21, 'axes' is an input, not an attribute"));
}

TEST_F(Json, RefusesValuesThatDoNotFit) {
  const auto with_constant = [&](std::string_view fields) {
    return refusal_of(graph(kRelu, "[2]", fmt::format(R"({{"name": "c", {}}})", fields)));
  };
  EXPECT_THAT(with_constant(R"("type": "int8", "data": [1, 128])"),
              HasSubstr("constants[0].data[1]: expected an integer that fits int8, not 128"));
  EXPECT_THAT(with_constant(R"("type": "int32", "data": [1.5])"), HasSubstr("not 1.5"));
  EXPECT_THAT(with_constant(R"("type": "float32", "data": [1e39])"), HasSubstr("a number that fits float32"));
  EXPECT_THAT(with_constant(R"("type": "float32", "data": [null])"), HasSubstr("not null"));
  EXPECT_THAT(with_constant(R"("type": "float32", "dims": [2, 2], "data": [1, 2, 3])"),
              HasSubstr("need 4 values, not 3"));
  EXPECT_THAT(with_constant(R"("type": "float32", "data": [[1, 2], [3]])"),
              HasSubstr("data[1]: expected an array of 2"));
  EXPECT_THAT(with_constant(R"("type": "float32", "dims": [1, 2], "data": [[1], [2]])"),
              HasSubstr("the values have shape [2, 1]"));
  EXPECT_THAT(with_constant(R"("file": "../w.npy")"), HasSubstr("leaves the model's folder"));
  EXPECT_THAT(refusal_of(graph(kRelu, "[-1]")), HasSubstr("inputs[0].dims[0]: a size cannot be negative; write null"));
  EXPECT_THAT(refusal_of(graph(kRelu, R"(["3"])")), HasSubstr("write the size 3 without quotes"));
}

TEST_F(Json, RefusesDocumentsThatAreNotGraphs) {
  const auto with_text = [&](std::string_view text) { return refusal_of(write("model.json", text)); };
  EXPECT_THAT(with_text("{\n\"nodes\": [1,]}"), AllOf(HasSubstr("not valid JSON"), HasSubstr("line 2")));
  EXPECT_THAT(with_text(R"({"nodes": NaN})"), HasSubstr("in quotes"));
  EXPECT_THAT(with_text(R"({"opset": 1, "opset": 2})"), HasSubstr("'opset' appears twice"));
  EXPECT_THAT(with_text(R"({"model_type": "bert"})"), HasSubstr("not a netkiln JSON graph"));
  EXPECT_THAT(with_text(R"({"format": 2, "opset": 21, "layers": []})"), HasSubstr("reads format 1 only"));
  EXPECT_THAT(with_text(R"({"format": 1, "opset": 0})"), HasSubstr("expected 1 to 29"));
  EXPECT_THAT(with_text(R"({"format": 1, "outputs": []})"), HasSubstr("the key 'opset' is missing"));
}

TEST_F(Json, WritesAGraphThatGivesTheSameResults) {
  const Path model =
      graph(R"({"op": "Mul", "name": "a \"b\"\n</script>", "inputs": ["x", "../w"], "outputs": ["h"]},
      {"op": "If", "inputs": ["yes"], "outputs": ["y"], "attributes": {
        "then_branch": {"nodes": [{"op": "LeakyRelu", "inputs": ["h"], "outputs": ["t"], "attributes": {"alpha": 0.1}}], "outputs": ["t"]},
        "else_branch": {"constants": [{"name": "e", "type": "float32", "data": ["NaN", -0.0]}], "outputs": ["e"]}}})",
            "[null, 1]",
            R"({"name": "yes", "type": "bool", "data": true}, {"name": "../w", "type": "float32", "data": [)" +
                repeated("0.3, ", 99) + "-7]}");
  const Path copy = folder / "out" / "copy.json";
  write_json(model, copy);
  const Tensor x = floats({2, 1}, {1, -2});
  EXPECT_EQ(run(copy, {x}), run(model, {x}));
  EXPECT_EQ(run(copy, {x}).at(199), 14);
  EXPECT_THAT(read_tensor_file(disk, folder / "out" / "copy.0.npy").tensor.dims(), ElementsAre(100));
  EXPECT_EQ(to_string(*ModelFile(disk, copy).inputs()[0].shape), "[x:0, 1]");
}

TEST_F(Json, WritingReplacesNoOtherArrayFile) {
  const Path model = graph(R"({"op": "Mul", "inputs": ["x", "w"], "outputs": ["y"]})", "[1]",
                           R"({"name": "w", "type": "float32", "data": [)" + repeated("2, ", 99) + "2]}");
  const Path theirs = write("copy.0.npy", "precious");
  for (int round = 0; round < 2; ++round) write_json(model, folder / "copy.json");
  EXPECT_EQ(std::filesystem::file_size(theirs), 8U);
  EXPECT_FALSE(std::filesystem::exists(folder / "copy.2.npy"));
  EXPECT_EQ(run(folder / "copy.json", {floats({1}, {4})}).at(99), 8);
}

TEST_F(Json, NamesThePlaceOfAKeyThatIsGivenTwice) {
  EXPECT_THAT(refusal_of(graph(std::string(kRelu) + R"(, {"inputs": ["y", "y"], "attributes": {"a": [1], "a": 2}})")),
              HasSubstr("nodes[1].attributes.a: the key 'a' appears twice"));
}

TEST_F(Json, SaysWhatToDoWithOtherFiles) {
  const auto message = [&](std::string_view bytes) { return refusal_of(write("model.json", bytes)); };
  EXPECT_THAT(message("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(message("\xef\xbb\xbf<!DOCTYPE html>"), HasSubstr("HTML page"));
  EXPECT_THAT(message("\xff\xfe{"), HasSubstr("Save a JSON graph as UTF-8"));
}

}  // namespace
}  // namespace netkiln
