#pragma once

#include "graph/build/builder.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

/// A sequence whose length may be known only at run time. Its elements have one rank.
struct Stack {
  Value elements;       ///< [length, sizes...], each padded to the largest.
  Value sizes;          ///< int32 [length, rank], each element's own.
  uint32_t ragged = 0;  ///< One bit for each of the elements' axes along which they may differ.
};

/// A list of values where the length is known at conversion. See ops/stacks.hpp.
using Sequence = std::variant<Values, Stack>;

/// What a name in the model stands for: a tensor, a sequence, or neither if it was skipped.
struct Item {
  Value value = nullptr;
  bool half = false;  ///< The model declares it as float16, which is computed as float32.
  std::optional<Sequence> sequence;
  const PackedType* packed = nullptr;  ///< The type that the model declares, where the value has its wide one.
  bool is_state = false;               ///< An input that --state names.
  /// The model declares it as strings, and the value holds their int32 positions among these.
  std::shared_ptr<const Names> texts;
  /// The model declares it as maps, one for each row, from these keys to the row's values.
  std::shared_ptr<const std::variant<Names, Ints>> keys;

  explicit operator bool() const { return value != nullptr || sequence; }
  /// Refuses a sequence.
  Value tensor() const;
  DType declared_type() const { return half ? DType::Float16 : tensor()->type; }
  std::string_view type_name() const { return packed != nullptr ? packed->name : name_of(declared_type()); }
};

using Items = std::vector<Item>;

Item item_of(Builder& b, const Texts& texts);

/// Whether an operator may have strings as input `k`: it only moves them, or looks them up.
bool takes_texts(const std::string& op, size_t k);

}  // namespace netkiln::importer
