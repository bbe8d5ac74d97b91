#pragma once

#include <filesystem>
#include <string>

// Other programs and their files. Each comes from its setting, else from where it was when netkiln was built, else
// from PATH. Each function throws an Error that says how to get what is missing.

namespace netkiln {

std::filesystem::path find_emscripten();
std::filesystem::path find_node();
/// An installed `program` has its own copy of the headers, which it prefers.
std::filesystem::path find_eigen(const std::string& program);

}  // namespace netkiln
