#pragma once

#include <string>
#include <vector>

#include "backends/gpu/language.hpp"
#include "graph/ir/scalar_op.hpp"

namespace netkiln::gpu {

/// A value in a shader, for the four elements that are computed together.
struct Operand {
  enum class Lanes : uint8_t {
    Same,  ///< `text` is a scalar, which holds for all four.
    Run,   ///< `text` is a multiple of 4, and the lanes count up from it. Such an index reads a whole quad.
    Each,  ///< `text` is a vector.
  };
  std::string text;
  DType type = DType::Int32;
  Lanes lanes = Lanes::Same;
  bool is_multiple_of_4 = false;  ///< Known only of some scalars.

  bool varies() const { return lanes != Lanes::Same; }
};

/// Spells portable operations (see portable_math.hpp) and collects statements, in either language.
class CodeWriter {
 public:
  explicit CodeWriter(const Language& language) : language_(language) {}

  Operand literal(DType type, Scalar value) const;
  Operand literal(int64_t value) const { return literal(DType::Int32, {value}); }
  /// Any operation from Cast onward, with a result of this type.
  Operand apply(Op op, DType type, const std::vector<Operand>& operands);

  /// Names a value, unless the same text has a name in this scope.
  Operand let(const std::string& text, DType type, bool is_quad);
  /// A name that can be assigned to.
  Operand variable(const Operand& initial, bool is_quad);
  void assign(const Operand& variable, const Operand& value);
  /// The operand as a vector or, if it doesn't vary, as a scalar.
  std::string spell(const Operand& operand, bool as_quad) const;
  Operand lane(const Operand& operand, int lane) const;
  std::string converted(const std::string& text, Word from, Word to, bool is_quad) const;

  void line(const std::string& text);
  /// Starts a block, such as `if (...)`.
  void open(const std::string& head);
  /// Starts a loop, and returns its counter: 0 up to `extent`, in steps.
  Operand open_loop(const Operand& extent, int step);
  /// Starts a loop that runs once for each binary digit of `extent`.
  void open_halving_loop(const Operand& extent);
  void close();
  const std::string& text() const { return text_; }

 private:
  std::string operation(Op op, DType type, const std::vector<Operand>& operands, bool is_quad) const;
  std::string wrapped(const std::string& text, DType type, bool is_quad) const;
  std::string new_name() { return "v" + std::to_string(name_count_++); }

  const Language& language_;
  std::string text_;
  /// The texts that have names, and their number at the start of each open block.
  std::vector<std::pair<std::string, std::string>> named_;
  std::vector<size_t> blocks_;
  size_t name_count_ = 0;
};

}  // namespace netkiln::gpu
