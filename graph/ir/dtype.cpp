#include "graph/ir/dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace netkiln {
namespace {

struct TypeRow {
  std::string_view name;
  int bytes;
};

constexpr std::array<TypeRow, 12> kTypes{{{"float32", 4},
                                          {"float64", 8},
                                          {"float16", 2},
                                          {"int8", 1},
                                          {"int16", 2},
                                          {"int32", 4},
                                          {"int64", 8},
                                          {"uint8", 1},
                                          {"uint16", 2},
                                          {"uint32", 4},
                                          {"uint64", 8},
                                          {"bool", 1}}};

template <class Integer>
int64_t truncate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return static_cast<int64_t>(Limits::min());
  if (value >= static_cast<double>(Limits::max())) return static_cast<int64_t>(Limits::max());
  return static_cast<int64_t>(static_cast<Integer>(value));
}

}  // namespace

std::string_view name_of(DType type) { return kTypes[static_cast<size_t>(type)].name; }
int bytes_of(DType type) { return kTypes[static_cast<size_t>(type)].bytes; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto row = std::ranges::find(kTypes, name, &TypeRow::name);
  if (row == kTypes.end()) return std::nullopt;
  return static_cast<DType>(row - kTypes.begin());
}

Scalar narrow(Scalar value, DType type) {
  switch (type) {
    case DType::Float32: return {.real = static_cast<float>(value.real)};
    case DType::Float16: return {.real = from_half_bits(to_half_bits(value.real))};
    case DType::Int8: return {static_cast<int8_t>(value.integer)};
    case DType::Int16: return {static_cast<int16_t>(value.integer)};
    case DType::Int32: return {static_cast<int32_t>(value.integer)};
    case DType::Uint8: return {static_cast<uint8_t>(value.integer)};
    case DType::Uint16: return {static_cast<uint16_t>(value.integer)};
    case DType::Uint32: return {static_cast<uint32_t>(value.integer)};
    case DType::Bool: return {value.integer != 0 ? 1 : 0};
    case DType::Float64:
    case DType::Int64:
    case DType::Uint64: break;
  }
  return value;
}

Scalar convert(Scalar value, DType from, DType to) {
  if (is_float(from) == is_float(to)) return narrow(value, to);
  if (is_float(to)) {
    // Straight from the integer, so that the result is rounded only once.
    const auto rounded = [&](auto integer) -> Scalar {
      return {.real = to == DType::Float32 ? static_cast<float>(integer) : static_cast<double>(integer)};
    };
    return narrow(from == DType::Uint64 ? rounded(static_cast<uint64_t>(value.integer)) : rounded(value.integer), to);
  }
  switch (to) {
    case DType::Bool: return {value.real != 0 ? 1 : 0};
    case DType::Int64: return {truncate<int64_t>(value.real)};
    case DType::Uint64: return {truncate<uint64_t>(value.real)};
    case DType::Uint32: return {truncate<uint32_t>(value.real)};
    default: return narrow({truncate<int32_t>(value.real)}, to);
  }
}

void convert_all(std::span<const Scalar> values, DType from, DType to, std::span<Scalar> results) {
  if (is_float(from) != is_float(to)) {
    std::ranges::transform(values, results.begin(), [=](Scalar value) { return convert(value, from, to); });
  } else {
    std::ranges::transform(values, results.begin(), [=](Scalar value) { return narrow(value, to); });
  }
}

Scalar lowest_of(DType type) {
  if (is_float(type)) return {.real = -HUGE_VAL};
  return is_signed_integer(type) ? Scalar{-highest_of(type).integer - 1} : Scalar{0};
}

Scalar highest_of(DType type) {
  if (is_float(type)) return {.real = HUGE_VAL};
  return is_signed_integer(type) ? Scalar{INT64_MAX >> (64 - 8 * bytes_of(type))} : narrow({-1}, type);
}

// WebAssembly has no _Float16, and going by way of float would round twice.
uint16_t to_half_bits(double value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  if (std::isnan(value)) return sign | 0x7e00 | (bits >> 42 & 0x3ff);
  if (std::abs(value) >= 65520) return sign | 0x7c00;
  if (std::abs(value) < 0x1p-14) return sign | static_cast<int>(std::nearbyint(std::abs(value) * 0x1p24));
  // To nearest, with ties to even. A carry out of the fraction raises the exponent, as it should.
  const uint64_t rounded = (bits + (uint64_t{1} << 41) - 1 + (bits >> 42 & 1)) >> 42;
  return sign | (rounded - ((1023 - 15) << 10));
}

float from_half_bits(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fff;
  // The product moves the exponent to float's bias, and normalises a subnormal on the way.
  const float value = magnitude >= 0x7c00 ? std::bit_cast<float>(0x7f800000 | magnitude << 13)
                                          : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  return bits & 0x8000 ? -value : value;
}

}  // namespace netkiln
