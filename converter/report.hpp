#pragma once

#include "converter/folder.hpp"
#include "converter/sample_sizes.hpp"

namespace netkiln {

/// The page that --report writes, which needs no other file. A dynamic model is drawn at the `example` sizes.
std::string make_report(const std::string& title, const FolderContent& content, const SymbolSizes& example);

}  // namespace netkiln
