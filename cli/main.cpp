#include <cstdio>
#include <cstring>
#include <new>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/summary.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

/// Returns what to print.
std::string run(const Options& options) {
  const Progress progress(!options.quiet);
  const auto present = [&](const Json& summary, std::string (*as_text)(const Json&)) {
    if (options.json) return summary.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
    return options.quiet && !options.inspect ? "" : as_text(summary);
  };
  progress.show("Reading the model");
  ModelFile file(options.model);
  if (!options.to_json.empty()) {
    check_graph_output(options.to_json, options.model);
    file.write_json(options.to_json);
  }
  if (options.inspect) return present(inspect_model(std::move(file), options), inspection_text);
  if (options.to_json.empty()) return present(convert_model(std::move(file), options, progress), conversion_text);
  return present({{"model", options.model.string()}, {"graph", options.to_json.string()}}, [](const Json& summary) {
    return fmt::format("Wrote {}\n", printable(summary["graph"].get<std::string>()));
  });
}

}  // namespace
}  // namespace netkiln

int main(int argc, char** argv) {
  using namespace netkiln;
  try {
    const auto parsed = parse_options(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    const std::string text = run(std::get<Options>(parsed));
    if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      refuse("cannot print the summary: {}", std::strerror(errno));
    }
    return 0;
  } catch (const Error& error) {
    print_error(error.what());
  } catch (const std::system_error& error) {
    print_error(error.what());
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(std::string("internal error, which is a bug in netkiln: ") + error.what());
  }
  return 1;
}
