// Turns a formula into a function that computes four neighbours along the last axis. What doesn't depend on that axis
// stays scalar, and a load fetches a whole quad where its index is known to run along one.

#include "backends/gpu/formula.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "backends/gpu/code_writer.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/gpu/portable_math.hpp"
#include "backends/gpu/sorting.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::gpu {
namespace {

using Lanes = Operand::Lanes;

/// A Concat's formula: only one of its loads is needed.
bool chooses_a_load(const Expr& x) {
  return x->op == Op::Load || (x->op == Op::Select && chooses_a_load(x->operands[1]) && chooses_a_load(x->operands[2]));
}

/// Whether a fold's counter walks along the rows of what it reads.
bool walks_along_rows(const Expr& fold) {
  const Expr& body = fold->operands[1];
  const auto walks = [&](const Expr& element) {
    if (element->operands.empty()) return false;
    const Expr& column = element->operands.back();
    const Expr step = counter(fold->id);
    return column == step || (column->op == Op::Add && std::ranges::count(column->operands, step) == 1);
  };
  return !depends_on(body, kFoldBit) && std::ranges::any_of(loads_of(body), walks);
}

/// The exponent, for an int32 power of two that isn't small enough to be a literal.
std::optional<int> power_of_two(const Expr& x) {
  const bool is_large = x->op == Op::Constant && x->type == DType::Int32 && x->constant.integer > 4;
  const auto number = static_cast<uint64_t>(x->constant.integer);
  return is_large && std::has_single_bit(number) ? std::optional(std::countr_zero(number)) : std::nullopt;
}

class FunctionWriter {
 public:
  FunctionWriter(const FormulaFunction& function, const Language& language, UniformInjector& uniforms)
      : function_(function), language_(language), uniforms_(uniforms), code_(language) {
    if (!function.shape.empty()) lane_variables_ |= coordinate_bit(function.shape.size() - 1);
  }

  std::string write() && {
    const auto parameter = [&](Word word, bool is_quad, std::string_view name) {
      return fmt::format(fmt::runtime(language_.parameter), language_.type(word, is_quad), name);
    };
    std::string parameters = parameter(Word::Int, false, "row") + ", " + parameter(Word::Int, false, "quad");
    if (function_.result_type) parameters += ", " + parameter(stored_word_of(*function_.result_type), true, "value");
    const DType type = function_.formula->type;
    const Word stored = stored_word_of(type);
    code_.open(fmt::format(fmt::runtime(language_.function), language_.type(stored, true), function_.name, parameters));

    const Operand result = zero_in_padding(emit(portable(function_.formula)));
    code_.line(fmt::format("return {};", code_.converted(code_.spell(result, true), word_of(type), stored, true)));
    code_.close();
    return code_.text();
  }

 private:
  Operand emit(const Expr& x) {
    if (const auto found = emitted_.find(x); found != emitted_.end()) return found->second;
    const Operand operand = compute(x);
    return emitted_[x] = operand;
  }

  Operand compute(const Expr& x) {
    switch (x->op) {
      case Op::Constant: return number(x);
      case Op::Size: return size(x->size, x->type);
      case Op::Coordinate: return coordinate_along(x->id);
      case Op::Counter: throw Bug("a counter is used outside its fold");
      case Op::Argument:
        return from_stored(function_.result_type ? "value" : fmt::format("argument({}, row, quad)", x->id), x->type);
      case Op::FromHalfBits: uniforms_.use_halves(); break;
      case Op::Load: return load_of(x);
      case Op::Fold: return x->id == kSearchLoop ? search_of(x) : fold_of(x);
      case Op::Div:
      case Op::Rem:
        if (const auto bits = power_of_two(x->operands[1])) return shifted(x->op, emit(x->operands[0]), *bits);
        break;
      case Op::Select:
        if (chooses_a_load(x) && !emit(x->operands[0]).varies()) return branch_of(x);
        break;
      default: break;
    }
    std::vector<Operand> operands;
    operands.reserve(x->operands.size());
    for (const Expr& operand : x->operands) operands.push_back(emit(operand));
    return code_.apply(x->op, x->type, operands);
  }

  Operand number(const Expr& x) {
    // Most int32 constants are sizes or offsets.
    if (x->type == DType::Int32) {
      return std::abs(x->constant.integer) > 4 ? size(x->constant.integer, x->type)
                                               : code_.literal(x->type, x->constant);
    }
    const auto bits = uniforms_.argument(x);
    if (!bits) return code_.literal(x->type, x->constant);
    if (word_of(x->type) == Word::Int) return {*bits, x->type};
    const std::string natural = code_.converted(*bits, Word::Int, Word::Unsigned, false);
    return code_.let(is_float(x->type) ? fmt::format("from_bits({})", natural) : natural, x->type, false);
  }

  Operand size(const Dim& value, DType type) {
    return {uniforms_.size(value), type, Lanes::Same, type == DType::Int32 && fills_quads(value)};
  }

  /// A natural number's quotient or remainder by a power of two. GPUs take dozens of steps to divide by a uniform.
  Operand shifted(Op op, Operand x, int bits) {
    const bool is_run = x.lanes == Lanes::Run;
    if (is_run) x = {x.text};
    Operand result = op == Op::Div ? code_.apply(Op::ShiftRight, x.type, {x, size(bits, x.type)})
                                   : code_.apply(Op::And, x.type, {x, size((1 << bits) - 1, x.type)});
    if (is_run && op == Op::Rem) result.lanes = Lanes::Run;
    return result;
  }

  Operand from_stored(const std::string& quad, DType type) {
    return code_.let(code_.converted(quad, stored_word_of(type), word_of(type), true), type, true);
  }

  Operand only_below(const Operand& position, const Operand& end, const Operand& value, const Operand& otherwise) {
    return code_.apply(Op::Select, value.type, {code_.apply(Op::Less, DType::Bool, {position, end}), value, otherwise});
  }

  /// The lanes past the last column compute too, from whatever lies beyond the tensors.
  Operand zero_in_padding(const Operand& value) {
    const Dim columns = columns_of(function_.shape);
    if (fills_quads(columns)) return value;
    return only_below(column(), {uniforms_.size(columns)}, value, code_.literal(value.type, {}));
  }

  static Operand column() { return {"(quad * 4)", DType::Int32, Lanes::Run}; }

  Operand coordinate_along(size_t axis) {
    const Shape leading = leading_axes(function_.shape);
    if (axis == leading.size()) return column();
    // Each axis divides what the next one left, so that they share the work.
    Operand rest{"row"};
    for (size_t inner = leading.size() - 1; inner > axis; --inner) {
      if (leading[inner] != 1) rest = code_.apply(Op::Div, DType::Int32, {rest, emit(leading[inner])});
    }
    if (product(leading, 0, axis) == 1) return rest;
    const Operand length = emit(leading[axis]);
    const Operand quotient = code_.apply(Op::Div, DType::Int32, {rest, length});
    return code_.apply(Op::Sub, DType::Int32, {rest, code_.apply(Op::Mul, DType::Int32, {quotient, length})});
  }

  static Expr row_in(const Index& index, const Shape& shape) {
    const Shape leading = leading_axes(shape);
    return flat_position(sublist(index, 0, leading.size()), leading);
  }

  /// Elementwise work then needs no coordinates.
  bool is_own_row(const Expr& row) const {
    const auto read = as_affine(row, function_.shape.size());
    const auto own = as_affine(row_in(coordinates(function_.shape), function_.shape), function_.shape.size());
    return read && own && row->op != Op::Constant && read->offset == 0 && read->steps == own->steps;
  }

  Operand load_of(const Expr& x) {
    const std::string tensor = uniforms_.read(x->source);
    const Expr row_formula = row_in(x->operands, x->source->shape);
    const Operand row = is_own_row(row_formula) ? Operand{"row"} : emit(row_formula);
    const Expr column_formula = x->operands.empty() ? typed(0, DType::Int32) : x->operands.back();
    const auto fetch = [&](const Operand& at_row, const Operand& at_column) {
      const std::string quad = at_column.text == column().text ? "quad" : at_column.text + " >> 2u";
      return from_stored(fmt::format("{}({}, {})", tensor, at_row.text, quad), x->type);
    };
    const auto element = [&](const Operand& at_row, const Operand& at_column) {
      return fmt::format("{}[{} & 3]", fetch(at_row, at_column).text, at_column.text);
    };

    // Neighbours in one quad, as in an unrolled sum, share their fetch.
    for (int lane = 1; lane < 4 && !row.varies() && column_formula->op == Op::Add; ++lane) {
      if (!is_number(column_formula->operands[1], lane)) continue;
      const Operand start = emit(column_formula->operands[0]);
      if (start.is_multiple_of_4) return code_.lane(fetch(row, start), lane);
    }
    const Operand at = emit(column_formula);
    if (!row.varies() && at.lanes == Lanes::Run) return fetch(row, at);
    if (!row.varies() && at.is_multiple_of_4) return code_.lane(fetch(row, at), 0);
    if (!row.varies() && !at.varies()) return code_.let(element(row, at), x->type, false);
    std::array<std::string, 4> lanes;
    for (int lane = 0; lane < 4; ++lane) lanes[lane] = element(code_.lane(row, lane), code_.lane(at, lane));
    return code_.let(fmt::format("{}({})", language_.type(word_of(x->type), true), fmt::join(lanes, ", ")), x->type,
                     true);
  }

  Operand branch_of(const Expr& x) {
    const Operand result = code_.variable(code_.literal(x->type, {}), depends_on(without_blocks(x), lane_variables_));
    const std::array heads{fmt::format("if ({} != 0)", emit(x->operands[0]).text), std::string("else")};
    for (size_t arm = 0; arm < 2; ++arm) {
      const auto outside = emitted_;
      code_.open(heads[arm]);
      code_.assign(result, emit(x->operands[1 + arm]));
      code_.close();
      emitted_ = outside;
    }
    return result;
  }

  /// Computes, ahead of a loop, the parts of its body that depend on none of these counters.
  void hoist(const Expr& x, uint64_t counters, std::unordered_set<Expr>& seen) {
    if (!seen.insert(x).second) return;
    if (!depends_on(x, counters)) {
      emit(x);
      return;
    }
    if (x->op == Op::Fold) counters |= counter_bit(x->id);
    for (const Expr& operand : x->operands) hoist(operand, counters, seen);
  }

  Operand combine(Op op, const Operand& a, const Operand& b) {
    // Arguments with numbers that no primitive uses stand for the two.
    const Expr first = argument(-++stand_ins_, a.type);
    const Expr second = argument(-++stand_ins_, a.type);
    emitted_[first] = a;
    emitted_[second] = b;
    return emit(portable_operation(binary(op, first, second)));
  }

  Operand across_lanes(Op op, const Operand& quad) {
    const Operand low = combine(op, code_.lane(quad, 0), code_.lane(quad, 1));
    const Operand high = combine(op, code_.lane(quad, 2), code_.lane(quad, 3));
    return combine(op, low, high);
  }

  /// All four columns lie in one block of whole quads, so which block that is doesn't depend on the lane.
  Expr without_blocks(const Expr& x) const {
    return rewrite(x, [&](const Expr& part) {
      const bool is_block = part->op == Op::Div &&
                            part->operands[0] == coordinate(leading_axes(function_.shape).size()) &&
                            part->operands[1]->op == Op::Constant && part->operands[1]->constant.integer % 4 == 0;
      return is_block ? Expr(Dim::symbol("block")) : part;
    });
  }

  Operand fold_of(const Expr& x) {
    const Expr& body = x->operands[1];
    const uint64_t own_counter = counter_bit(x->id);
    std::unordered_set<Expr> seen;
    hoist(body, own_counter, seen);
    Operand extent = emit(x->operands[0]);
    // An extent that a lane of the padding has read could keep the GPU busy for minutes.
    if (extent.varies() && depends_on(x->operands[0], kLoadBit)) extent = zero_in_padding(extent);
    const Operand longest = extent.varies() ? across_lanes(Op::Max, extent) : extent;
    const Operand identity = code_.literal(x->type, identity_of(x->combine, x->type));
    // If the four elements have no use for the lanes, four steps of the loop can have them.
    const bool varies = depends_on(without_blocks(x), lane_variables_);
    const bool in_quads = !varies && walks_along_rows(x);
    const Operand total = code_.variable(identity, varies || in_quads);

    const auto outside = emitted_;
    std::erase_if(emitted_, [&](const auto& entry) { return depends_on(entry.first, own_counter); });
    const uint64_t outer_lanes = std::exchange(lane_variables_, in_quads ? own_counter : lane_variables_);
    Operand step = code_.open_loop(longest, in_quads ? 4 : 1);
    if (in_quads) step.lanes = Lanes::Run;
    emitted_[counter(x->id)] = step;
    Operand term = emit(body);
    if (extent.varies() || (in_quads && !extent.is_multiple_of_4)) term = only_below(step, extent, term, identity);
    code_.assign(total, combine(x->combine, total, term));
    code_.close();
    lane_variables_ = outer_lanes;
    emitted_ = outside;
    return in_quads ? across_lanes(x->combine, total) : total;
  }

  /// See count_leading(). The answer lies from `low` to `high`, and each step halves that range.
  Operand search_of(const Expr& x) {
    const uint64_t own_counter = counter_bit(x->id);
    std::unordered_set<Expr> seen;
    hoist(x->operands[1], own_counter, seen);
    const auto apply = [&](Op op, const std::vector<Operand>& operands) {
      return code_.apply(op, op == Op::Less ? DType::Bool : DType::Int32, operands);
    };
    const Operand extent = emit(x->operands[0]);
    const Operand longest = extent.varies() ? across_lanes(Op::Max, extent) : extent;
    const bool varies = depends_on(without_blocks(x), lane_variables_);
    const Operand low = code_.variable(code_.literal(0), varies);
    const Operand high = code_.variable(extent, varies);

    const auto outside = emitted_;
    std::erase_if(emitted_, [&](const auto& entry) { return depends_on(entry.first, own_counter); });
    const uint64_t outer_lanes = std::exchange(lane_variables_, lane_variables_ | (varies ? own_counter : 0));
    code_.open_halving_loop(longest);
    const Operand middle = apply(Op::ShiftRight, {apply(Op::Add, {low, high}), code_.literal(1)});
    emitted_[counter(x->id)] = middle;
    const Operand holds = only_below(low, high, emit(x->operands[1]), code_.literal(0));
    const Operand next_low = apply(Op::Select, {holds, apply(Op::Add, {middle, code_.literal(1)}), low});
    code_.assign(high, apply(Op::Select, {holds, high, middle}));
    code_.assign(low, next_low);
    code_.close();
    lane_variables_ = outer_lanes;
    emitted_ = outside;
    return low;
  }

  const FormulaFunction& function_;
  const Language& language_;
  UniformInjector& uniforms_;
  CodeWriter code_;
  std::unordered_map<Expr, Operand> emitted_;
  uint64_t lane_variables_ = kArgumentBit;  ///< What may differ from lane to lane.
  int stand_ins_ = 0;
};

}  // namespace

std::string write_function(const FormulaFunction& function, const Language& language, UniformInjector& uniforms) {
  return FunctionWriter(function, language, uniforms).write();
}

}  // namespace netkiln::gpu
