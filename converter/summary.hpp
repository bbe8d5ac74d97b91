#pragma once

#include "converter/folder.hpp"
#include "converter/options.hpp"

// A summary is made as JSON, and its text is made from that, so that the two always say the same.

namespace netkiln {

/// What a file leaves unsaid is null.
Json describe_ports(const std::vector<ModelFile::Declaration>& ports);
/// `inputs` and `outputs`.
Json describe_interface(const FolderContent& content);

Json summarise(const Options& options, const FolderContent& content, const Files& files);

std::string conversion_text(const Json& summary);
std::string inspection_text(const Json& summary);
std::string graph_text(const Json& summary);

}  // namespace netkiln
