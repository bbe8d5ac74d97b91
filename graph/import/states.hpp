#pragma once

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

// --state and --last.

namespace netkiln::importer {

/// Each state's output by its input, with the wildcards of --state filled in. Refuses a pair that matches nothing.
std::map<std::string, std::string> match_states(const SourceGraph& graph, const Bindings& bindings);

/// Refuses a pair whose types or shapes can't agree.
std::vector<State> states_of(const Graph& graph, const std::map<std::string, std::string>& pairs);

/// The positions of the outputs that --last names.
std::vector<size_t> last_outputs(const Graph& graph, const std::vector<State>& states, const Bindings& bindings);

}  // namespace netkiln::importer
