#include "converter/summary.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "converter/folder_plan.hpp"
#include "converter/printable.hpp"

namespace netkiln {
namespace {

constexpr size_t kLongestFormula = 48;
constexpr size_t kWidestColumn = 40;

using Row = std::vector<std::string>;

/// A heading, and its rows in columns.
std::string section(const std::string& heading, std::vector<Row> rows) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t k = 0; k < row.size(); ++k) {
      row[k] = printable(row[k]);
      if (row[k].size() <= kWidestColumn) widths[k] = std::max(widths[k], row[k].size());
    }
  }
  std::string text = fmt::format("\n{}\n", printable(heading));
  for (const Row& row : rows) {
    std::string line;
    for (size_t k = 0; k < row.size(); ++k) line += fmt::format("  {:{}}", row[k], widths[k]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string bytes_text(const Json& bytes) {
  const auto count = bytes.get<double>();
  if (count < 1e3) return fmt::format("{} B", count);
  return count < 1e6 ? fmt::format("{:.1f} kB", count / 1e3) : fmt::format("{:.1f} MB", count / 1e6);
}

std::string counted(const Json& count, std::string_view noun) {
  return fmt::format("{} {}{}", count.dump(), noun, count == 1 ? "" : "s");
}

std::string shape_text(const Json& shape) {
  if (shape.is_null()) return "of unknown rank";
  std::vector<std::string> sizes;
  for (const Json& size : shape) {
    const std::string text = size.is_string() ? size.get<std::string>() : size.dump();
    sizes.push_back(text.size() > kLongestFormula ? "?" : text);
  }
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

std::string remark_on(const Json& port) {
  if (!port.contains("scale")) return port.contains("optional") ? "may be left out" : "";
  return fmt::format("scale {}, zero point {}", port["scale"].get<float>(), port["zeroPoint"].dump());
}

std::string ports_text(const Json& summary) {
  const auto rows = [](const Json& ports) {
    std::vector<Row> result;
    for (const Json& port : ports) {
      result.push_back(
          {port["name"], port["type"].is_null() ? "?" : port["type"], shape_text(port["shape"]), remark_on(port)});
    }
    return result;
  };
  return section("Inputs", rows(summary["inputs"])) + section("Outputs", rows(summary["outputs"]));
}

std::string verification_text(const Json& verified) {
  std::vector<Row> rows;
  for (const Json& run : verified["runs"]) {
    if (run["error"].is_null()) {
      rows.push_back({run["on"], "not run"});
    } else {
      rows.push_back({run["on"], fmt::format("largest error {:.1e}", run["error"].get<double>()),
                      fmt::format("{:.2f} ms a run", run["milliseconds"].get<double>())});
    }
    for (const Json& note : run["notes"]) rows.push_back({"", note["message"]});
  }
  if (verified.contains("costOfWeights")) {
    rows.push_back({"cost of --weights", fmt::format("largest error {:.1e} against the original weights",
                                                     verified["costOfWeights"].get<double>())});
  }
  return section(fmt::format("Verified against {} ({}; errors as a fraction of an output's largest value)",
                             verified["against"].get<std::string>(), counted(verified["dataSets"], "data set")),
                 rows);
}

}  // namespace

Json describe_ports(const std::vector<ModelFile::Declaration>& ports) {
  Json described = Json::array();
  for (const auto& [name, type, shape] : ports) {
    described.push_back({{"name", name},
                         {"type", type ? Json(name_of(*type)) : Json()},
                         {"shape", shape ? describe_shape(*shape) : Json()}});
  }
  return described;
}

Json describe_interface(const FolderContent& content) {
  const auto describe = [](const std::vector<FolderPort>& ports) {
    Json described = Json::array();
    for (const FolderPort& port : ports) {
      described.push_back({{"name", port.name}, {"type", port.type_name()}, {"shape", describe_shape(port.shape)}});
      if (port.fallback) described.back()["optional"] = true;
      if (port.levels) described.back().update({{"scale", port.levels->scale}, {"zeroPoint", port.levels->zero_point}});
    }
    return described;
  };
  return {{"inputs", describe(content.inputs)}, {"outputs", describe(content.outputs)}};
}

Json summarise(const Options& options, const FolderContent& content, const Files& files) {
  Json summary{{"model", options.model.string()}, {"folder", options.output.string()}};
  summary.update(describe_interface(content));
  const auto if_static = [](const Dim& bytes) { return bytes.is_constant() ? Json(bytes.value()) : Json(); };
  for (const auto& [name, artifact] : content.artifacts) {
    summary["backends"][name] = {{"steps", std::ranges::count(artifact.steps, false, &PlannedStep::at_load)},
                                 {"kernels", artifact.kernel_count},
                                 {"workingBytes", if_static(artifact.working_bytes)},
                                 {"weightBytes", if_static(artifact.weight_bytes)}};
  }
  for (const auto& [name, bytes] : files) summary["files"][name] = bytes.size();
  return summary;
}

std::string conversion_text(const Json& summary) {
  std::vector<Row> backends;
  for (const auto& [name, facts] : summary["backends"].items()) {
    const Json& working = facts["workingBytes"];
    backends.push_back({name, counted(facts["steps"], "step") + ", " + counted(facts["kernels"], "kernel"),
                        "working memory " + (working.is_null() ? "follows the input sizes" : bytes_text(working)),
                        facts["weightBytes"].is_null() ? "" : "weights " + bytes_text(facts["weightBytes"])});
  }
  std::vector<Row> files;
  for (const auto& [name, bytes] : summary["files"].items()) {
    files.push_back({name, fmt::format("{:>8}", bytes_text(bytes))});
  }
  return fmt::format("Converted {} to {}\n", printable(summary["model"].get<std::string>()),
                     printable(summary["folder"].get<std::string>())) +
         ports_text(summary) + section("Back ends", backends) + section("Files", files) +
         (summary.contains("verified") ? verification_text(summary["verified"]) : "");
}

std::string inspection_text(const Json& summary) {
  std::vector<Row> operators;
  for (const Json& use : summary["operators"]) {
    operators.push_back({use["name"], use["count"].dump(), use["supported"] ? "" : "not supported"});
  }
  std::vector<Row> backends;
  for (const auto& [name, lacks] : summary["lacks"].items()) {
    if (lacks.empty()) backends.push_back({name, "lacks nothing"});
    for (const Json& what : lacks) backends.push_back({name, "lacks: " + what.get<std::string>()});
  }
  return fmt::format("{}, {}\n", printable(summary["model"].get<std::string>()),
                     summary["opset"] == 0 ? "TFLite" : "opset " + summary["opset"].dump()) +
         ports_text(summary) + section("Operators", operators) + section("Back ends", backends);
}

std::string graph_text(const Json& summary) {
  return fmt::format("Wrote {}\n", printable(summary["graph"].get<std::string>()));
}

}  // namespace netkiln
