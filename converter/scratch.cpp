#include "converter/scratch.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <ranges>

#include "backends/common/template.hpp"

namespace netkiln {
namespace {

constexpr std::string_view kTurn = "turn";

/// After so many seconds, a folder is abandoned even if its process seems to run: that may be on another machine, or
/// another process may have got its number.
constexpr int64_t kLongestWork = int64_t{24} * 3600, kLongestTurn = 60;

int64_t seconds_now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

/// Equal where a process's number means the same. Containers on Linux may share a host name, but not their numbers.
int64_t machine_of(const Disk& disk) {
  return static_cast<int64_t>(content_hash(disk.host_name() + disk.status("/proc/self/ns/pid").identity) & 0xffffff);
}

/// What a name such as .netkiln-work-1f3a9c-4d2-6b36a000-x7Qk2p says. The numbers are hexadecimal.
struct Label {
  bool is_turn;
  int64_t machine = 0, process = 0, time = 0;
};

std::optional<Label> label_of(std::string_view name) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(name, '-')) parts.emplace_back(part.begin(), part.end());
  if (parts.size() != 6 || parts[0] != ".netkiln") return std::nullopt;
  const auto read = [](std::string_view text, int64_t& number) {
    const char* first = std::to_address(text.begin());
    const auto [end, error] = std::from_chars(first, first + text.size(), number, 16);
    return error == std::errc() && end == first + text.size();
  };
  Label label{parts[1] == kTurn};
  const bool is_valid = read(parts[2], label.machine) && read(parts[3], label.process) && read(parts[4], label.time);
  return is_valid && label.process > 0 && label.process <= INT32_MAX ? std::optional(label) : std::nullopt;
}

bool is_abandoned(const Disk& disk, const Label& label) {
  if (std::abs(seconds_now() - label.time) > (label.is_turn ? kLongestTurn : kLongestWork)) return true;
  return label.machine == machine_of(disk) && !disk.is_running(static_cast<int>(label.process));
}

}  // namespace

std::string scratch_prefix(const Disk& disk, std::string_view kind) {
  return fmt::format(".netkiln-{}-{:x}-{:x}-{:x}-", kind, machine_of(disk), disk.process_id(), seconds_now());
}

ScratchFolder::ScratchFolder(Disk& disk, const Path& parent, std::string_view kind)
    : disk_(disk), path_(parent / scratch_prefix(disk, kind)) {
  const std::string failure = disk.try_make_scratch(path_);
  require(failure.empty(), "cannot make a folder in {}: {}", parent.string(), failure);
}

ScratchFolder::~ScratchFolder() {
  if (!kept_) disk_.remove_scratch(path_);
}

std::vector<Path> abandoned_in(const Disk& disk, const Path& parent) {
  std::vector<Path> folders;
  for (const std::string& name : disk.list(parent)) {
    const auto label = label_of(name);
    if (label && is_abandoned(disk, *label)) folders.push_back(parent / name);
  }
  return folders;
}

void remove_abandoned(Disk& disk, const Path& parent) {
  for (const Path& folder : abandoned_in(disk, parent)) disk.remove_scratch(folder);
}

Turn::Turn(Disk& disk, const Path& folder) {
  const auto is_rival = [&](const std::string& name) {
    const auto label = label_of(name);
    return label && label->is_turn && name != claim_->path().filename() && !is_abandoned(disk, *label);
  };
  // Each makes its claim before it looks for others', so of two at least one sees the other, and steps back.
  for (claim_.emplace(disk, folder, kTurn); std::ranges::any_of(disk.list(folder), is_rival);) {
    // The name is random, so two that met won't keep meeting.
    const auto milliseconds = static_cast<int>(5 + content_hash(claim_->path().string()) % 100);
    claim_.reset();
    disk.pause(milliseconds);
    claim_.emplace(disk, folder, kTurn);
  }
}

}  // namespace netkiln
