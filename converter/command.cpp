#include "converter/command.hpp"

#include <new>
#include <stdexcept>

#include "converter/conversion.hpp"
#include "converter/inspect.hpp"
#include "converter/output.hpp"
#include "converter/printable.hpp"
#include "converter/scratch.hpp"
#include "converter/summary.hpp"

namespace netkiln {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

constexpr std::string_view kOutOfMemory =
    sizeof(size_t) == 8 ? "out of memory"
                        : "out of memory. The npm package's converter has at most 4 GiB, which is enough for a model "
                          "of about 1 GB. Use netkiln's native build for this one: see docs/install.md in the package.";

void present(Command::Outcome& outcome, const Options& options, const Json& summary,
             std::string (*as_text)(const Json&)) {
  outcome.summary = summary.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
  for (const Json& warning : summary.value("warnings", Json::array())) {
    outcome.errors += error_text("warning: " + warning.get<std::string>());
  }
  if (options.json) {
    outcome.output = outcome.summary;
  } else if (!options.quiet || options.inspect) {
    outcome.output = as_text(summary);
  }
}

}  // namespace

struct Command::State {
  std::vector<std::string> arguments;
  Disk& disk;
  Progress progress;
  Writes writes;
  Options options;
  std::optional<Conversion> conversion;

  bool writes_folder() const { return writes == Writes::Always || options.output_is_named; }
};

Command::Command(std::vector<std::string> arguments, Disk& disk, Progress progress, Writes writes)
    : state_(new State{std::move(arguments), disk, std::move(progress), writes}) {}

Command::~Command() = default;

const Job* Command::start() {
  return guarded([this]() -> const Job* {
    Disk& disk = state_->disk;
    auto parsed = parse_options(state_->arguments, disk);
    if (auto* text = std::get_if<std::string>(&parsed)) {
      outcome_.output = std::move(*text);
      return nullptr;
    }
    const Options& options = state_->options = std::get<Options>(std::move(parsed));
    if (options.quiet) state_->progress = [](std::string_view) {};

    remove_abandoned(disk, disk.temporary_folder());
    state_->progress("Reading the model");
    ModelFile file(disk, options.model, options.signature);
    state_->options.bindings = file.cut(options.inputs, options.outputs, options.bindings);
    if (!options.inspect && options.to_json.empty()) {
      if (state_->writes_folder()) check_output(disk, options.output);
      return finish_unless(state_->conversion.emplace(options, disk, state_->progress).start(std::move(file)));
    }

    if (!options.to_json.empty()) {
      outcome_.files = file.as_json(options.to_json, check_graph_output(disk, options.to_json, options.model));
    }
    if (options.inspect) {
      present(outcome_, options, inspect_model(std::move(file), options), inspection_text);
    } else {
      present(outcome_, options, {{"model", options.model.string()}, {"graph", options.to_json.string()}}, graph_text);
    }
    if (!options.to_json.empty()) replace_graph(disk, options.to_json, options.model, outcome_.files);
    return nullptr;
  });
}

const Job* Command::resume(Answer answer) {
  return guarded([&] { return finish_unless(state_->conversion->resume(std::move(answer))); });
}

const Job* Command::finish_unless(const Job* job) {
  if (job != nullptr) return job;
  present(outcome_, state_->options, state_->conversion->summary(), conversion_text);
  outcome_.files = state_->conversion->take_files();
  if (state_->writes_folder()) {
    state_->progress("Writing");
    replace_output(state_->disk, state_->options.output, outcome_.files);
  }
  return nullptr;
}

const Job* Command::guarded(const std::function<const Job*()>& work) {
  try {
    return work();
  } catch (const WrongUsage& error) {
    fail(kWrongUsage, error.what());
  } catch (const Error& error) {
    fail(kFailed, error.what());
  } catch (const std::bad_alloc&) {
    fail(kFailed, kOutOfMemory);
  } catch (const std::length_error&) {  // A string or a vector would outgrow the address space.
    fail(kFailed, kOutOfMemory);
  } catch (const std::exception& error) {
    fail(kFailed, std::string("internal error, which is a bug in netkiln: ") + error.what());
  }
  return nullptr;
}

void Command::fail(int status, std::string_view message) {
  state_->conversion.reset();
  outcome_ = {.status = status, .errors = error_text(message)};
}

}  // namespace netkiln
