#include "graph/build/folding.hpp"

#include <algorithm>

#include "graph/eval/evaluate.hpp"
#include "graph/ir/error.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {
namespace {

/// About a second of the reference evaluator's time. More is left for load time.
constexpr double kFoldingSteps = 1 << 25;

bool reads_sizes(const Expr& formula) {
  return std::ranges::any_of(nodes_of(formula), [](const Expr& part) { return part->op == Op::Size; });
}

bool has_static_attributes(const Node& node) {
  if (const auto* conv = node.as<Conv>(); conv != nullptr && !is_static(conv->window.pads)) return false;
  if (const auto* pool = node.as<Pool>(); pool != nullptr && !is_static(pool->window.pads)) return false;
  if (const auto* call = node.as<Call>()) {
    const auto is_constant = [](const auto& named) { return named.second.is_constant(); };
    if (!std::ranges::all_of(call->sizes, is_constant) || !call->tiles.is_constant()) return false;
  }
  return !reads_sizes(node.formula) && std::ranges::none_of(formulas_in(node.primitive), reads_sizes);
}

/// How often the innermost loop runs for each element of a fixed node's result.
double steps_per_element(const Node& node) {
  const auto count = [](const Shape& shape) {
    double total = 1;
    for (const Dim& size : shape) total *= static_cast<double>(size.value());
    return total;
  };
  std::unordered_map<Expr, double> steps;
  for (const Expr& part : nodes_of(node.formula)) {
    double most = 1;
    for (const Expr& operand : part->operands) most = std::max(most, steps.at(operand));
    if (part->op == Op::Fold) most *= count({as_dim(part->operands[0]).value_or(limits::kSize)});
    steps[part] = most;
  }
  if (const auto* pool = node.as<Pool>()) return count(to_shape(pool->window.kernel));
  if (node.as<Fourier>() != nullptr) return count({node.operands[0]->shape[1]});
  if (node.as<MatMul>() != nullptr) return count({node.operands[0]->shape.back()});
  if (node.as<Attention>() != nullptr) return count({node.operands[1]->shape[1], node.operands[1]->shape[3]});
  if (node.as<Conv>() != nullptr) return count({node.operands[1]->shape.begin(), node.operands[1]->shape.end() - 1});
  return node.formula ? steps.at(node.formula) : 1;
}

double steps_of(const Node& node) {
  return steps_per_element(node) * static_cast<double>(node.output()->size().value());
}

/// The nodes that compute a fixed value from constants, in an order that can run.
std::vector<const Node*> nodes_behind(Value value) {
  std::vector<const Node*> nodes;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](Value x) {
    if (!x->constant && seen.insert(x->producer).second) nodes.push_back(x->producer);
  };
  visit(value);
  for (size_t next = 0; next < nodes.size();) std::ranges::for_each(nodes[next++]->inputs, visit);
  std::ranges::sort(nodes, {}, [](const Node* node) { return node->output()->id; });
  return nodes;
}

}  // namespace

bool has_effect(const Node& node) {
  return node.as<ReadSizes>() != nullptr || node.as<Check>() != nullptr || !subgraphs_of(node).empty();
}

bool is_fixed(const Node& node, const std::vector<TensorType>& results) {
  return !has_effect(node) && std::ranges::all_of(node.inputs, &ValueInfo::fixed) &&
         std::ranges::all_of(results, is_static, &TensorType::shape) && has_static_attributes(node);
}

bool worth_folding(const Node& node) {
  if (node.as<Call>() != nullptr || (steps_per_element(node) > 1 && steps_of(node) > kFoldingSteps)) return false;
  int64_t read = 0;
  int64_t written = 0;
  for (const Value input : node.inputs) {
    if (!input->constant) return false;
    read += input->bytes().value();
  }
  for (const Value output : node.outputs) written += output->bytes().value();
  // However few they are, quantised weights must stay so for their product to be done in integers.
  const bool dequantises = node.as<Map>() != nullptr && node.output()->rank() > 1 && is_float(node.output()->type) &&
                           node.output()->size().value() > kSymbolicElements &&
                           std::ranges::any_of(node.inputs, [](Value input) { return bytes_of(input->type) == 1; });
  return written <= read + read / 4 + (dequantises ? 0 : 1024);
}

std::vector<Expr> symbolic_elements(const Node& node, const TensorType& result) {
  const Dim size = product(result.shape);
  if (!size.is_constant() || size.value() > kSymbolicElements) return {};
  if (!std::ranges::all_of(node.inputs, &ValueInfo::is_known)) return {};
  if (node.formula && node.as<Map>() == nullptr) return {};
  const auto* concat = node.as<Concat>();
  const auto* reduce = node.as<Reduce>();
  std::vector<Expr> elements;
  if (node.as<Map>() != nullptr) {
    for (int64_t k = 0; k < size.value(); ++k)
      elements.push_back(at_index(node.formula, split_position(k, result.shape)));
  } else if (node.as<Reshape>() != nullptr) {
    elements = node.operands[0]->symbolic;
  } else if (concat != nullptr) {
    const int64_t rows = product(result.shape, 0, concat->axis).value();
    for (int64_t row = 0; row < rows; ++row) {
      for (const Value part : node.operands) {
        const int64_t length = part->size().value() / rows;
        for (int64_t k = 0; k < length; ++k) elements.push_back(part->element(row * length + k));
      }
    }
  } else if (reduce != nullptr && size == 1) {
    Expr total = constant(result.type, identity_of(reduce->combine, result.type));
    for (const Expr& element : node.operands[0]->symbolic) total = binary(reduce->combine, total, element);
    elements = {total};
  }
  // A long chain of arithmetic on sizes stays a chain of nodes, so that no formula gets deep.
  const auto is_simple = [](const Expr& element) { return element->variables == 0 && nodes_of(element).size() <= 32; };
  return std::ranges::all_of(elements, is_simple) ? elements : std::vector<Expr>{};
}

std::optional<Tensor> cheaply_known_tensor(Value value) {
  if (!value->fixed) return std::nullopt;
  const std::vector<const Node*> nodes = nodes_behind(value);
  double steps = 0;
  for (const Node* node : nodes) steps += steps_of(*node);
  if (steps > kFoldingSteps) return std::nullopt;

  std::unordered_map<Value, Tensor> known;
  const auto tensor_of = [&](Value x) { return x->constant ? *x->constant : known.at(x); };
  for (const Node* node : nodes) {
    std::vector<Tensor> inputs;
    std::ranges::transform(node->inputs, std::back_inserter(inputs), tensor_of);
    const std::vector<Tensor> outputs = evaluate(*node, inputs);
    for (size_t k = 0; k < outputs.size(); ++k) known.emplace(node->outputs[k], outputs[k]);
  }
  return tensor_of(value);
}

std::optional<Tensor> known_tensor(Value value) {
  std::optional<Tensor> tensor = cheaply_known_tensor(value);
  require(tensor || !value->fixed, "a size or scale depends on constants that are too much to compute at conversion");
  return tensor;
}

}  // namespace netkiln
