#pragma once

#include <istream>
#include <memory>
#include <span>
#include <string>

#include "graph/import/file_reader.hpp"
#include "graph/ir/tensor.hpp"

namespace netkiln::importer {

class InputFile : public std::istream {
 public:
  /// Refuses, with the reason, a file that can't be read or has more than `most_bytes`.
  InputFile(const FileReader& files, const Path& path, int64_t most_bytes = INT64_MAX);

 private:
  std::unique_ptr<std::streambuf> buffer_;
};

/// Fills `bytes`, and refuses a stream that ends before that.
void read_bytes(std::istream& stream, std::span<std::byte> bytes);
/// The number of bytes from the stream's position to its end.
int64_t bytes_left(std::istream& stream);

/// Tensors of so many bytes stay in their file until they are needed.
inline constexpr int64_t kLeftInFile = 64 << 10;
/// The tensor whose bytes start at `offset`. `files` must outlive it.
Tensor tensor_in_file(const FileReader& files, const Path& path, int64_t offset, DType type, const Ints& dims);

/// Refuses a model whose weights have this many bytes in all, if that is over the limit.
void require_addressable(int64_t weight_bytes);

/// Where the files lie that a model names, such as its external data.
struct ModelFolder {
  const FileReader* files = nullptr;  ///< Null for a model that can name none.
  Path path;
  Path model;  ///< The model's own file.

  /// Refuses a location that leaves the folder. It goes by the spelling alone, since the files in a Hugging Face
  /// cache are symbolic links to another folder.
  Path locate(const std::string& location) const;
};

/// If the stream starts like something that people mistake for a model, refuses it and says what to do.
void refuse_other_formats(std::istream& stream);
/// The one such check that suits raw data, which may start with anything shorter.
void refuse_lfs_pointer(std::istream& stream);

}  // namespace netkiln::importer
