#pragma once

#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

namespace netkiln::importer {

/// Refuses, with the reason, a file that can't be read or has more than `most_bytes`.
std::ifstream open_file(const std::filesystem::path& path, int64_t most_bytes);
/// Fills `bytes`, and refuses a stream that ends before that.
void read_bytes(std::istream& stream, std::span<std::byte> bytes);
/// The number of bytes from the stream's position to its end.
int64_t bytes_left(std::istream& stream);

/// Refuses a model whose weights have this many bytes in all, if that is over the limit.
void require_addressable(int64_t weight_bytes);

/// A file that a model names, such as its external data. Refuses a location that leaves the model's folder. It goes
/// by the spelling alone, since the files in a Hugging Face cache are symbolic links to another folder.
std::filesystem::path file_beside_model(const std::filesystem::path& folder, const std::string& location);

/// If the stream starts like something that people mistake for a model, refuses it and says what to do.
void refuse_other_formats(std::istream& stream);
/// The one such check that suits raw data, which may start with anything shorter.
void refuse_lfs_pointer(std::istream& stream);

}  // namespace netkiln::importer
