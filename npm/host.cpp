// The converter's door to JavaScript. npm/src/core.ts has the other side, and the types.

#include <emscripten/bind.h>
#include <emscripten/val.h>

#include "converter/command.hpp"
#include "converter/scratch.hpp"

namespace netkiln {
namespace {

using emscripten::val;

/// The bytes aren't copied, so JavaScript must be done with them before it calls the converter again.
val view_of(const void* bytes, size_t size) {
  return val(emscripten::typed_memory_view(size, static_cast<const uint8_t*>(bytes)));
}

val to_js(const Files& files) {
  val map = val::global("Map").new_();
  for (const auto& [name, bytes] : files) map.call<void>("set", name, view_of(bytes.data(), bytes.size()));
  return map;
}

val object_of(std::initializer_list<std::pair<const char*, val>> members) {
  val object = val::object();
  for (const auto& [name, value] : members) object.set(name, value);
  return object;
}

val to_js(const CompileJob& job) {
  val modules = val::array();
  for (const auto& [file, compile, link] : job.modules) {
    modules.call<void>("push",
                       object_of({{"file", val(file)}, {"compile", val::array(compile)}, {"link", val::array(link)}}));
  }
  return object_of({{"sources", to_js(job.sources)}, {"usesEigen", val(job.uses_eigen)}, {"modules", modules}});
}

val to_js(const RunJob& job) { return object_of({{"folder", to_js(*job.folder)}, {"inputs", to_js(job.inputs)}}); }

class JsDisk : public Disk {
 public:
  explicit JsDisk(val disk) : disk_(std::move(disk)) {}

  FileStatus status(const Path& path) const override {
    using enum FileStatus::Kind;
    const val found = disk_.call<val>("status", path.string());
    const auto kind = found["kind"].as<std::string>();
    const bool is_link = found["isLink"].isTrue();
    if (kind == "missing") return {.is_link = is_link, .reason = found["reason"].as<std::string>()};
    return {kind == "file"     ? File
            : kind == "folder" ? Folder
                               : Other,
            is_link, static_cast<int64_t>(found["size"].as<double>()), found["identity"].as<std::string>()};
  }
  std::vector<std::string> list(const Path& folder) const override {
    return emscripten::vecFromJSArray<std::string>(disk_.call<val>("list", folder.string()));
  }
  Failure try_rename(const Path& from, const Path& to) override {
    return disk_.call<Failure>("rename", from.string(), to.string());
  }
  void remove_if_empty(const Path& folder) override { disk_.call<void>("removeIfEmpty", folder.string()); }
  void ignore_interruptions() override {
    require(disk_.call<bool>("ignoreInterruptions"), "the conversion was interrupted");
  }
  Path temporary_folder() const override { return path_of(disk_["temporaryFolder"].as<std::string>()); }
  std::string host_name() const override { return disk_["hostName"].as<std::string>(); }
  int process_id() const override { return disk_["processId"].as<int>(); }
  bool is_running(int process) const override { return disk_.call<bool>("isRunning", process); }
  void pause(int milliseconds) const override { disk_.call<void>("pause", milliseconds); }
  Failure try_make_scratch(Path& prefix) override {
    const val made = disk_.call<val>("makeScratch", prefix.string());
    prefix = made["folder"].as<std::string>();
    return made["failure"].as<Failure>();
  }
  void remove_scratch(const Path& folder) override { disk_.call<void>("removeScratch", folder.string()); }

 private:
  bool is_windows() const override { return disk_["isWindows"].isTrue(); }
  Failure try_read(const Path& path, int64_t offset, std::span<std::byte> bytes) const override {
    return disk_.call<Failure>("read", path.string(), static_cast<double>(offset), view_of(bytes.data(), bytes.size()));
  }
  Failure try_write(const Path& path, std::string_view bytes) override {
    return disk_.call<Failure>("write", path.string(), view_of(bytes.data(), bytes.size()));
  }
  Failure try_make_folder(const Path& folder) override { return disk_.call<Failure>("makeFolder", folder.string()); }

  val disk_;
};

class JsCommand {
 public:
  JsCommand(const val& arguments, val disk, const val& progress, bool always_writes)
      : disk_(std::move(disk)),
        command_(
            emscripten::vecFromJSArray<std::string>(arguments), disk_,
            [progress](std::string_view activity) { progress(std::string(activity)); },
            always_writes ? Command::Writes::Always : Command::Writes::WhereNamed) {}

  val start() { return describe(command_.start()); }

  /// `files` lists pairs of a name and bytes.
  val resume(const val& files, const std::string& failure) {
    Answer answer{.failure = failure};
    for (const val& file : files) answer.files[file[0].as<std::string>()] = file[1].as<std::string>();
    return describe(command_.resume(std::move(answer)));
  }

  val outcome() const {
    const Command::Outcome& outcome = command_.outcome();
    const auto text = [](const std::string& bytes) { return view_of(bytes.data(), bytes.size()); };
    return object_of({{"status", val(outcome.status)},
                      {"output", text(outcome.output)},
                      {"errors", text(outcome.errors)},
                      {"summary", text(outcome.summary)},
                      {"files", to_js(outcome.files)}});
  }

 private:
  val describe(const Job* job) const {
    if (job == nullptr) return val::undefined();
    const val prefix(scratch_prefix(disk_));
    val described = std::visit([](const auto& kind) { return to_js(kind); }, *job);
    described.set("scratchPrefix", prefix);
    return described;
  }

  JsDisk disk_;
  Command command_;
};

}  // namespace

EMSCRIPTEN_BINDINGS(netkiln) {
  emscripten::class_<JsCommand>("Command")
      .constructor<const val&, val, const val&, bool>()
      .function("start", &JsCommand::start)
      .function("resume", &JsCommand::resume)
      .function("outcome", &JsCommand::outcome);
}

}  // namespace netkiln
