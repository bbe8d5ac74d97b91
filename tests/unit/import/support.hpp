#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "graph/eval/evaluate.hpp"
#include "graph/import/import.hpp"
#include "graph/ir/error.hpp"
#include "tests/support/disk.hpp"

namespace netkiln {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// The message of the Error that `work` throws.
template <class Work>
std::string refusal(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "(accepted)";
}

inline std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  for (int64_t k = 0; k < tensor.size(); ++k) values.push_back(tensor.real(k));
  return values;
}

inline Tensor floats(const Ints& dims, const std::vector<double>& values) {
  return Tensor::of_reals(DType::Float32, dims, values);
}

inline std::string repeated(std::string_view text, size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

/// A test with a folder of its own.
class WithFiles : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "netkiln é-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  Path write(const Path& name, std::string_view bytes) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  /// A JSON graph with the input x, a float32 of `dims`, and the output y.
  Path graph(std::string_view nodes, std::string_view dims = "[2]", std::string_view constants = "",
             int opset = 21) const {
    return write("model.json",
                 fmt::format(R"({{"format": 1, "opset": {}, "inputs": [{{"name": "x", "type": "float32", "dims": {}}}],
      "constants": [{}], "nodes": [{}], "outputs": ["y"]}})",
                             opset, dims, constants, nodes));
  }

  static Graph imported(const Path& model, const Bindings& bindings = {}) {
    return import_model(ModelFile(disk, model), bindings).graph;
  }
  static std::string refusal_of(const Path& model, const Bindings& bindings = {}) {
    return refusal([&] { imported(model, bindings); });
  }
  /// The first output's values.
  static std::vector<double> run(const Path& model, const std::vector<Tensor>& feeds) {
    return values_of(evaluate(imported(model), feeds).at(0));
  }

  Path folder;
};

}  // namespace netkiln
