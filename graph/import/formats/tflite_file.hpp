#pragma once

#include <climits>
#undef ARG_MAX  // POSIX has a limit of this name, and TFLite an operator.
#include <tflite/schema_generated.h>

#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "graph/import/formats/files.hpp"
#include "graph/import/schema.hpp"
#include "graph/ir/error.hpp"

// The tables of a TFLite file in plain types. FlatBuffers' verifier vouches for their layout, but not for the numbers
// by which they refer to each other.

namespace netkiln::importer {

/// A list that the file leaves out is empty.
template <class T>
Ints list_of(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? Ints{} : Ints(list->begin(), list->end());
}

template <class T>
const T& entry_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t position, std::string_view what) {
  if (list == nullptr || position < 0 || position >= list->size())
    refuse("the file is damaged: it has no {} {}", what, position);
  return *list->Get(position);
}

/// Nothing for strings, complex numbers and handles. The types that only weights have give their wide one.
std::optional<DType> plain_type(tflite::TensorType type);

Ints zero_points_of(const tflite::QuantizationParameters& parameters);

struct Quantisation {
  Tensor scale, zero_point;
  int64_t axis = 0, block = 0;

  bool operator==(const Quantisation&) const = default;
};

class TfliteFile {
 public:
  /// Refuses what isn't a whole TFLite file.
  TfliteFile(std::istream& stream, ModelFolder folder);

  const tflite::Model& model() const { return *tflite::GetModel(bytes_.data()); }
  const tflite::SubGraph& subgraph(int64_t number) const { return entry_of(model().subgraphs(), number, "subgraph"); }

  /// Nothing if the file has no values for the tensor. Sparse ones are made dense.
  std::optional<SourceConstant::Content> weights(const tflite::Tensor& tensor);
  std::optional<Quantisation> quantisation(const tflite::SubGraph& graph, const tflite::Tensor& tensor);

  /// Like `tflite.ADD` or `custom.Name`.
  std::string operator_name(const tflite::Operator& op) const;
  tflite::BuiltinOperator code_of(const tflite::Operator& op) const;

  /// Tables may be shared, so a small file can stand for a huge graph. This refuses one whose lists are too long in
  /// all.
  void count_fields(int64_t count);

 private:
  struct Span {
    int64_t offset = 0, size = 0;
  };

  Span span_of(const tflite::Tensor& tensor) const;
  Tensor tensor_at(Span span, DType type, const Ints& dims);
  Tensor densified(Span span, DType type, const Ints& dims, const tflite::SparsityParameters& sparsity);

  ModelFolder folder_;
  int64_t file_size_;
  std::vector<uint8_t> bytes_;
  int64_t fields_ = 0, weight_bytes_ = 0, sparse_elements_ = 0;
};

/// Those of an operator's options that `schema` knows, by their names in TFLite's own. Enumerations become strings.
Attributes options_of(const tflite::Operator& op, const Schema& schema);

}  // namespace netkiln::importer
