#include "graph/import/item.hpp"

#include "graph/ir/error.hpp"

namespace netkiln::importer {

Value Item::tensor() const {
  require(value != nullptr, "expected a tensor, not {}", sequence ? "a sequence" : "a skipped input");
  return value;
}

Item item_of(Builder& b, const Texts& texts) {
  auto distinct = std::make_shared<Names>();
  std::unordered_map<std::string_view, int64_t> known;
  Ints positions;
  for (const std::string& text : texts.values) {
    const auto [entry, is_new] = known.emplace(text, distinct->size());
    if (is_new) distinct->push_back(text);
    positions.push_back(entry->second);
  }
  return {.value = b.constant(Tensor::of_integers(DType::Int32, texts.dims, positions)), .texts = distinct};
}

bool takes_texts(const std::string& op, size_t k) {
  static const std::set<std::string> of_the_first{"Cast",
                                                  "Expand",
                                                  "Flatten",
                                                  "Gather",
                                                  "GatherElements",
                                                  "GatherND",
                                                  "Identity",
                                                  "Reshape",
                                                  "Shape",
                                                  "Size",
                                                  "Slice",
                                                  "Split",
                                                  "Squeeze",
                                                  "Tile",
                                                  "Transpose",
                                                  "Unsqueeze",
                                                  "ai.onnx.ml.ArrayFeatureExtractor",
                                                  "ai.onnx.ml.CategoryMapper",
                                                  "ai.onnx.ml.LabelEncoder"};
  return k == 0 && of_the_first.contains(op);
}

}  // namespace netkiln::importer
