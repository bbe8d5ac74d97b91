#include "graph/ir/graph.hpp"

#include <fmt/ranges.h>

#include <array>

#include "graph/ir/error.hpp"

namespace netkiln {

std::string_view name_of(const Primitive& primitive) {
  if (const auto* call = std::get_if<Call>(&primitive)) return call->kernel;
  static constexpr std::array kNames{"Map",      "Reshape", "Concat",    "MatMul",    "Conv",      "Pool",    "Reduce",
                                     "Prefix",   "Softmax", "Normalize", "Attention", "Recurrent", "Scatter", "TopK",
                                     "Suppress", "Fourier", "ReadSizes", "Check",     "If",        "Loop"};
  static_assert(kNames.size() + 1 == std::variant_size_v<Primitive>);
  return kNames.at(primitive.index());
}

bool takes_epilogue(const Primitive& primitive) {
  return std::holds_alternative<MatMul>(primitive) || std::holds_alternative<Conv>(primitive) ||
         std::holds_alternative<Pool>(primitive) || std::holds_alternative<Reduce>(primitive) ||
         std::holds_alternative<Softmax>(primitive) || std::holds_alternative<Normalize>(primitive) ||
         std::holds_alternative<Attention>(primitive) || std::holds_alternative<Call>(primitive);
}

std::vector<Expr*> formulas_of(Primitive& primitive) {
  std::vector<Expr*> formulas;
  if (auto* attention = std::get_if<Attention>(&primitive)) {
    formulas = {&attention->score, &attention->first_key, &attention->end_key};
  }
  if (auto* call = std::get_if<Call>(&primitive)) {
    for (auto& named : call->formulas) formulas.push_back(&named.second);
  }
  std::erase_if(formulas, [](const Expr* formula) { return !*formula; });
  return formulas;
}

std::vector<Expr> formulas_in(Primitive primitive) {
  std::vector<Expr> formulas;
  for (const Expr* formula : formulas_of(primitive)) formulas.push_back(*formula);
  return formulas;
}

Expr ValueInfo::element(int64_t position) const {
  return constant ? netkiln::constant(type, constant->get(position)) : symbolic.at(position);
}

Uses::Uses(const Graph& graph) : readers_(graph.values.size()), is_output_(graph.values.size()) {
  for (const auto& node : graph.nodes) {
    for (const Value input : node->inputs) {
      auto& readers = readers_[input->id];
      if (readers.empty() || readers.back() != node.get()) readers.push_back(node.get());
    }
  }
  for (const Port& output : graph.outputs) is_output_[output.value->id] = true;
}

const Node* Uses::only_reader(Value value) const {
  return readers(value).size() == 1 && !is_output(value) ? readers(value)[0] : nullptr;
}

std::optional<Access> epilogue_access(const Expr& load, const Shape& result) {
  const Value source = load->source;
  if (source->size() == 1) return Access::Scalar;
  const auto position = as_affine(flat_position(load->operands, source->shape), result.size());
  if (!position || position->offset != 0 || result.empty()) return std::nullopt;
  // GPUs store rows padded, so the same flat position is not enough: the rows must be as long, too.
  if (source->shape.back() != result.back()) return std::nullopt;

  Shape steps(result.size(), 0);
  steps.back() = 1;
  if (position->steps == steps && source->size() == result.back()) return Access::PerColumn;
  steps = strides_of(result);
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) steps[axis] = 0;
  }
  if (position->steps == steps && source->size() == product(result)) return Access::Full;
  return std::nullopt;
}

DType result_type(const Node& node) {
  if (node.as<MatMul>() != nullptr || node.as<Conv>() != nullptr) return product_type(node.operands[0]->type);
  for (const Expr& part : nodes_of(node.formula)) {
    if (part->op == Op::Argument) return part->type;
  }
  return node.output()->type;
}

std::string origin_of(const Node& node) {
  return node.origins.empty() ? std::string(name_of(node.primitive)) : node.origins.back();
}

void list_inputs(Node& node) {
  node.inputs = node.operands;
  for (const Expr* own : formulas_of(node.primitive))
    std::ranges::copy(sources_of(*own), std::back_inserter(node.inputs));
  std::ranges::copy(sources_of(node.formula), std::back_inserter(node.inputs));
}

std::vector<const Graph*> subgraphs_of(const Node& node) {
  if (const auto* branch = node.as<If>()) return {branch->then.get(), branch->otherwise.get()};
  if (const auto* loop = node.as<Loop>()) return {loop->body.get()};
  return {};
}

std::string to_string(const Graph& graph) {
  const auto describe = [](const std::vector<Value>& values) {
    std::vector<std::string> parts;
    for (const Value value : values) {
      parts.push_back(
          fmt::format("%{}{} {}{}", value->id, value->fixed ? " fixed" : "", value->type, to_string(value->shape)));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  };
  std::string text;
  for (const Port& input : graph.inputs) text += fmt::format("input {} {}\n", input.name, describe({input.value}));
  for (const auto& node : graph.nodes) {
    text += fmt::format("{} = {}({})", describe(node->outputs), name_of(node->primitive), describe(node->operands));
    for (const Expr& formula : formulas_in(node->primitive)) text += " {" + to_string(formula) + "}";
    text += node->formula ? " " + to_string(node->formula) + "\n" : "\n";
    for (const Graph* subgraph : subgraphs_of(*node)) text += "{\n" + to_string(*subgraph) + "}\n";
  }
  for (const Guard& guard : graph.guards) text += fmt::format("guard {}: {}\n", guard.condition, guard.message);
  for (const Port& output : graph.outputs) text += fmt::format("output {} {}\n", output.name, describe({output.value}));
  return text;
}

}  // namespace netkiln
