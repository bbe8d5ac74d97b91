#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "converter/disk.hpp"

namespace netkiln {

class LocalDisk : public Disk {
 public:
  FileStatus status(const Path& path) const override;
  std::vector<std::string> list(const Path& folder) const override;
  Failure try_rename(const Path& from, const Path& to) override;
  void remove_if_empty(const Path& folder) override;
  void ignore_interruptions() override;
  Path temporary_folder() const override;
  std::string host_name() const override;
  int process_id() const override;
  bool is_running(int process) const override;
  void pause(int milliseconds) const override;
  Failure try_make_scratch(Path& prefix) override;
  void remove_scratch(const Path& folder) override;

  /// For another thread that is about to end the program. It calls `stop_others`, removes the scratch folders, and
  /// lets nothing more be written. If interruptions are being ignored, it does nothing and returns false.
  bool abandon(const std::function<void()>& stop_others);

 private:
  Failure try_read(const Path& path, int64_t offset, std::span<std::byte> bytes) const override;
  Failure try_write(const Path& path, std::string_view bytes) override;
  Failure try_make_folder(const Path& folder) override;

  std::mutex writing_;
  std::set<Path> scratch_;
  bool interruptible_ = true;
};

}  // namespace netkiln
