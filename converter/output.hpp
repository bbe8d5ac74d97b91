#pragma once

#include <set>

#include "converter/disk.hpp"

// Putting results in place. A file in a converted folder is netkiln's if the folder's model.json lists it.
// Conversions into one folder take turns, so the last one wins whole. The checks also clear what killed ones have left.

namespace netkiln {

/// Throws now, before the work, the errors that replace_output() is already sure to throw.
void check_output(Disk& disk, const Path& folder);

/// Replaces netkiln's files in `folder` with these, and leaves all others alone. Refuses to overwrite another's
/// file. If it throws, the folder is as it was, or the message says where its files are.
void replace_output(Disk& disk, const Path& folder, const Files& files);

/// Throws unless --to-json may write `file`: it is new, empty, or a JSON graph other than `model`. Returns the
/// names in its folder, but for the .npy files that go with the earlier graph.
std::set<std::string> check_graph_output(Disk& disk, const Path& file, const Path& model);

/// Writes what ModelFile::as_json() gave for `file`: all of it, or nothing.
void replace_graph(Disk& disk, const Path& file, const Path& model, const Files& files);

}  // namespace netkiln
