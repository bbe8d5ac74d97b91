#include "converter/checksum.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace netkiln {

int32_t checksum(std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint32_t kFactor = 0x2c1b3c6d;
  uint32_t sum = 0;
  for (std::array<uint32_t, 2> words{}; bytes.size() >= sizeof words; bytes.remove_prefix(sizeof words)) {
    std::memcpy(words.data(), bytes.data(), sizeof words);
    sum = (std::rotl(sum, 15) ^ words[0]) * kFactor + words[1];
  }
  for (const unsigned char byte : bytes) sum = (sum ^ byte) * kFactor;
  return static_cast<int32_t>(sum);
}

}  // namespace netkiln
