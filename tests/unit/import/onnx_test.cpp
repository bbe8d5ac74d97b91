#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>

#include "tests/unit/import/support.hpp"

namespace netkiln {
namespace {

using namespace std::string_literals;

class Onnx : public WithFiles {
 protected:
  /// From ONNX's text syntax.
  static onnx::ModelProto parsed(const std::string& text, int opset = 21) {
    onnx::ModelProto model;
    const std::string whole = fmt::format(R"(<opset_import: ["": {}, "local": 1]> {})", opset, text);
    const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
    EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
    return model;
  }
  Path saved(const onnx::ModelProto& model) const { return write("model.onnx", model.SerializeAsString()); }
  Path model(const std::string& text, int opset = 21) const { return saved(parsed(text, opset)); }

  /// A model whose output is the initializer w, given in Protocol Buffers' text format.
  Path weights(const std::string& fields, const std::string& kind = "initializer") const {
    onnx::ModelProto proto;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
        fmt::format("opset_import {{ version: 21 }} graph {{ output {{ name: 'w' }} {} {{ {} }} }}", kind, fields),
        &proto));
    return saved(proto);
  }
  Path external(const std::string& location, const std::string& offset = "0") const {
    return weights(fmt::format(
        "name: 'w' data_type: 2 dims: 2 data_location: EXTERNAL external_data {{ key: 'location' value: '{}' }}"
        "external_data {{ key: 'offset' value: '{}' }}",
        location, offset));
  }
};

TEST_F(Onnx, LeavesOutWeightsThatAreListedAsInputs) {
  const Path path = model("g (float[n, ?] x, float[2, 2] w = {3, 0, 0, 3}) => (float[9, 9] y) { y = MatMul(x, w) }", 7);
  const ModelFile file(disk, path);
  ASSERT_EQ(file.inputs().size(), 1U);
  EXPECT_EQ(to_string(*file.inputs()[0].shape), "[n, x:1]");
  EXPECT_EQ(file.opset(), 7);
  // The declared 9 x 9 is only a hint.
  EXPECT_EQ(evaluate(imported(path), {floats({1, 2}, {1, 2})})[0], floats({1, 2}, {3, 6}));
}

TEST_F(Onnx, JoinsSizesOfOneNameOnlyWhereAnOperatorCombinesThem) {
  const Graph graph =
      imported(model(R"(g (float[n, t] past, float[n, t] x, float[n, t] other) => (float[] all, float[] y) {
    all = Concat<axis = 1>(past, x)
    y = Add(x, other)
  })"));
  const auto shape = [&](size_t k) { return graph.inputs[k].value->shape; };
  EXPECT_EQ(shape(1), shape(2));
  EXPECT_EQ(shape(0)[0], shape(1)[0]);
  EXPECT_EQ(to_string(shape(0)), to_string(shape(1)));
  EXPECT_TRUE(graph.guards.empty());
  const Tensor two = floats({1, 2}, {2, 3});
  EXPECT_EQ(evaluate(graph, {floats({1, 1}, {1}), two, two})[0], floats({1, 3}, {1, 2, 3}));
}

TEST_F(Onnx, JoinsCachesThatMeetOneMask) {
  const Graph graph =
      imported(model(R"(g (float[p] a, float[p] b, float[s] x, float[t] mask) => (float[] y, float[] z) {
    all_a = Concat<axis = 0>(a, x)
    all_b = Concat<axis = 0>(b, x)
    y = Add(all_a, mask)
    z = Add(all_b, mask)
  })"));
  EXPECT_EQ(graph.inputs[0].value->shape, graph.inputs[1].value->shape);
}

TEST_F(Onnx, JoinsSizesOnlyInTheBranchThatCombinesThem) {
  const Graph graph = imported(model(R"(g (float[n] x, float[n] cache, float[n] mask, bool cached) => (float[] y) {
    y = If(cached) <then_branch = t () => (float[] r) { r = Add(cache, mask) q = Add(x, mask) },
                    else_branch = e () => (float[] s) { s = Add(x, mask) }>
  })"));
  EXPECT_EQ(graph.inputs[0].value->shape, graph.inputs[2].value->shape);
  const Tensor two = floats({2}, {2, 3});
  const Tensor none = floats({0}, {});
  const auto flag = [](int64_t value) { return Tensor::of_integers(DType::Bool, {}, {value}); };
  EXPECT_EQ(evaluate(graph, {two, none, two, flag(0)})[0], floats({2}, {4, 6}));
  EXPECT_EQ(evaluate(graph, {two, floats({2}, {1, 1}), two, flag(1)})[0], floats({2}, {3, 4}));
  EXPECT_THROW(evaluate(graph, {two, none, two, flag(1)}), Error);
}

TEST_F(Onnx, JoinsSizesThatABranchCompares) {
  const Graph graph = imported(model(R"(g (float[n] a, float[n] b) => (float[] y) {
    p = Size(a)
    q = Size(b)
    same = Equal(p, q)
    y = If(same) <then_branch = t () => (float[] r) { r = Neg(a) }, else_branch = e () => (float[] s) { s = Neg(b) }>
  })"));
  ASSERT_EQ(graph.nodes.size(), 1U);
  EXPECT_EQ(name_of(graph.nodes[0]->primitive), "Map");
}

TEST_F(Onnx, ReadsEveryWayToStoreValues) {
  const auto stored = [&](const std::string& fields) { return run(weights("name: 'w' dims: 2 " + fields), {}); };
  EXPECT_THAT(stored("data_type: 1 float_data: [1.5, -2]"), ElementsAre(1.5, -2));
  EXPECT_THAT(stored("data_type: 11 double_data: [0.1, 3]"), ElementsAre(0.1, 3));
  EXPECT_THAT(stored("data_type: 10 int32_data: [15360, 49152]"), ElementsAre(1, -2));
  EXPECT_THAT(stored("data_type: 3 int32_data: [-128, 5]"), ElementsAre(-128, 5));
  EXPECT_THAT(stored("data_type: 12 uint64_data: [4294967295, 0]"), ElementsAre(4294967295, 0));
  EXPECT_THAT(stored("data_type: 5 raw_data: '\\001\\002\\377\\377'"), ElementsAre(513, -1));
  const std::string sparse =
      "dims: [2, 2] values { name: 'w' data_type: 1 dims: 1 float_data: 7 } indices { data_type: 7 ";
  EXPECT_THAT(run(weights(sparse + "dims: 1 int64_data: 2 }", "sparse_initializer"), {}), ElementsAre(0, 0, 7, 0));
  EXPECT_THAT(run(weights(sparse + "dims: [1, 2] int64_data: [0, 1] }", "sparse_initializer"), {}),
              ElementsAre(0, 7, 0, 0));
  EXPECT_THAT(refusal_of(weights(sparse + "dims: 1 int64_data: 4 }", "sparse_initializer")), HasSubstr("out of range"));
}

TEST_F(Onnx, RefusesWeightsThatDoNotFillTheirShape) {
  EXPECT_THAT(refusal_of(weights("name: 'w' data_type: 1 dims: 500000000 raw_data: 'abcd'")),
              HasSubstr("the weights 'w': a float32 tensor of shape [500000000] needs 2000000000 bytes, but has 4"));
  EXPECT_THAT(refusal_of(weights("name: 'w' data_type: 7 dims: 3 int64_data: 1")),
              HasSubstr("needs 3 values, but has 1"));
  EXPECT_THAT(refusal_of(weights("name: 'w' data_type: 1 dims: [4294967296, 4294967296]")),
              HasSubstr("over the limit"));
  EXPECT_THAT(refusal_of(weights("name: 'w' data_type: 1 dims: -1")), HasSubstr("negative"));
}

TEST_F(Onnx, RefusesAnUnsupportedTypeOnlyWhereItIsUsed) {
  EXPECT_THAT(refusal_of(weights("name: 'w' data_type: 17 dims: 1 int32_data: 1")),
              HasSubstr("'w' has the element type float8e4m3fn"));
  EXPECT_THAT(refusal_of(model("g (string[1] x) => (string[1] y) { y = Identity(x) }")),
              HasSubstr("input 'x': the element type string"));
  EXPECT_THAT(run(model(R"(g (float x) => (float y) <string[1] labels = {"a"}> { y = Neg(x) })"), {floats({}, {2})}),
              ElementsAre(-2));
}

TEST_F(Onnx, ReadsPackedWeights) {
  const auto as_floats = [&](const std::string& fields) {
    const std::string cast = "op_type: 'Cast' input: 'q' output: 'w' attribute { name: 'to' i: 1 type: INT }";
    const Path path = weights(fmt::format("name: 'q' {} }} node {{ {}", fields, cast));
    write_json(path, folder / "copy.json");
    EXPECT_EQ(run(folder / "copy.json", {}), run(path, {}));
    return run(path, {});
  };
  EXPECT_THAT(as_floats("data_type: 22 dims: 3 raw_data: '\\170\\017'"), ElementsAre(-8, 7, -1));
  EXPECT_THAT(as_floats("data_type: 21 dims: [2, 2] int32_data: [120, 15]"), ElementsAre(8, 7, 15, 0));
  EXPECT_THAT(as_floats("data_type: 16 dims: 2 int32_data: [16256, 49184]"), ElementsAre(1, -2.5));
  EXPECT_THAT(refusal_of(weights("name: 'w' data_type: 22 dims: 5 raw_data: 'ab'")),
              AllOf(HasSubstr("the weights 'w': the bits of int4 [5]"), HasSubstr("needs 3 bytes, but has 2")));
  EXPECT_THAT(refusal_of(weights("name: 'w' data_type: 16 dims: 1 int32_data: 1")),
              HasSubstr("'w' is bfloat16, which an output cannot be"));
}

TEST_F(Onnx, LeavesLargeWeightsInTheFileUntilTheyAreNeeded) {
  onnx::ModelProto proto = parsed("g () => (w) <uint8[100000] w = {0}> {}");
  onnx::TensorProto& stored = *proto.mutable_graph()->mutable_initializer(0);
  stored.clear_int32_data();
  stored.set_raw_data(std::string(100000, '\1'));
  ModelFile file(disk, saved(proto));
  stored.set_raw_data(std::string(100000, '\2'));
  const std::string bytes = proto.SerializeAsString();
  saved(proto);
  EXPECT_EQ(values_of(evaluate(import_model(std::move(file)).graph, {})[0]), std::vector<double>(100000, 2));
  EXPECT_THAT(refusal_of(write("model.onnx", bytes.substr(0, 90000))), HasSubstr("cut short"));
  stored.set_dims(0, 100001);
  EXPECT_THAT(refusal_of(saved(proto)), HasSubstr("needs 100001 bytes, but has 100000"));
}

TEST_F(Onnx, ReadsExternalDataBesideTheModel) {
  write("data/w.bin", "\1\2\3\4");
  EXPECT_THAT(run(external("./data/w.bin", "2"), {}), ElementsAre(3, 4));
  EXPECT_THAT(refusal_of(external("data/w.bin", "3")), HasSubstr("needs 2 bytes from offset 3"));
  EXPECT_THAT(refusal_of(external("data/w.bin", "-1")), HasSubstr("not a number of bytes"));
  EXPECT_THAT(refusal_of(external("absent.bin")), AllOf(HasSubstr("absent.bin"), HasSubstr("beside the model")));
  write("pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(refusal_of(external("pointer.bin")), HasSubstr("Git LFS"));
}

TEST_F(Onnx, RefusesExternalDataOutsideTheFolder) {
  const Path inside = write("w.bin", "\1\2");
  EXPECT_THAT(refusal_of(external(inside.string())), HasSubstr("leaves the model's folder"));
  EXPECT_THAT(refusal_of(external("data/../../" + folder.filename().string() + "/w.bin")),
              HasSubstr("leaves the model's folder"));
}

TEST_F(Onnx, FollowsTheLinksOfAHuggingFaceCache) {
  write("blobs/data", "\7\10");
  std::filesystem::rename(external("model.onnx_data"), folder / "blobs/graph");
  std::filesystem::create_directories(folder / "snapshots/main");
  std::filesystem::create_symlink("../../blobs/graph", folder / "snapshots/main/model.onnx");
  std::filesystem::create_symlink("../../blobs/data", folder / "snapshots/main/model.onnx_data");
  EXPECT_THAT(run(folder / "snapshots/main/model.onnx", {}), ElementsAre(7, 8));
}

TEST_F(Onnx, InlinesLocalFunctions) {
  const Path path = model(R"(
    g (float[2] x) => (float[2] y) { h, same = local.Twice <slope = 0.5> (x)  t = local.Leak(h)  y = Add(t, same) }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Twice <slope> (a) => (b, a) { t = local.Leak <leak: float = @slope> (a)  b = Add(t, t) }
    <domain: "local", opset_import: ["": 21]>
    Leak <leak: float = 0.25> (a, floor) => (b) { t = LeakyRelu <alpha: float = @leak> (a)  b = Clip(t, floor) })");
  EXPECT_THAT(run(path, {floats({2}, {-8, 1})}), ElementsAre(-10, 3));
  write_json(path, folder / "inlined.json");
  EXPECT_THAT(run(folder / "inlined.json", {floats({2}, {-8, 1})}), ElementsAre(-10, 3));
}

TEST_F(Onnx, RefusesFunctionsThatRecurseOrMultiply) {
  const std::string call = "g (float x) => (float y) { y = local.F0(x) }";
  EXPECT_THAT(refusal_of(model(call + R"(<domain: "local"> F0 (a) => (b) { b = local.F0(a) })")),
              HasSubstr("recursive"));
  std::string doubling = call;
  for (int k = 0; k < 22; ++k) {
    doubling +=
        fmt::format(R"(<domain: "local"> F{0} (a) => (b) {{ t = local.F{1}(a)  b = local.F{1}(t) }})", k, k + 1);
  }
  EXPECT_THAT(refusal_of(model(doubling)), HasSubstr("more than 200000 nodes once its functions are inlined"));
}

TEST_F(Onnx, RefusesAFileOverTheLimitsBeforeParsingIt) {
  // A graph, field 7, of 2^21 bytes: empty nodes, field 1.
  EXPECT_THAT(refusal_of(write("model.onnx", "\x3a\x80\x80\x80\x01" + repeated("\x0a\x00"s, 1 << 20))),
              HasSubstr("more than 200000 nodes"));
  onnx::ModelProto nested;
  onnx::GraphProto* graph = nested.mutable_graph();
  for (int depth = 0; depth < 60; ++depth) graph = graph->add_node()->add_attribute()->mutable_g();
  EXPECT_THAT(refusal_of(saved(nested)), HasSubstr("nested more than 24 deep"));
  std::filesystem::resize_file(write("model.onnx", ""), uintmax_t{1} << 31);
  EXPECT_THAT(refusal_of(folder / "model.onnx"), HasSubstr("over the limit of 2048 MiB"));
}

TEST_F(Onnx, RefusesMoreWeightsThanWasmCanAddress) {
  const std::string gigabyte = "data_type: 2 dims: 1073741824 data_location: EXTERNAL";
  EXPECT_THAT(refusal_of(weights(gigabyte + repeated("} initializer { " + gigabyte, 4))), HasSubstr("more than 4 GiB"));
}

TEST_F(Onnx, ChecksAttributesAndDeclarations) {
  EXPECT_THAT(refusal_of(model("g (float[2] x) => (float[2] y) { y = Softmax <axis = 0.5> (x) }")),
              HasSubstr("Softmax (output 'y'): the attribute 'axis' must be an integer, but is a number"));
  EXPECT_THAT(refusal_of(model("g (float[2] x) => (int64[2] y) { y = Relu(x) }")),
              HasSubstr("declares it as int64, but it is float32"));
  EXPECT_THAT(refusal_of(model("g (float[] x) => (float[] y) { y = Relu(x) }")),
              HasSubstr("give it one with --shape x="));
  EXPECT_THAT(import_model(ModelFile(disk, model("g (float x) => (float y) { y = Relu(x) }", 30))).warnings,
              testing::ElementsAre(HasSubstr("opset 30 is newer")));
}

TEST_F(Onnx, ReadsATensorFile) {
  onnx::TensorProto proto;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString("name: 'in' data_type: 1 dims: 1 float_data: 4", &proto));
  const NamedTensor read = read_tensor_file(disk, write("input_0.pb", proto.SerializeAsString()));
  EXPECT_EQ(read.name, "in");
  EXPECT_EQ(read.tensor, floats({1}, {4}));
}

TEST_F(Onnx, SaysWhatToDoWithOtherFiles) {
  const auto message = [&](const std::string& bytes) { return refusal_of(write("model.onnx", bytes)); };
  EXPECT_THAT(message("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(message("\n\n<!doctype html>\n<html>"), HasSubstr("HTML page"));
  EXPECT_THAT(message("PK\3\4archive/data.pkl"), HasSubstr("torch.onnx.export"));
  EXPECT_THAT(message("\x80\x02\x8a\x0a\x6c\xfc"), HasSubstr("PyTorch checkpoint"));
  EXPECT_THAT(message("\x7b\x01\0\0\0\0\0\0{\"__metadata__\""s), HasSubstr("safetensors"));
  EXPECT_THAT(message("\x1c\0\0\0TFL3"s), HasSubstr("not a TFLite model, or it is damaged"));
  EXPECT_THAT(message(R"({"format": 1})"), HasSubstr("end its name with .json"));
  EXPECT_THAT(message(""), HasSubstr("the file is empty"));
  const std::string whole = parsed("g (float x) => (float y) { y = Relu(x) }").SerializeAsString();
  EXPECT_THAT(message(whole.substr(0, whole.size() / 2)), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of(folder / "absent.onnx"), HasSubstr("No such file"));
  EXPECT_THAT(refusal_of(folder), HasSubstr("it is a folder"));
}

TEST_F(Onnx, TakesTheLaterOfWeightsThatAreListedTwice) {
  const std::string one = "name: 'w' data_type: 1 float_data: ";
  EXPECT_THAT(run(weights(one + "1 } initializer { " + one + "2"), {}), ElementsAre(2));
}

TEST_F(Onnx, WritesJsonThatItCanReadDespiteNotesAndNumbersAsNames) {
  onnx::ModelProto proto =
      parsed("g (float[n] x) => (y) { c = Constant <value_float = 2.0, __note = 1> ()  y = Mul(x, c) }");
  auto& input = *proto.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type();
  input.mutable_shape()->mutable_dim(0)->set_dim_param("1");
  write_json(saved(proto), folder / "copy.json");
  EXPECT_THAT(run(folder / "copy.json", {floats({2}, {1, 2})}), ElementsAre(2, 4));
}

}  // namespace
}  // namespace netkiln
