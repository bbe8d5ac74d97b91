#include "converter/run_task.hpp"

#include <algorithm>

#include "converter/assets.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

Tensor read_result(const Files& results, const Json& description) {
  const auto type = dtype_named(description.at("type").get<std::string>());
  if (!type) throw Bug("the runtime returned an unknown type");
  Tensor tensor(*type, description.at("dims").get<Ints>());
  const std::string& bytes = results.at(description.at("file").get<std::string>());
  invariant(bytes.size() == tensor.bytes().size(), "the runtime returned data that doesn't fill its dims");
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes().begin());
  return tensor;
}

}  // namespace

RunJob make_run_job(const Files& folder, Json load, const std::vector<std::string>& input_names,
                    const std::vector<Tensors>& runs) {
  RunJob job{&folder};
  for (const char* name : {"verify-driver.mjs", "verify-run.mjs"}) job.inputs[name] = converter_assets().at(name);
  Json& samples = load["samples"] = Json::array();
  for (const Tensors& run : runs) {
    Json feeds = Json::array();
    for (const std::string& name : input_names) {
      const Tensor& feed = run.at(feeds.size());
      const std::string file = fmt::format("feed-{}-{}", samples.size(), feeds.size());
      job.inputs[file].assign(reinterpret_cast<const char*>(feed.bytes().data()), feed.bytes().size());
      feeds.push_back({{"name", name}, {"type", name_of(feed.type())}, {"dims", feed.dims()}, {"file", file}});
    }
    samples.push_back(std::move(feeds));
  }
  job.inputs["task.json"] = load.dump(-1, ' ', false, Json::error_handler_t::replace);
  return job;
}

RunReport read_run_report(const Files& answer) {
  const Json written = Json::parse(answer.at("results.json"));
  RunReport report;
  report.milliseconds = written.value("milliseconds", Json());
  report.notes = written.at("notes");
  for (const Json& outputs : written.value("results", Json::array())) {
    report.results.emplace_back();
    for (const Json& output : outputs) report.results.back().push_back(read_result(answer, output));
  }
  return report;
}

}  // namespace netkiln
