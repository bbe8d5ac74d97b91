#pragma once

#include <filesystem>
#include <map>
#include <string>

// Putting a converted folder in place. A file there is netkiln's if the folder's model.json lists it.

namespace netkiln {

/// Contents by relative path.
using Files = std::map<std::string, std::string>;

/// Makes the folders that it needs.
void write_files(const std::filesystem::path& folder, const Files& files);

/// Throws now, before the work, the errors that replace_output() is already sure to throw.
void check_output(const std::filesystem::path& folder);

/// Replaces netkiln's files in `folder` with these, and leaves all others alone. Refuses to overwrite another's
/// file. If it throws, the folder is as it was.
void replace_output(const std::filesystem::path& folder, const Files& files);

/// Throws unless --to-json may write `file`: it is new, empty, or a JSON graph other than `model`.
void check_graph_output(const std::filesystem::path& file, const std::filesystem::path& model);

}  // namespace netkiln
