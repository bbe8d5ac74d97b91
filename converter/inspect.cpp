#include "converter/inspect.hpp"

#include "converter/backends.hpp"
#include "converter/summary.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {

Json inspect_model(ModelFile file, const Options& options) {
  Json summary{{"model", options.model.string()},
               {"opset", file.opset()},
               {"inputs", describe_ports(file.inputs())},
               {"outputs", describe_ports(file.outputs())},
               {"operators", Json::array()}};
  std::vector<std::string> all_lack;
  for (const auto& [name, count, supported] : file.operators()) {
    summary["operators"].push_back({{"name", name}, {"count", count}, {"supported", supported}});
    if (!supported) all_lack.push_back(name);
  }

  std::optional<Graph> graph;
  try {
    if (all_lack.empty()) {
      ImportedModel model = import_model(std::move(file), options.bindings);
      graph = optimize(keep_last(std::move(model.graph), model.last_outputs));
      // What was inferred is more exact than what the file declares.
      summary.update(describe_interface(interface_of(*graph, model)));
      if (!model.warnings.empty()) summary["warnings"] = model.warnings;
    }
  } catch (const Error& error) {
    all_lack.emplace_back(error.what());
  }
  for (const Backend& backend : all_backends()) {
    summary["lacks"][backend.name] = graph && backend.lacks != nullptr ? backend.lacks(*graph) : all_lack;
  }
  return summary;
}

}  // namespace netkiln
