#include "backends/gpu/code_writer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "graph/ir/error.hpp"

namespace netkiln::gpu {
namespace {

using Lanes = Operand::Lanes;

template <class... Parts>
std::string fill(std::string_view spelling, const Parts&... parts) {
  return fmt::format(fmt::runtime(spelling), parts...);
}

const std::map<Op, std::string_view>& shared_spellings() {
  static const std::map<Op, std::string_view> spellings{
      {Op::Floor, "floor({0})"},  {Op::Ceil, "ceil({0})"},       {Op::Sqrt, "sqrt({0})"},
      {Op::Exp, "exp({0})"},      {Op::Log, "log({0})"},         {Op::Neg, "-{0}"},
      {Op::Abs, "abs({0})"},      {Op::Add, "{0} + {1}"},        {Op::Sub, "{0} - {1}"},
      {Op::Mul, "{0} * {1}"},     {Op::Div, "{0} / {1}"},        {Op::Rem, "{0} % {1}"},
      {Op::Not, "~{0}"},          {Op::And, "{0} & {1}"},        {Op::Or, "{0} | {1}"},
      {Op::Xor, "{0} ^ {1}"},     {Op::ShiftLeft, "{0} << {1}"}, {Op::ShiftRight, "{0} >> {1}"},
      {Op::Min, "min({0}, {1})"}, {Op::Max, "max({0}, {1})"},    {Op::Equal, "{0} == {1}"},
      {Op::Less, "{0} < {1}"},    {Op::LessEqual, "{0} <= {1}"},
  };
  return spellings;
}

/// Index arithmetic that can be done once, on the start of a run. Gives the lanes of the result.
std::optional<Lanes> lanes_from_start(Op op, const Operand& a, const Operand& b) {
  const bool run_first = a.lanes == Lanes::Run && b.is_multiple_of_4;
  const bool run_second = b.lanes == Lanes::Run && a.is_multiple_of_4;
  if (op == Op::Add && (run_first || run_second)) return Lanes::Run;
  if ((op == Op::Sub || op == Op::Rem) && run_first) return Lanes::Run;
  if ((op == Op::Div || op == Op::Less) && run_first) return Lanes::Same;
  if (op == Op::LessEqual && run_second) return Lanes::Same;
  return std::nullopt;
}

bool gives_multiple_of_4(Op op, const Operand& a, const Operand& b) {
  if (op == Op::Mul) return a.is_multiple_of_4 || b.is_multiple_of_4;
  return (op == Op::Add || op == Op::Sub) && a.is_multiple_of_4 && b.is_multiple_of_4;
}

}  // namespace

Operand CodeWriter::literal(DType type, Scalar value) const {
  const Word word = word_of(type);
  const std::string_view suffix = language_.suffixes[static_cast<size_t>(word)];
  std::string text;
  if (word == Word::Float) {
    const auto real = static_cast<float>(value.real);
    const auto bits = std::bit_cast<uint32_t>(real);
    // The largest float's shortest decimal is a little larger still, which shader compilers take for an overflow.
    const bool has_decimal = bits == 0 || (std::isnormal(real) && std::abs(real) < std::numeric_limits<float>::max());
    if (!has_decimal) return {fmt::format("from_bits({:#x}u)", bits), type};
    text = fmt::format("{}", real);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
  } else if (word == Word::Unsigned) {
    // The bounds of 64-bit minimums and maximums saturate, here and below. No other constant is out of range.
    text = fmt::format("{:#x}", std::min<uint64_t>(value.integer, UINT32_MAX));
  } else if (value.integer <= INT32_MIN) {
    return {fmt::format("(-{0}{1} - 1{1})", INT32_MAX, suffix), type};
  } else {
    text = std::to_string(std::min<int64_t>(value.integer, INT32_MAX));
  }
  text += suffix;
  const bool is_multiple_of_4 = type == DType::Int32 && value.integer % 4 == 0;
  return {text.starts_with('-') ? '(' + text + ')' : text, type, Lanes::Same, is_multiple_of_4};
}

std::string CodeWriter::spell(const Operand& operand, bool as_quad) const {
  if (!as_quad || operand.lanes == Lanes::Each) return operand.text;
  if (operand.lanes == Lanes::Run) return fmt::format("({} + LANES)", operand.text);
  return fmt::format("{}({})", language_.type(word_of(operand.type), true), operand.text);
}

Operand CodeWriter::lane(const Operand& operand, int lane) const {
  if (!operand.varies()) return operand;
  if (operand.lanes == Lanes::Run) return {fmt::format("({} + {})", operand.text, lane)};
  return {fmt::format("{}.{}", operand.text, "xyzw"[lane]), operand.type};
}

std::string CodeWriter::converted(const std::string& text, Word from, Word to, bool is_quad) const {
  return from == to ? text : fmt::format("{}({})", language_.type(to, is_quad), text);
}

std::string CodeWriter::wrapped(const std::string& text, DType type, bool is_quad) const {
  if (!is_integer(type) || bytes_of(type) >= 4) return text;
  const int bits = 8 * bytes_of(type);
  if (is_unsigned_integer(type)) return fmt::format("({}) & {}", text, spell(literal((1 << bits) - 1), is_quad));
  return fmt::format("(({0}) << {1}) >> {1}", text, spell(literal(DType::Uint32, {32 - bits}), is_quad));
}

std::string CodeWriter::operation(Op op, DType type, const std::vector<Operand>& operands, bool is_quad) const {
  const Operand& first = operands.front();
  const Word from = word_of(operands.back().type);
  const Word to = word_of(type);
  const std::string a = spell(first, is_quad);
  std::string b = spell(operands.back(), is_quad);
  switch (op) {
    case Op::Select: {
      const std::string_view spelling = first.varies() ? language_.choose_lanes : language_.choose;
      return fill(spelling, spell(first, first.varies()), spell(operands[1], is_quad), b);
    }
    case Op::FromHalfBits: return fmt::format("from_half({}){}", spell(first, true), is_quad ? "" : ".x");
    case Op::Round: return fmt::format("{}({})", language_.round_to_even, a);
    case Op::BitCast:
      if (from == Word::Float) {
        return converted(fill(language_.float_to_bits, a, language_.type(Word::Unsigned, is_quad)), Word::Unsigned, to,
                         is_quad);
      }
      if (to == Word::Float) {
        return fill(language_.bits_to_float, converted(a, from, Word::Unsigned, is_quad), language_.type(to, is_quad));
      }
      [[fallthrough]];
    case Op::Cast:
      if (type != DType::Bool) return wrapped(converted(a, from, to, is_quad), type, is_quad);
      return "1 - " + operation(Op::Equal, type, {first, literal(first.type, {})}, is_quad);
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual: {
      const size_t position = static_cast<size_t>(op) - static_cast<size_t>(Op::Equal);
      const std::string_view spelling = is_quad ? language_.compare_lanes[position] : shared_spellings().at(op);
      return fmt::format("{}({})", language_.type(Word::Int, is_quad), fill(spelling, a, b));
    }
    case Op::ShiftLeft:
    case Op::ShiftRight: b = converted(b, from, Word::Unsigned, is_quad); break;
    default: break;
  }
  if (op == Op::Not && type == DType::Bool) return "1 - " + a;
  invariant(shared_spellings().contains(op), "an operation was not made portable");
  return wrapped(fill(shared_spellings().at(op), a, b), type, is_quad);
}

Operand CodeWriter::apply(Op op, DType type, const std::vector<Operand>& operands) {
  const auto from_start = lanes_from_start(op, operands.front(), operands.back());
  const bool is_quad = !from_start && std::ranges::any_of(operands, &Operand::varies);
  Operand result = let(operation(op, type, operands, is_quad), type, is_quad);
  if (from_start) result.lanes = *from_start;
  result.is_multiple_of_4 = !result.varies() && gives_multiple_of_4(op, operands.front(), operands.back());
  return result;
}

Operand CodeWriter::let(const std::string& text, DType type, bool is_quad) {
  const Lanes lanes = is_quad ? Lanes::Each : Lanes::Same;
  const auto earlier = std::ranges::find(named_, text, &std::pair<std::string, std::string>::first);
  if (earlier != named_.end()) return {earlier->second, type, lanes};
  const std::string name = new_name();
  line(fill(language_.value, language_.type(word_of(type), is_quad), name, text));
  named_.emplace_back(text, name);
  return {name, type, lanes};
}

Operand CodeWriter::variable(const Operand& initial, bool is_quad) {
  const std::string name = new_name();
  line(fill(language_.variable, language_.type(word_of(initial.type), is_quad), name, spell(initial, is_quad)));
  return {name, initial.type, is_quad ? Lanes::Each : Lanes::Same};
}

void CodeWriter::assign(const Operand& variable, const Operand& value) {
  invariant(variable.varies() || !value.varies(), "a vector is assigned to a scalar");
  line(fmt::format("{} = {};", variable.text, spell(value, variable.varies())));
}

void CodeWriter::line(const std::string& text) { text_ += std::string(2 * blocks_.size(), ' ') + text + '\n'; }

void CodeWriter::open(const std::string& head) {
  line(head + " {");
  blocks_.push_back(named_.size());
}

Operand CodeWriter::open_loop(const Operand& extent, int step) {
  const std::string name = new_name();
  const std::string start = fill(language_.variable, language_.type(Word::Int, false), name, 0);
  open(fmt::format("for ({0} {1} < {2}; {1} += {3})", start, name, extent.text, step));
  return {name};
}

void CodeWriter::open_halving_loop(const Operand& extent) {
  const std::string name = new_name();
  open(fmt::format("for ({0} {1} > 0; {1} /= 2)",
                   fill(language_.variable, language_.type(Word::Int, false), name, extent.text), name));
}

void CodeWriter::close() {
  named_.resize(blocks_.back());
  blocks_.pop_back();
  line("}");
}

}  // namespace netkiln::gpu
