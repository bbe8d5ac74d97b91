#include "graph/import/formats/json_value.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <deque>
#include <set>

#include "graph/import/limits.hpp"
#include "graph/import/spelling.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::importer {
namespace {

using Json = nlohmann::json;

/// A node is two objects, and may come with constants. Three bytes of text make an object of a hundred.
constexpr int64_t kMostObjects = 5 * limits::kNodes;

/// A first pass that builds nothing, so that a bad document is refused before it takes memory.
class Checker : public Json::json_sax_t {
 public:
  bool null() override { return element(); }
  bool boolean(bool /*value*/) override { return element(); }
  bool number_integer(int64_t /*value*/) override { return element(); }
  bool number_unsigned(uint64_t /*value*/) override { return element(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return element(); }
  bool string(std::string& /*value*/) override { return element(); }
  bool binary(Json::binary_t& /*value*/) override { return element(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool start_object(size_t /*size*/) override {
    require(++objects_ <= kMostObjects, "the JSON has more than {} objects", kMostObjects);
    return open();
  }

  bool key(std::string& name) override {
    const auto [key, is_new] = levels_.back().keys.insert(name);
    levels_.back().key = &*key;
    if (!is_new) refuse("{}: the key '{}' appears twice in one object", place(), name);
    if (name == "op") require(++nodes_ <= limits::kNodes, "the model has more than {} nodes", limits::kNodes);
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& token, const Json::exception& error) override {
    const std::string_view message = error.what();
    const bool bare_word = token.ends_with('N') || token.ends_with('I');
    refuse("this is not valid JSON: {}{}", message.substr(message.find("] ") + 2, 300),
           bare_word ? ". Write \"NaN\" and \"Infinity\" in quotes, and null for None" : "");
  }

 private:
  /// An object or array that is open.
  struct Level {
    std::set<std::string> keys;
    const std::string* key = nullptr;  ///< In an object, the latest.
    size_t finished = 0;               ///< The number of its elements that have ended.
  };

  bool element() {
    if (!levels_.empty()) ++levels_.back().finished;
    return true;
  }
  bool open() {
    levels_.emplace_back();
    require(levels_.size() <= limits::kJsonDepth, "the JSON is nested more than {} deep", limits::kJsonDepth);
    return true;
  }
  bool close() {
    levels_.pop_back();
    return element();
  }

  std::string place() const {
    std::string text;
    for (const Level& level : levels_) {
      text += level.key == nullptr ? fmt::format("[{}]", level.finished) : (text.empty() ? "" : ".") + *level.key;
    }
    return text;
  }

  std::deque<Level> levels_;
  int64_t objects_ = 0, nodes_ = 0;
};

/// Holds every double and every 64-bit integer exactly.
using Exact = long double;

template <class Number>
std::optional<Exact> parsed(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Emscripten's library has no from_chars for doubles. Unlike that, strtod takes spaces, a plus and hexadecimal.
std::optional<Exact> parsed_real(const std::string& text) {
  if (text.empty() || text.starts_with('+') || text.find_first_of("xX \t\n\v\f\r") != std::string::npos) return {};
  char* end = nullptr;
  errno = 0;
  const double number = std::strtod(text.c_str(), &end);
  if (end != text.data() + text.size() || (errno == ERANGE && (number == 0 || std::isinf(number)))) return {};
  return std::isnan(number) ? NAN : number;
}

std::optional<Exact> exact_number(const Json& json) {
  if (json.is_boolean()) return json.get<bool>() ? 1 : 0;
  if (json.is_number_unsigned()) return json.get<uint64_t>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number_float()) return json.get<double>();
  if (!json.is_string()) return std::nullopt;
  const auto& text = json.get_ref<const std::string&>();
  if (const auto number = parsed<int64_t>(text)) return number;
  if (const auto number = parsed<uint64_t>(text)) return number;
  return parsed_real(text);
}

std::optional<Scalar> as_scalar(const Json& json, DType type) {
  const std::optional<Exact> number = exact_number(json);
  if (!number) return std::nullopt;
  if (is_float(type)) {
    const Scalar value = narrow({.real = static_cast<double>(*number)}, type);
    return std::isinf(value.real) && !std::isinf(*number) ? std::nullopt : std::optional(value);
  }
  const Exact highest = static_cast<uint64_t>(highest_of(type).integer);
  if (*number != std::floor(*number) || *number < lowest_of(type).integer || *number > highest) return std::nullopt;
  return Scalar{*number < 0 ? static_cast<int64_t>(*number) : static_cast<int64_t>(static_cast<uint64_t>(*number))};
}

}  // namespace

Json parse_json(const std::string& text) {
  Checker checker;
  Json::sax_parse(text, &checker, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

void JsonValue::fail(const std::string& message) const { refuse("{}{}", place_.empty() ? "" : place_ + ": ", message); }

void JsonValue::expected(std::string_view what) const {
  const std::string found =
      json_->is_structured() ? fmt::format("an {}", json_->type_name()) : json_->dump(-1, ' ', true).substr(0, 60);
  fail(fmt::format("expected {}, not {}", what, found));
}

void JsonValue::allow_keys(const Names& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::ranges::find(keys, key) == keys.end())
      fail(fmt::format("unknown key '{}'{}", key, valid_words(key, keys)));
  }
}

JsonValue JsonValue::operator[](const std::string& key) const {
  if (!json_->contains(key)) fail(fmt::format("the key '{}' is missing", key));
  return JsonValue(json_->at(key), place_.empty() ? key : place_ + "." + key);
}

std::vector<std::pair<std::string, JsonValue>> JsonValue::members() const {
  if (!json_->is_object()) expected("an object");
  std::vector<std::pair<std::string, JsonValue>> all;
  for (const auto& member : json_->items()) all.emplace_back(member.key(), (*this)[member.key()]);
  return all;
}

std::vector<JsonValue> JsonValue::elements() const {
  if (!json_->is_array()) expected("an array");
  std::vector<JsonValue> all;
  for (const Json& element : *json_) all.emplace_back(element, fmt::format("{}[{}]", place_, all.size()));
  return all;
}

std::vector<JsonValue> JsonValue::list(const std::string& key) const {
  return has(key) ? (*this)[key].elements() : std::vector<JsonValue>{};
}

std::string JsonValue::text() const {
  if (!json_->is_string()) expected("a string");
  return json_->get<std::string>();
}

Scalar JsonValue::number(DType type) const {
  if (const auto value = as_scalar(*json_, type)) return *value;
  expected(fmt::format("{} that fits {}", is_float(type) ? "a number" : "an integer", type));
}

void JsonValue::flatten(const Ints& dims, size_t axis, DType type, std::vector<Scalar>& values) const {
  if (axis == dims.size()) return values.push_back(number(type));
  if (!json_->is_array() || std::cmp_not_equal(json_->size(), dims[axis])) {
    fail(fmt::format("expected an array of {} elements, like the first", dims[axis]));
  }
  size_t position = 0;
  for (const Json& element : *json_) {
    // There can be millions of numbers, so only a row or a bad number has its place spelled out.
    if (const auto value = axis + 1 == dims.size() ? as_scalar(element, type) : std::nullopt) {
      values.push_back(*value);
    } else {
      JsonValue(element, fmt::format("{}[{}]", place_, position)).flatten(dims, axis + 1, type, values);
    }
    ++position;
  }
}

Tensor JsonValue::tensor(DType type) const {
  Ints dims;
  for (const Json* level = json_; level != nullptr && level->is_array();) {
    dims.push_back(static_cast<int64_t>(level->size()));
    level = level->empty() ? nullptr : &level->front();
  }
  if (dims.size() > limits::kRank) fail(fmt::format("{} axes are over the limit of {}", dims.size(), limits::kRank));
  std::vector<Scalar> values;
  flatten(dims, 0, type, values);
  Tensor result(type, dims);
  for (int64_t k = 0; k < result.size(); ++k) result.set(k, values[k]);
  return result;
}

}  // namespace netkiln::importer
