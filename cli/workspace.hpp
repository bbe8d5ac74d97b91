#pragma once

#include <mutex>
#include <thread>

#include "backends/common/files.hpp"

namespace netkiln {

/// While one exists, all temporary files lie in one folder, those of child processes too. SIGINT and its like
/// end the children and remove that folder before they end the program.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  /// An interruption waits until the result has gone.
  [[nodiscard]] std::unique_lock<std::mutex> defer_interruptions() { return std::unique_lock(busy_); }

 private:
  void watch();

  ScratchFolder folder_;
  std::mutex busy_;
  std::thread watcher_;
};

}  // namespace netkiln
