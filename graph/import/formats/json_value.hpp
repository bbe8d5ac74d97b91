#pragma once

#include <nlohmann/json.hpp>

#include "graph/import/source.hpp"

namespace netkiln::importer {

/// Comments and a byte-order mark are allowed. Refuses deep nesting, and a key that an object has twice.
nlohmann::json parse_json(const std::string& text);

/// A part of a JSON document that knows its place, such as `nodes[3].attributes.alpha`, for messages.
class JsonValue {
 public:
  explicit JsonValue(const nlohmann::json& json, std::string place = "") : json_(&json), place_(std::move(place)) {}

  const nlohmann::json* operator->() const { return json_; }
  const std::string& place() const { return place_; }
  [[noreturn]] void fail(const std::string& message) const;

  /// Refuses anything but an object with keys from this list.
  void allow_keys(const Names& keys) const;
  bool has(const std::string& key) const { return json_->contains(key) && !json_->at(key).is_null(); }
  JsonValue operator[](const std::string& key) const;
  std::vector<std::pair<std::string, JsonValue>> members() const;
  /// The elements of an array.
  std::vector<JsonValue> elements() const;
  /// The elements of the array under a key, which may be left out.
  std::vector<JsonValue> list(const std::string& key) const;

  std::string text() const;
  /// A number that `type` can hold. 3.0 is an integer; NaN, infinities and large integers may be strings.
  Scalar number(DType type) const;
  int64_t integer() const { return number(DType::Int64).integer; }
  /// A number, or arrays of numbers inside each other, which give the dims.
  Tensor tensor(DType type) const;

 private:
  [[noreturn]] void expected(std::string_view what) const;
  void flatten(const Ints& dims, size_t axis, DType type, std::vector<Scalar>& values) const;

  const nlohmann::json* json_;
  std::string place_;
};

}  // namespace netkiln::importer
