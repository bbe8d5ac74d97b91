#pragma once

#include "backends/wasm/formula_writer.hpp"

// A Call's formulas, as the lambdas that its kernel takes. Their templates are in templates/wasm/formulas.

namespace netkiln::wasm {

/// An `Output` of templates/wasm/lib/output.hpp, for rows like those of `result` that lie at `data`.
std::string write_output(FormulaWriter& writer, BufferInjector& buffers, const Expr& formula, Value result,
                         const std::string& data, const std::optional<Dim>& pitch);

/// Attention's scores have the result's axes, with keys in place of its last.
std::string write_score(FormulaWriter& writer, const Expr& score, const Shape& result);

/// An int32 for each row of such scores.
std::string write_per_query(FormulaWriter& writer, const Expr& formula, const Shape& result);

/// Writes a row of a product's left operand, which has the result's axes, with `length` in place of its last.
std::string write_row(FormulaWriter& writer, const Expr& element, const Shape& result, const std::string& length);

/// A formula of kept_decoding(), for templates/wasm/lib/stored_product.hpp.
std::string write_weights(FormulaWriter& writer, const Expr& element);

/// Recurrent's formulas: `gated_hidden` returns its value, and `update` stores all states once it has computed them.
std::string write_cell(FormulaWriter& writer, const Call& call, const std::string& role);

}  // namespace netkiln::wasm
