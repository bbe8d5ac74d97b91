#pragma once

#include <string>
#include <vector>

#include "converter/folder.hpp"

// How a converted folder describes its model.

namespace netkiln {

/// JSON in ASCII that can also stand inside a script element, a comment or single quotes.
std::string inert_json(const Json& value);

/// Each size is a number, or the formula of a dynamic one.
Json describe_shape(const Shape& shape);

/// `{ name, type, shape }` for each port. Refuses names that JavaScript could not tell apart.
Json declarations(const std::vector<FolderPort>& ports);
/// The same for the inputs, with what the runtime needs to know of their sizes and state.
Json input_declarations(const FolderContent& content);
/// The same for inputs bound by --constant, with `data`.
Json bound_declarations(const std::vector<NamedTensor>& inputs);

/// The text of model.json, with one line for each port, step and tensor.
std::string readable_plan(const FolderContent& content, const std::vector<std::string>& files);

}  // namespace netkiln
