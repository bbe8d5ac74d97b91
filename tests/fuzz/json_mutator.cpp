// Changing bytes mostly breaks the syntax, and such a file never gets past the parser. This changes values.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tests/fuzz/choices.hpp"

namespace {

using Json = nlohmann::json;

/// Leaves out the bulk of long lists, which are weights.
std::vector<Json*> values_in(Json& root) {
  constexpr size_t kMostNumbers = 8;
  std::vector<Json*> values{&root};
  for (size_t next = 0; next < values.size(); ++next) {
    if (!values[next]->is_structured()) continue;
    size_t numbers = 0;
    for (Json& child : *values[next]) {
      if (!child.is_number() || ++numbers <= kMostNumbers) values.push_back(&child);
    }
  }
  return values;
}

void mutate(Json& root, netkiln::Choices choose) {
  std::vector<Json*> values = values_in(root);
  // Most other changes end in a refusal before any operator is lowered.
  if (choose.below(2) == 0)
    std::erase_if(values, [&](const Json* value) { return value != &root && !value->is_number(); });
  Json& value = *choose.any(values);
  std::erase_if(values, [&](const Json* other) { return other->type() != value.type(); });
  const size_t action = choose.below(4);
  if (action == 0) {
    value = Json(*choose.any(values));
  } else if (value.is_string()) {
    value = action == 1 ? "" : netkiln::Choices::mutated(value.get<std::string>());
  } else if (value.is_primitive()) {
    // Null opens a dimension.
    value = action == 1 ? choose.any(std::array{Json(choose.real()), Json()}) : Json(choose.integer());
  } else if (!value.empty()) {
    const auto element = std::next(value.begin(), static_cast<ptrdiff_t>(choose.below(value.size())));
    if (value.is_array() && action == 1) return value.push_back(Json(*element));
    value.erase(element);
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Json document = Json::parse(data, data + size, nullptr, /*allow_exceptions=*/false);
  // The parser needs its share of damaged files, too.
  if (seed % 8 == 0 || !document.is_object()) return LLVMFuzzerMutate(data, size, max_size);
  mutate(document, netkiln::Choices(seed));
  const std::string text = document.dump(-1, ' ', false, Json::error_handler_t::replace);
  return text.size() <= max_size ? std::ranges::copy(text, data).out - data : size;
}
