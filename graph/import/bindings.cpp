#include "graph/import/bindings.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/import/errors.hpp"
#include "graph/import/formats/json.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/spelling.hpp"

namespace netkiln::importer {
namespace {

/// The sizes of the dimensions that are fixed so far, by name.
using Sizes = std::map<std::string, int64_t>;

void require_known_names(std::string_view option, std::string_view noun, const Names& given, const Names& valid) {
  for (const std::string& name : given) {
    if (std::ranges::find(valid, name) != valid.end()) continue;
    refuse("{}: the model has no {} '{}'{}", option, noun, name, valid_words(name, valid));
  }
}

void require_known_names(const std::vector<SourcePort>& inputs, const Bindings& bindings) {
  Names names;
  std::set<std::string> dimensions;
  for (const SourcePort& input : inputs) {
    names.push_back(input.name);
    for (const Dim& dim : input.shape.value_or(Shape{})) {
      if (!dim.is_constant()) dimensions.insert(dim.str());
    }
  }
  require_known_names("--shape", "input", keys_of(bindings.shapes), names);
  require_known_names("--constant", "input", keys_of(bindings.constants), names);
  require_known_names("--dim", "dimension", keys_of(bindings.dims), {dimensions.begin(), dimensions.end()});
}

void fix_shape(SourcePort& input, const Ints& dims, Sizes& sizes) {
  require(dims.size() <= limits::kRank, "{} axes are over the limit of {}", dims.size(), limits::kRank);
  const Shape declared = input.shape.value_or(to_shape(dims));
  const std::string mismatch =
      fmt::format("{} doesn't fit the input's shape, {}", to_string(to_shape(dims)), to_string(declared));
  require(dims.size() == declared.size(), "{}", mismatch);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    require(!declared[axis].is_constant() || declared[axis] == dims[axis], "{}", mismatch);
    // Exporters give one name to sizes that differ, so a shape may contradict it. Other inputs get the first size.
    if (!declared[axis].is_constant()) sizes.emplace(declared[axis].str(), dims[axis]);
  }
  input.shape = to_shape(dims);
}

/// NumPy saves float64 and int64 unless told otherwise, so another type will do if the values fit.
Tensor in_type(const Tensor& tensor, DType type) {
  const Tensor converted = tensor.converted(type);
  for (int64_t k = 0; k < tensor.size(); ++k) {
    const bool fits = is_float(type) ? std::isinf(converted.real(k)) == std::isinf(tensor.real(k))
                                     : converted.real(k) == tensor.real(k);
    require(fits, "the value {} doesn't fit the input's type, {}", tensor.real(k), type);
  }
  return converted;
}

Tensor constant_for(const SourcePort& input, DType type, const std::string& text, const FileReader* files) {
  const bool is_file = files != nullptr && (text.ends_with(".pb") || text.ends_with(".npy"));
  const auto from_json = [&] { return read_json_tensor(text, type); };
  const Tensor tensor = is_file ? in_type(read_tensor_file(*files, files->path_of(text)).tensor, type)
                                : within("expected a JSON number or array, or a .pb or .npy file", from_json);
  if (!input.shape || tensor.dims().size() > 1 || tensor.dims().size() == input.shape->size()) return tensor;
  // A number or a flat list fills a shape that has room for just that many values.
  const Ints dims = static_sizes(*input.shape);
  return checked_size(type, dims) == tensor.size() ? tensor.reshaped(dims) : tensor;
}

BoundInput bind_input(SourcePort input, const Bindings& bindings, const FileReader* files, Sizes& sizes) {
  const std::string& name = input.name;
  if (!input.type) refuse("input '{}' has no type", name);
  BoundInput bound{name, *input.type};
  if (const auto dims = bindings.shapes.find(name); dims != bindings.shapes.end()) {
    within("--shape " + name, [&] { fix_shape(input, dims->second, sizes); });
  }
  if (const auto text = bindings.constants.find(name); text != bindings.constants.end()) {
    within("--constant " + name, [&] {
      fix_shape(input, bound.constant.emplace(constant_for(input, bound.type, text->second, files)).dims(), sizes);
    });
  }
  if (!input.shape) refuse("input '{0}' has no shape in the file; give it one with --shape {0}=...", name);
  bound.shape = *input.shape;
  return bound;
}

}  // namespace

std::vector<BoundInput> bind_inputs(const std::vector<SourcePort>& inputs, const Bindings& bindings,
                                    const FileReader* files) {
  require_known_names(inputs, bindings);
  Sizes sizes = bindings.dims;
  std::vector<BoundInput> bound;
  bound.reserve(inputs.size());
  for (const SourcePort& input : inputs) bound.push_back(bind_input(input, bindings, files, sizes));
  for (BoundInput& input : bound) {
    for (Dim& dim : input.shape) {
      if (!dim.is_constant() && sizes.contains(dim.str())) dim = sizes.at(dim.str());
    }
  }
  return bound;
}

}  // namespace netkiln::importer
