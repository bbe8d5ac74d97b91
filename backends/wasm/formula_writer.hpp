#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "backends/common/varying_numbers.hpp"
#include "backends/wasm/buffer_injector.hpp"

namespace netkiln::wasm {

/// Writes formulas as C++ over templates/wasm/lib/arithmetic.hpp, four lanes at a time.
///
/// The code lands in nested scopes, one for each loop of the template. Every operation goes to the outermost scope
/// that has its variables, so what doesn't change in a loop is computed before it.
class FormulaWriter {
 public:
  /// `arguments` come from the step's table.
  FormulaWriter(BufferInjector& buffers, const Numbers& arguments)
      : buffers_(buffers), arguments_(arguments), scopes_(1) {}

  /// From now on, so do all 32-bit numbers. V8 then keeps them in registers, and quantised layers that
  /// differ only in their scales and zero points share a kernel.
  void take_numbers_from_table() { numbers_from_table_ = true; }

  /// Opens a scope for the variables in the mask, and closes the innermost, returning its statements.
  void open(uint64_t variables) { scopes_.push_back({variables}); }
  std::string close();

  /// Names a coordinate that the template's loop provides.
  void bind_coordinate(size_t axis, const std::string& name);
  /// Takes the coordinates of `axes`, sized by `shape`, apart from the int `position`.
  void bind_coordinates(const std::vector<size_t>& axes, const Shape& shape, const std::string& position);
  /// The lanes are neighbours along this axis. The template names the first `column`, and has `count` of them.
  void bind_lanes(size_t axis);
  /// Gives a leaf's four elements, spelt as they are in memory.
  void bind_elements(const Expr& leaf, const std::string& code);

  /// The formula's four elements, ready to be stored.
  std::string elements(const Expr& formula);
  /// An int32 that is the same in all lanes, as an int.
  std::string scalar(const Expr& expr);
  /// Turns a Fold inside out, for a template whose innermost scope is a row. The fold's loops then go around one over
  /// the columns, which adds to an array of `most_columns` totals, so a term's addresses and weights are computed once.
  /// Returns the totals' elements, for bind_elements().
  std::string write_fold_of_row(const Expr& fold, size_t column_axis, int64_t most_columns);

  /// A variable of the outermost scope.
  std::string pointer(Value tensor);

 private:
  struct Scope {
    uint64_t variables = 0;
    uint64_t varying = 0;  ///< Those that differ from lane to lane.
    std::string code;
    std::unordered_map<Expr, std::string> vectors, scalars;
  };

  size_t scope_of(const Expr& expr) const;
  uint64_t varying() const;
  bool varies(const Expr& expr) const { return depends_on(expr, varying()); }
  std::string declare(size_t scope, std::string_view type, const std::string& code);

  std::string vector(const Expr& expr);
  std::string spell_vector(const Expr& expr);
  std::string spell_argument(const Expr& number);
  std::string spell_scalar(const Expr& expr);
  std::string spell_load(const Expr& load);
  std::string spell_cast(const Expr& cast);
  std::string write_fold(const Expr& fold);

  BufferInjector& buffers_;
  const Numbers& arguments_;
  std::vector<Scope> scopes_;
  std::unordered_map<Value, std::string> pointers_;
  int variable_count_ = 0;
  bool numbers_from_table_ = false;
};

}  // namespace netkiln::wasm
