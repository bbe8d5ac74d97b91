#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <random>
#include <string>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace netkiln {

/// What a mutator draws from: mostly numbers that could be valid, and some at the edges of their types.
class Choices {
 public:
  explicit Choices(unsigned seed) : random_(seed) {}

  size_t below(size_t end) { return random_() % end; }
  template <class List>
  typename List::value_type any(const List& list) {
    return list[below(list.size())];
  }

  int64_t integer() {
    constexpr std::array<int64_t, 8> kEdges{256, 65536, 1 << 30, INT32_MAX, INT32_MIN, 1LL << 32, INT64_MAX, INT64_MIN};
    return below(4) == 0 ? any(kEdges) : static_cast<int64_t>(below(below(4) == 0 ? 32 : 9)) - 4;
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kEdges{Limits::quiet_NaN(), Limits::infinity(), Limits::max(), Limits::denorm_min()};
    return below(4) == 0 ? any(kEdges) : static_cast<float>(integer()) / 2;
  }

  /// By libFuzzer, which has the dictionary and knows what the code compared.
  static std::string mutated(std::string text) {
    const size_t size = text.size();
    text.resize(size + 32);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
    return text;
  }

 private:
  std::minstd_rand random_;
};

}  // namespace netkiln
