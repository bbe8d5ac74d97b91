// reference-outputs CASE_FOLDER...
//
// Runs each model.json, as imported, on the inputs of its data sets, and prints a line for it: the outputs as JSON,
// or `!` and what went wrong. That includes different results after one pass or all, or from decomposed primitives.

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

#include "graph/build/decompose.hpp"
#include "graph/build/rewriter.hpp"
#include "graph/eval/compare.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/import/import.hpp"
#include "graph/ir/error.hpp"
#include "graph/passes/passes.hpp"
#include "tests/support/disk.hpp"

namespace netkiln {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<Tensor>;

std::string as_json(const Tensor& tensor) {
  std::string hex;
  for (const uint8_t byte : tensor.data<uint8_t>())
    hex.append({"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]});
  return fmt::format(R"({{"type":"{}","dims":[{}],"hex":"{}"}})", tensor.type(), fmt::join(tensor.dims(), ","), hex);
}

void require_same(const Graph& graph, const Tensors& feeds, const Tensors& expected, std::string_view how) {
  try {
    const Tensors results = evaluate(graph, feeds);
    for (size_t k = 0; k < results.size(); ++k) {
      if (const auto mismatch = compare(results[k], expected[k]).mismatch)
        refuse("'{}' {}", graph.outputs[k].name, *mismatch);
    }
  } catch (const std::exception& error) {
    refuse("{}: {}", how, error.what());
  }
}

void require_each_pass_keeps(const Graph& graph, const Tensors& feeds, const Tensors& expected) {
  const auto check = [&](std::string_view pass, const Graph& after) {
    verify(after);
    require_same(after, feeds, expected, pass);
  };
  check("recognize_normalization", recognize_normalization(graph));
  check("sink_transposes", sink_transposes(graph));
  check("fold_padding", fold_padding(graph));
  check("fuse_maps", fuse_maps(graph, MapFusion::Any));
  check("widen_weights", widen_weights(graph));
  check("share_tables", share_tables(graph));
  // The others find little to do without epilogues.
  const Graph fused = fuse_epilogues(graph);
  check("fuse_epilogues", fused);
  check("fold_scales", fold_scales(fused));
  check("merge_products", merge_products(fused));
  check("keep_bytes", keep_bytes(fuse_elementwise(fuse_epilogues(fused))));
}

std::string outputs_of(const fs::path& folder) {
  const Graph imported = import_model(ModelFile(disk, folder / "model.json")).graph;
  verify(imported);
  const Graph optimized = optimize(copy_of(imported));
  const Graph decomposed = Rewriter::run(optimized, [](Rewriter& b, const Node& node) {
    const Value parts = node.as<Conv>() != nullptr ? conv_as_product(b, node) : decompose(b, node);
    return parts != nullptr ? Values{parts} : Values{};
  });
  verify(decomposed);

  std::vector<std::string> runs;
  for (fs::path set; fs::exists(set = folder / fmt::format("test_data_set_{}", runs.size()));) {
    Tensors feeds;
    while (feeds.size() < imported.inputs.size()) {
      feeds.push_back(read_tensor_file(disk, set / fmt::format("input_{}.pb", feeds.size())).tensor);
    }
    const Tensors expected = evaluate(imported, feeds);
    if (runs.empty()) require_each_pass_keeps(imported, feeds, expected);
    require_same(optimized, feeds, expected, "after the passes");
    require_same(decomposed, feeds, expected, "decomposed");
    std::vector<std::string> outputs;
    std::ranges::transform(expected, std::back_inserter(outputs), as_json);
    runs.push_back(fmt::format("[{}]", fmt::join(outputs, ",")));
  }
  return fmt::format("[{}]", fmt::join(runs, ","));
}

}  // namespace
}  // namespace netkiln

int main(int count, char** arguments) {
  for (int k = 1; k < count; ++k) {
    std::string line;
    try {
      line = netkiln::outputs_of(arguments[k]);
    } catch (const std::exception& error) {
      line = std::string("!") + error.what();
      std::ranges::replace(line, '\n', ' ');
    }
    std::puts(line.c_str());
    std::fflush(stdout);  // If a later case crashes, the number of lines tells which.
  }
}
