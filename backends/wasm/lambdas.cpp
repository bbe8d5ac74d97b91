#include "backends/wasm/lambdas.hpp"

#include <fmt/format.h>

#include <array>
#include <set>

#include "backends/common/template.hpp"
#include "backends/wasm/kernel_table.hpp"
#include "graph/build/indexing.hpp"

namespace netkiln::wasm {
namespace {

std::string fill_formula(const std::string& name, const Tags& tags) {
  return fill_template(wasm_templates().at("formulas/" + name + ".cpp.in"), tags);
}

/// Whether repeating the epilogue for each register of a tile is worth its size.
bool is_short(const Expr& epilogue) {
  int cost = 0;
  for (const Expr& part : nodes_of(epilogue)) {
    const OpTraits::Kind kind = traits_of(part->op).kind;
    const bool is_call = kind == OpTraits::Kind::Costly || part->op == Op::Rem || bytes_of(part->type) == 8;
    if (kind != OpTraits::Kind::Leaf) cost += is_call ? 100 : 1;
  }
  return cost <= 10;
}

}  // namespace

std::string write_output(FormulaWriter& writer, BufferInjector& buffers, const Expr& formula, Value result,
                         const std::string& data, const std::optional<Dim>& pitch) {
  const Expr epilogue = formula ? formula : argument(0, result->type);
  writer.open(kCoordinateBits | kArgumentBit);
  for (const Expr& part : nodes_of(epilogue)) {
    if (part->op == Op::Argument) writer.bind_elements(part, "results");
    const auto access = part->op == Op::Load ? epilogue_access(part, result->shape).value() : Access::Scalar;
    if (access == Access::Scalar) continue;
    writer.bind_elements(part, fmt::format("load({} + {})", writer.pointer(part->source),
                                           access == Access::Full ? "position" : "column"));
  }
  const std::string value = writer.elements(epilogue);
  return fill_formula("epilogue", {{"short", is_short(epilogue) ? "true" : "false"},
                                   {"data", data},
                                   {"columns", buffers.size(result->shape.back())},
                                   {"pitch", buffers.size(pitch.value_or(result->shape.back()))},
                                   {"body", writer.close()},
                                   {"value", value}});
}

std::string write_score(FormulaWriter& writer, const Expr& score, const Shape& result) {
  const size_t keys = result.size() - 1;
  writer.open(kCoordinateBits & ~coordinate_bit(keys));
  writer.bind_coordinates(spanning_axes(sublist(result, 0, keys)), result, "row");
  writer.open(coordinate_bit(keys) | kArgumentBit);
  writer.bind_lanes(keys);
  writer.bind_elements(argument(0, DType::Float32), "results");
  Tags tags{{"value", writer.elements(score)}};
  tags["per_vector"] = writer.close();
  tags["per_row"] = writer.close();
  return fill_formula("score", tags);
}

std::string write_per_query(FormulaWriter& writer, const Expr& formula, const Shape& result) {
  writer.open(kCoordinateBits);
  writer.bind_coordinates(spanning_axes(sublist(result, 0, result.size() - 1)), result, "row");
  Tags tags{{"value", writer.scalar(formula)}};
  tags["body"] = writer.close();
  return fill_formula("per_query", tags);
}

std::string write_row(FormulaWriter& writer, const Expr& element, const Shape& result, const std::string& length) {
  const size_t last = result.size() - 1;
  writer.open(kCoordinateBits & ~coordinate_bit(last));
  writer.bind_coordinates(spanning_axes(sublist(result, 0, last)), result, "row");
  writer.open(coordinate_bit(last));
  writer.bind_lanes(last);
  Tags tags{{"value", writer.elements(element)}, {"length", length}};
  tags["per_vector"] = writer.close();
  tags["per_row"] = writer.close();
  return fill_formula("row", tags);
}

std::string write_weights(FormulaWriter& writer, const Expr& element) {
  writer.open(kCoordinateBits);
  writer.bind_coordinate(0, "panel");
  writer.bind_coordinate(1, "depth_step");
  writer.bind_coordinate(2, "offset");
  writer.bind_lanes(3);
  Tags tags{{"value", writer.elements(element)}};
  tags["body"] = writer.close();
  return fill_formula("weights", tags);
}

std::string write_cell(FormulaWriter& writer, const Call& call, const std::string& role) {
  static constexpr std::array kGroups{"input", "product", "state", "parameter"};
  Exprs formulas;
  for (const auto& [name, formula] : call.formulas) {
    if (name == role) formulas.push_back(formula);
  }
  writer.open(kArgumentBit);
  std::set<int> bound;
  std::string ending;
  for (size_t k = 0; k < formulas.size(); ++k) {
    for (const Expr& part : nodes_of(formulas[k])) {
      if (part->op != Op::Argument || !bound.insert(part->id).second) continue;
      writer.bind_elements(
          part, fmt::format("cell.{}({})", kGroups.at(part->id / Recurrent::kGroup), part->id % Recurrent::kGroup));
    }
    const std::string value = writer.elements(formulas[k]);
    ending +=
        role == "update" ? fmt::format("cell.set_state({}, {});\n", k, value) : fmt::format("return {};\n", value);
  }
  return fill_formula("cell", {{"body", writer.close() + ending}});
}

}  // namespace netkiln::wasm
