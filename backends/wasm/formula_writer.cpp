#include "backends/wasm/formula_writer.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "backends/common/template.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::wasm {
namespace {

/// The type of a lane in registers, where a boolean is a mask of 32 bits.
std::string lane_type(DType type) { return type == DType::Bool ? "int32_t" : element_type(type); }

std::string from_memory(DType type, const std::string& code) {
  return type == DType::Bool ? fmt::format("mask_of({})", code) : code;
}

std::string literal(const Expr& constant) {
  const Scalar value = constant->constant;
  if (constant->type == DType::Bool) return value.integer != 0 ? "-1" : "0";
  if (!is_float(constant->type)) {
    const bool plain = value.integer != INT64_MIN && constant->type != DType::Uint64;
    return plain ? std::to_string(value.integer) : fmt::format("{:#x}ULL", static_cast<uint64_t>(value.integer));
  }
  if (std::isnan(value.real)) return "__builtin_nanf(\"\")";
  if (std::isinf(value.real)) return value.real < 0 ? "-__builtin_inff()" : "__builtin_inff()";
  return constant->type == DType::Float32 ? fmt::format("{:#}F", static_cast<float>(value.real))
                                          : fmt::format("{:#}", value.real);
}

/// Whether an int32 that is the same in all lanes is best computed as a plain int: the arithmetic of addresses.
bool has_scalar_form(const Expr& expr) {
  const OpTraits::Kind kind = traits_of(expr->op).kind;
  const bool is_plain = kind == OpTraits::Kind::Leaf ? expr->op != Op::Argument : kind == OpTraits::Kind::Arithmetic;
  return expr->type == DType::Int32 && (is_plain || expr->op == Op::Load);
}

/// `start` + lane * `step`.
struct Progression {
  Expr start;
  Dim step;
};

std::optional<Progression> as_progression(const Expr& position, uint64_t varying) {
  if (!depends_on(position, varying)) return Progression{position, 0};
  if (position->op == Op::Coordinate) return Progression{typed(0, DType::Int32), 1};
  if (position->op != Op::Add && position->op != Op::Sub && position->op != Op::Mul) return std::nullopt;
  const auto left = as_progression(position->operands[0], varying);
  const auto right = left ? as_progression(position->operands[1], varying) : std::nullopt;
  if (!left || !right) return std::nullopt;
  const Expr start = binary(position->op, left->start, right->start);
  if (position->op != Op::Mul)
    return Progression{start, position->op == Op::Add ? left->step + right->step : left->step - right->step};
  if (const auto factor = as_dim(position->operands[1])) return Progression{start, left->step * *factor};
  if (const auto factor = as_dim(position->operands[0])) return Progression{start, right->step * *factor};
  return std::nullopt;
}

/// The function of arithmetic.hpp that is `x < y ? y : x` or `y < x ? y : x`, if the Select is one of those.
std::optional<std::string_view> as_bound(const Expr& choice) {
  if (choice->op != Op::Select || choice->type != DType::Float32 || choice->operands[0]->op != Op::Less) return {};
  const std::vector<Expr>& compared = choice->operands[0]->operands;
  if (compared == std::vector{choice->operands[2], choice->operands[1]}) return "at_least";
  if (compared == std::vector{choice->operands[1], choice->operands[2]}) return "at_most";
  return std::nullopt;
}

/// True is -1 in a mask, which reverses the order of booleans.
Op on_masks(Op op, DType type) {
  if (type != DType::Bool || (op != Op::Min && op != Op::Max)) return op;
  return op == Op::Min ? Op::And : Op::Or;
}

}  // namespace

std::string FormulaWriter::close() {
  std::string code = std::move(scopes_.back().code);
  scopes_.pop_back();
  return code;
}

void FormulaWriter::bind_coordinate(size_t axis, const std::string& name) {
  scopes_.back().scalars[coordinate(axis)] = name;
}

void FormulaWriter::bind_coordinates(const std::vector<size_t>& axes, const Shape& shape, const std::string& position) {
  if (axes.empty()) return;
  scopes_.back().code += fmt::format("int rest = {};\n", position);
  for (size_t k = axes.size(); k-- > 0;) {
    const std::string code =
        k == 0 ? "rest" : fmt::format("take(rest, {})", scalar(typed(shape[axes[k]], DType::Int32)));
    bind_coordinate(axes[k], declare(scopes_.size() - 1, "int", code));
  }
}

void FormulaWriter::bind_lanes(size_t axis) { scopes_.back().varying |= coordinate_bit(axis); }

void FormulaWriter::bind_elements(const Expr& leaf, const std::string& code) {
  if (leaf->op != Op::Fold) scopes_.back().varying |= leaf->variables & ~kLoadBit;
  scopes_.back().vectors[leaf] = declare(scopes_.size() - 1, "auto", from_memory(leaf->type, code));
}

std::string FormulaWriter::elements(const Expr& formula) {
  return formula->type == DType::Bool ? fmt::format("bytes_of({})", vector(formula)) : vector(formula);
}

std::string FormulaWriter::pointer(Value tensor) {
  if (!pointers_.contains(tensor)) pointers_[tensor] = declare(0, "auto*", buffers_.input(tensor));
  return pointers_.at(tensor);
}

size_t FormulaWriter::scope_of(const Expr& expr) const {
  size_t scope = scopes_.size() - 1;
  while (scope > 0 && !depends_on(expr, scopes_[scope].variables)) --scope;
  return scope;
}

uint64_t FormulaWriter::varying() const {
  uint64_t variables = 0;
  for (const Scope& scope : scopes_) variables |= scope.varying;
  return variables;
}

std::string FormulaWriter::declare(size_t scope, std::string_view type, const std::string& code) {
  std::string name = fmt::format("v{}", variable_count_++);
  scopes_[scope].code += fmt::format("const {} {} = {};\n", type, name, code);
  return name;
}

std::string FormulaWriter::vector(const Expr& expr) {
  const bool in_table = (numbers_from_table_ && bytes_of(expr->type) == 4) || arguments_.contains(expr);
  if (expr->op == Op::Constant && !in_table) return fmt::format("splat<{}>({})", lane_type(expr->type), literal(expr));
  const size_t scope = scope_of(expr);
  if (!scopes_[scope].vectors.contains(expr)) {
    const std::string name = expr->op == Op::Fold ? write_fold(expr) : declare(scope, "auto", spell_vector(expr));
    scopes_[scope].vectors[expr] = name;
  }
  return scopes_[scope].vectors.at(expr);
}

std::string FormulaWriter::scalar(const Expr& expr) {
  if (expr->op == Op::Constant) return fmt::format("int{{{}}}", literal(expr));
  if (!has_scalar_form(expr)) return vector(expr) + "[0]";
  const size_t scope = scope_of(expr);
  if (!scopes_[scope].scalars.contains(expr)) {
    const std::string name = declare(scope, "int", spell_scalar(expr));
    scopes_[scope].scalars[expr] = name;
  }
  return scopes_[scope].scalars.at(expr);
}

std::string FormulaWriter::spell_scalar(const Expr& expr) {
  if (expr->op == Op::Size) return buffers_.size(expr->size);
  if (expr->op == Op::Load) {
    const std::string position = scalar(flat_position(expr->operands, expr->source->shape));
    return fmt::format("{}[{}]", pointer(expr->source), position);
  }
  invariant(!expr->operands.empty(), "a formula uses a variable that its kernel doesn't provide");
  std::vector<std::string> operands;
  for (const Expr& operand : expr->operands) operands.push_back(scalar(operand));
  return fmt::format("{}({})", name_of(expr->op), fmt::join(operands, ", "));
}

std::string FormulaWriter::spell_argument(const Expr& number) {
  const std::string type = lane_type(number->type);
  const int bytes = bytes_of(number->type);
  if (bytes < 4) return fmt::format("splat<{}>({})", type, buffers_.run_time_size(number->constant.integer));
  const int64_t bits = bit_cast(number, bytes == 4 ? DType::Int32 : DType::Int64)->constant.integer;
  std::string word = buffers_.run_time_size(static_cast<int32_t>(bits));
  if (bytes == 8) word = fmt::format("wide_size({}, {})", buffers_.run_time_size(bits >> 32), word);
  return fmt::format("bits_as<vec<{}>>(splat({}))", type, word);
}

std::string FormulaWriter::spell_vector(const Expr& expr) {
  if (expr->op == Op::Constant) return spell_argument(expr);
  if (expr->op == Op::Coordinate && varies(expr)) return "lane_positions(column, count)";
  if (has_scalar_form(expr) && !varies(expr) && expr->op != Op::Load) return fmt::format("splat({})", scalar(expr));
  if (expr->op == Op::Size && expr->type == DType::Int64) {
    // A slot holds the low half of a size. Arithmetic on sizes can need the high half too.
    const Dim high = floor_div(expr->size, int64_t{1} << 32);
    return fmt::format("splat(wide_size({}, {}))", buffers_.size(high), buffers_.size(expr->size));
  }
  if (expr->op == Op::Size) {
    return fmt::format("splat<{}>({}{})", lane_type(expr->type), expr->type == DType::Bool ? "-" : "",
                       buffers_.size(expr->size));
  }
  if (expr->op == Op::Load) return from_memory(expr->type, spell_load(expr));
  if (expr->op == Op::Cast) return spell_cast(expr);
  invariant(!expr->operands.empty(), "a formula uses an argument that its kernel doesn't provide");

  const Expr& last = expr->operands.back();
  if (expr->op == Op::BitCast) {
    const std::string bits = fmt::format("bits_as<vec<{}>>({})", element_type(expr->type), elements(last));
    return from_memory(expr->type, bits);
  }
  if ((expr->op == Op::ShiftLeft || expr->op == Op::ShiftRight) && expr->type == DType::Int32 && !varies(last)) {
    const std::string shifted = vector(expr->operands[0]);
    return fmt::format("{}({}, {})", name_of(expr->op), shifted, scalar(last));
  }
  if (const auto bound = as_bound(expr)) {
    const std::string kept = vector(last);
    return fmt::format("{}({}, {})", *bound, kept, vector(expr->operands[1]));
  }
  std::vector<std::string> operands;
  for (const Expr& operand : expr->operands) operands.push_back(vector(operand));
  if (last->type == DType::Bool && (expr->op == Op::Less || expr->op == Op::LessEqual))
    std::swap(operands[0], operands[1]);
  std::string_view function = name_of(on_masks(expr->op, expr->type));
  if (last->type == DType::Float32 && last->op == Op::Constant && !std::isnan(last->constant.real)) {
    if (expr->op == Op::Min) function = "at_most";
    if (expr->op == Op::Max) function = "at_least";
  }
  return fmt::format("{}({})", function, fmt::join(operands, ", "));
}

std::string FormulaWriter::spell_load(const Expr& load) {
  const Expr position = flat_position(load->operands, load->source->shape);
  const std::string data = pointer(load->source);
  const auto lanes = as_progression(position, varying());
  if (!lanes) return fmt::format("gather({}, {}, count)", data, vector(position));
  const std::string start = scalar(lanes->start);
  if (lanes->step == 0) return fmt::format("splat({}[{}])", data, start);
  if (lanes->step == 1) return fmt::format("load({} + {} + column)", data, start);
  return fmt::format("load_strided({0} + {1} + column * {2}, {2}, count)", data, start,
                     scalar(typed(lanes->step, DType::Int32)));
}

std::string FormulaWriter::spell_cast(const Expr& cast) {
  const Expr& x = cast->operands[0];
  if (cast->type == DType::Bool) return vector(~equal(x, 0));
  const std::string lanes = x->type == DType::Bool ? fmt::format("{} & 1", vector(x)) : vector(x);
  return fmt::format("cast<{}>({})", lane_type(cast->type), lanes);
}

std::string FormulaWriter::write_fold_of_row(const Expr& fold, size_t column_axis, int64_t most_columns) {
  const std::string totals = fmt::format("totals{}", variable_count_++);
  const std::string total = totals + "[(column - first_column) >> 2]";
  const auto over_columns = [](const std::string& body) {
    return fill_template("for (int column = first_column; column < end_column; column += 4) {\n  {{body}}\n}\n",
                         {{"body", body}});
  };
  const std::string nothing = vector(constant(fold->type, identity_of(fold->combine, fold->type)));
  scopes_.back().code += fmt::format("vec<{}> {}[{}];\n", lane_type(fold->type), totals, (most_columns + 3) / 4);
  scopes_.back().code += over_columns(fmt::format("{} = {};", total, nothing));

  std::vector<std::string> loops;
  Expr term = fold;
  for (; term->op == Op::Fold && term->combine == fold->combine &&
         !depends_on(term->operands[0], coordinate_bit(column_axis));
       term = Expr(term->operands[1])) {
    const std::string step = fmt::format("k{}", variable_count_++);
    loops.push_back(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", step, scalar(term->operands[0])));
    open(counter_bit(term->id));
    scopes_.back().scalars[counter(term->id)] = step;
  }
  open(coordinate_bit(column_axis));
  bind_lanes(column_axis);
  const std::string sum = fmt::format("{0} = {1}({0}, {2});", total, name_of(fold->combine), vector(term));
  std::string code = over_columns("const int count = lanes_below(columns, column);\n" + close() + sum);
  for (const std::string& loop : std::views::reverse(loops))
    code = loop + fill_template(" {\n  {{body}}\n}\n", {{"body", close() + code}});
  scopes_.back().code += code;
  return total;
}

std::string FormulaWriter::write_fold(const Expr& fold) {
  // The loop belongs to an outer scope if it doesn't depend on the inner ones, so set those aside.
  const auto own_end = scopes_.begin() + static_cast<ptrdiff_t>(scope_of(fold)) + 1;
  std::vector<Scope> inner(std::make_move_iterator(own_end), std::make_move_iterator(scopes_.end()));
  scopes_.erase(own_end, scopes_.end());

  const Expr& extent = fold->operands[0];
  const Expr nothing = constant(fold->type, identity_of(fold->combine, fold->type));
  Expr term = fold->operands[1];
  std::string limit;
  if (varies(extent)) {
    // Lanes that have finished repeat their last term's loads, and drop it.
    const Expr step = counter(fold->id);
    term = replaced(term, step, max(min(step, extent - 1), 0));
    term = select(step < extent, term, nothing);
    limit = fmt::format("__builtin_reduce_max(first_lanes({}, count, 0))", vector(extent));
  } else {
    limit = scalar(extent);
  }
  const std::string total = fmt::format("total{}", variable_count_);
  const std::string step = fmt::format("k{}", variable_count_++);
  open(counter_bit(fold->id));
  scopes_.back().scalars[counter(fold->id)] = step;
  const std::string value = vector(term);
  const std::string body =
      close() + fmt::format("{0} = {1}({0}, {2});", total, name_of(on_masks(fold->combine, fold->type)), value);
  scopes_.back().code +=
      fmt::format("auto {0} = {1};\nfor (int {2} = 0; {2} < {3}; ++{2}) {{\n", total, vector(nothing), step, limit);
  scopes_.back().code += fill_template("  {{body}}\n}\n", {{"body", body}});

  std::ranges::move(inner, std::back_inserter(scopes_));
  return total;
}

}  // namespace netkiln::wasm
