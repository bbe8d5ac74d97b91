#include "backends/common/files.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "graph/ir/error.hpp"

namespace netkiln {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) refuse("cannot read {}: {}", path.string(), std::strerror(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  if (!file) refuse("cannot write {}: {}", path.string(), std::strerror(errno));
}

ScratchFolder::ScratchFolder(const fs::path& parent) {
  std::string name = parent / ".netkiln-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) refuse("cannot make a folder in {}: {}", parent.string(), std::strerror(errno));
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace netkiln
