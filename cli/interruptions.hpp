#pragma once

#include <thread>

#include "cli/local_disk.hpp"

namespace netkiln {

/// While one exists, SIGINT and its like end the child processes and remove the scratch folders before they end the
/// program. They do nothing once the output is being moved into place.
class Interruptions {
 public:
  explicit Interruptions(LocalDisk& disk);
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;
  ~Interruptions();

 private:
  std::thread watcher_;
};

}  // namespace netkiln
