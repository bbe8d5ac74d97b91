// operator-docs [--check] FILE: rewrites the table at the end of docs/operators.md from the importer's own, or fails if
// it is out of date.

#include <fstream>
#include <iterator>
#include <span>

#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"

namespace netkiln::importer {
namespace {

constexpr std::string_view kMarker = "<!-- `make operator-docs` writes everything below this line. -->\n";

std::string opsets_of(const std::string& name, const Operator& entry) {
  if (entry.schema) return "any";
  int first = 1;
  while (first < limits::kNewestOpset && onnx_schema(name, first) == nullptr) ++first;
  return first == limits::kNewestOpset ? std::to_string(first) : fmt::format("{} to {}", first, limits::kNewestOpset);
}

std::string table() {
  std::string text = "\n| operator | opsets |\n| --- | --- |\n";
  for (const auto& [name, entry] : operator_table().all()) {
    text += fmt::format("| {} | {} |\n", name, opsets_of(name, entry));
  }
  return text + fmt::format("\n{} operators.\n", operator_table().all().size());
}

void run(std::span<char*> arguments) {
  require(arguments.size() == 1 || (arguments.size() == 2 && arguments[0] == std::string("--check")),
          "usage: operator-docs [--check] FILE");
  const std::string path = arguments.back();
  std::ifstream file(path);
  const std::string page(std::istreambuf_iterator<char>(file), {});
  require(page.find(kMarker) != std::string::npos, "{} lacks the line {}", path, kMarker);
  const std::string current = page.substr(0, page.find(kMarker) + kMarker.size()) + table();
  if (page == current) return;
  require(arguments.size() == 1, "{} is out of date; run `make operator-docs`", path);
  require((std::ofstream(path) << current << std::flush).good(), "cannot write {}", path);
}

}  // namespace
}  // namespace netkiln::importer

int main(int argc, char** argv) {
  try {
    netkiln::importer::run(std::span(argv, argc).subspan(1));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
