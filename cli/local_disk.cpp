#include "cli/local_disk.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

namespace netkiln {
namespace {

namespace fs = std::filesystem;

std::string unless(bool succeeded) { return succeeded ? "" : std::strerror(errno); }

}  // namespace

FileStatus LocalDisk::status(const Path& path) const {
  using enum FileStatus::Kind;
  struct stat found{};
  FileStatus status{.is_link = lstat(path.c_str(), &found) == 0 && S_ISLNK(found.st_mode)};
  status.reason = unless(stat(path.c_str(), &found) == 0);
  if (!status.reason.empty()) return status;
  status.kind = S_ISREG(found.st_mode) ? File : S_ISDIR(found.st_mode) ? Folder : Other;
  status.size = found.st_size;
  status.identity = fmt::format("{}:{}", found.st_dev, found.st_ino);
  return status;
}

std::vector<std::string> LocalDisk::list(const Path& folder) const {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const Path& entry : fs::directory_iterator(folder, unreadable)) names.push_back(entry.filename());
  return names;
}

Disk::Failure LocalDisk::try_read(const Path& path, int64_t offset, std::span<std::byte> bytes) const {
  std::ifstream file(path, std::ios::binary);
  file.seekg(offset).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  return file.eof() ? "it has become shorter" : unless(file.good());
}

Disk::Failure LocalDisk::try_write(const Path& path, std::string_view bytes) {
  const std::scoped_lock lock(writing_);
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  return unless(file.good());
}

Disk::Failure LocalDisk::try_make_folder(const Path& folder) {
  const std::scoped_lock lock(writing_);
  return unless(mkdir(folder.c_str(), 0777) == 0 || (errno == EEXIST && status(folder).is_folder()));
}

Disk::Failure LocalDisk::try_rename(const Path& from, const Path& to) {
  return unless(std::rename(from.c_str(), to.c_str()) == 0);
}

void LocalDisk::remove_if_empty(const Path& folder) { rmdir(folder.c_str()); }

/// Unlike fs::temp_directory_path(), this takes an empty TMPDIR as unset, which is what other tools do.
Path LocalDisk::temporary_folder() const {
  const char* chosen = std::getenv("TMPDIR");
  return fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
}

std::string LocalDisk::host_name() const {
  utsname system{};
  uname(&system);
  return system.nodename;
}

int LocalDisk::process_id() const { return getpid(); }

bool LocalDisk::is_running(int process) const { return kill(process, 0) == 0 || errno != ESRCH; }

void LocalDisk::pause(int milliseconds) const { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

Disk::Failure LocalDisk::try_make_scratch(Path& prefix) {
  const std::scoped_lock lock(writing_);
  std::string name = prefix.string() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return unless(false);
  scratch_.insert(prefix = name);
  return {};
}

void LocalDisk::remove_scratch(const Path& folder) {
  const std::scoped_lock lock(writing_);
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  scratch_.erase(folder);
}

void LocalDisk::ignore_interruptions() {
  const std::scoped_lock lock(writing_);
  interruptible_ = false;
}

bool LocalDisk::abandon(const std::function<void()>& stop_others) {
  std::unique_lock lock(writing_);
  if (!interruptible_) return false;
  lock.release();  // It stays locked for good.
  stop_others();
  std::error_code ignored;
  for (const Path& folder : scratch_) fs::remove_all(folder, ignored);
  return true;
}

}  // namespace netkiln
