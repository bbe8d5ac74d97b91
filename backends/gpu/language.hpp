#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "graph/ir/dtype.hpp"

namespace netkiln::gpu {

/// The types that shaders compute in. Narrow integers are an Int that is kept in their range, and bool is 0 or 1.
enum class Word : uint8_t { Float, Int, Unsigned };

inline Word word_of(DType type) {
  if (is_float(type)) return Word::Float;
  return type == DType::Uint32 || type == DType::Uint64 ? Word::Unsigned : Word::Int;
}

/// In memory, unsigned numbers are an Int's bits.
inline Word stored_word_of(DType type) { return is_float(type) ? Word::Float : Word::Int; }

/// Where GLSL and WGSL differ, as format strings. Both spell conversions, operators and other functions alike.
struct Language {
  std::array<std::string_view, 3> scalars, quads;  ///< The types, by Word.
  std::array<std::string_view, 3> suffixes;        ///< Of literals, by Word.
  std::string_view constant, value, variable;      ///< Declarations: type, name, value.
  std::string_view member;                         ///< Of the uniform block: name.
  std::string_view parameter;                      ///< Type, name.
  std::string_view function;                       ///< Result type, name, parameters.
  std::string_view choose, choose_lanes;           ///< Integer condition, then, otherwise.
  std::array<std::string_view, 3> compare_lanes;   ///< Equal, less and less or equal, giving booleans: a, b.
  std::string_view float_to_bits, bits_to_float;   ///< Operand, result type.
  std::string_view round_to_even;                  ///< A function's name.

  std::string_view type(Word word, bool is_quad) const {
    return (is_quad ? quads : scalars)[static_cast<size_t>(word)];
  }
};

}  // namespace netkiln::gpu
