#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/common/artifact.hpp"

namespace netkiln {

struct Options;

/// A back end, as the command line sees it. Both functions take an optimised graph.
struct Backend {
  std::string name;
  Artifact (*compile)(Graph graph, const BackendOptions& common, const Options& options);
  /// For --inspect: each reason why compile() would refuse the graph. Null if there never is one.
  std::vector<std::string> (*lacks)(const Graph& graph);
  bool needs_browser;  ///< For --verify, which otherwise runs it in Node.
};

std::span<const Backend> all_backends();
const Backend& backend_named(const std::string& name);

}  // namespace netkiln
