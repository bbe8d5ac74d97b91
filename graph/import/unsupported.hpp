// Which operators a model has, and what to do about those that netkiln lacks.
#pragma once

#include "graph/import/file_reader.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

std::map<std::string, std::vector<const SourceNode*>> nodes_by_operator(const SourceModel& model);

/// Lists them all at once. If they lie near the model's ends, it adds the command that cuts them off.
void require_supported_operators(const SourceModel& model, const Path& path);

}  // namespace netkiln::importer
