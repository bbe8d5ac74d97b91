#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace netkiln {

/// Float16 occurs in files and as the declared type of inputs and outputs. Inside a graph it is Float32.
enum class DType : uint8_t {
  Float32,
  Float64,
  Float16,
  Int8,
  Int16,
  Int32,
  Int64,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
  Bool
};

/// The name in JSON graphs and in the JavaScript API, such as `float32`.
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);
inline std::string_view format_as(DType type) { return name_of(type); }

int bytes_of(DType type);
inline bool is_float(DType type) { return type <= DType::Float16; }
inline bool is_signed_integer(DType type) { return type >= DType::Int8 && type <= DType::Int64; }
inline bool is_unsigned_integer(DType type) { return type >= DType::Uint8 && type <= DType::Uint64; }
inline bool is_integer(DType type) { return is_signed_integer(type) || is_unsigned_integer(type); }
/// The type in which a graph computes values of a declared type.
inline DType computed_as(DType type) { return type == DType::Float16 ? DType::Float32 : type; }

/// One element of any type: `real` for floats, else `integer`, which holds a uint64's bits.
union Scalar {
  int64_t integer = 0;
  double real;
};

/// Rounds or wraps a value to what `type` can hold.
Scalar narrow(Scalar value, DType type);
/// ONNX's Cast. A float goes to an integer by truncation, saturating at 32 or 64 bits, and NaN gives 0.
Scalar convert(Scalar value, DType from, DType to);
void convert_all(std::span<const Scalar> values, DType from, DType to, std::span<Scalar> results);
/// Minus and plus infinity for floats.
Scalar lowest_of(DType type);
Scalar highest_of(DType type);

uint16_t to_half_bits(double value);
float from_half_bits(uint16_t bits);

}  // namespace netkiln
