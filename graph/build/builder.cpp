// The Builder's bookkeeping: duplicates, sizes and guards.

#include "graph/build/builder.hpp"

#include <algorithm>

#include "graph/build/folding.hpp"
#include "graph/build/stored_weights.hpp"
#include "graph/build/tensor_ops.hpp"
#include "graph/eval/evaluate.hpp"
#include "graph/ir/error.hpp"
#include "graph/ir/interned.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {
namespace {

size_t hash_of(const Node& node, const std::vector<TensorType>& results) {
  size_t seed = hash_combine(node.primitive.index(), node.formula.hash());
  for (const Value operand : node.operands) seed = hash_combine(seed, operand->id);
  // A Dim's hash holds only while the Dim lives, so this hashes those that the outputs will keep.
  for (const TensorType& result : results) {
    for (const Dim& size : result.shape) seed = hash_combine(seed, size.hash());
  }
  return seed;
}

bool same_work(const Node& earlier, const Node& node, const std::vector<TensorType>& results) {
  const auto same_type = [](Value value, const TensorType& result) {
    return value->type == result.type && value->shape == result.shape;
  };
  return earlier.primitive == node.primitive && earlier.operands == node.operands && earlier.formula == node.formula &&
         std::ranges::equal(earlier.outputs, results, same_type);
}

bool is_over_limit(Value value) {
  return product(to_shape(static_sizes(value->shape))).value() > limits::kTensorBytes / bytes_of(value->type);
}

}  // namespace

ValueInfo* Builder::make_value(DType type, Shape shape, bool is_stored) {
  require(shape.size() <= limits::kInternalRank, "an intermediate tensor has more than {} axes", limits::kInternalRank);
  for (const Dim& dim : shape) {
    if (!dim.is_constant() && dim.lowest() < 0 && !guarded_.contains(is_at_most(0, dim))) {
      guard(is_at_most(0, dim), fmt::format("an input is too small: the size {} is negative", dim));
    }
  }
  if (is_stored || std::ranges::any_of(shape, [](const Dim& dim) { return dim.highest() < 0; })) {
    checked_size(type, static_sizes(shape));
  }
  const ValueInfo info{.id = graph_.values.size(), .type = type, .shape = std::move(shape)};
  return graph_.values.emplace_back(std::make_unique<ValueInfo>(info)).get();
}

Value Builder::input(std::string name, DType declared_type, Shape shape) {
  const Value value = make_value(computed_as(declared_type), std::move(shape));
  graph_.inputs.push_back({std::move(name), declared_type, value});
  return value;
}

void Builder::output(std::string name, DType declared_type, Value value) {
  invariant(computed_as(declared_type) == value->type, "an output's declared type is not its value's");
  graph_.outputs.push_back({std::move(name), declared_type, value});
}

Value Builder::constant(const Tensor& tensor) {
  if (tensor.type() == DType::Float16) {
    return map(to_shape(tensor.dims()), unary(Op::FromHalfBits, element_of(constant(tensor.as_bits(DType::Uint16)))));
  }
  const size_t hash = tensor.hash();
  for (auto [entry, end] = constants_.equal_range(hash); entry != end; ++entry) {
    if (entry->second->constant == tensor) return entry->second;
  }
  ValueInfo* value = make_value(tensor.type(), to_shape(tensor.dims()));
  value->constant = tensor;
  value->fixed = true;
  constants_.emplace(hash, value);
  return value;
}

Value Builder::without_node(const Node& node, const TensorType& result) {
  if (has_effect(node)) return nullptr;
  if (product(result.shape) == 0) {
    if (is_static(result.shape)) return constant(Tensor(result.type, to_ints(result.shape)));
    // A shape like [n, 0] takes a node. It is a fill, so that no kernel has to be chosen for 0 columns.
    const Expr fill = typed(0, result.type);
    return node.as<Map>() != nullptr && node.formula == fill ? nullptr : map(result.shape, fill);
  }
  if (node.as<Reshape>() != nullptr) {
    const Value x = node.operands[0];
    if (x->shape == result.shape) return x;
    if (const Node* earlier = produced_by<Reshape>(x)) return reshape(earlier->operands[0], result.shape);
  }
  if (node.as<Map>() != nullptr && node.formula->op == Op::Load && reads_same_position(node.formula, result.shape)) {
    return reshape(node.formula->source, result.shape);
  }
  if (is_fixed(node, {result})) return moved_halves(node, result);
  const std::vector<Expr> elements = symbolic_elements(node, result);
  return elements.empty() ? nullptr : from_elements(result.shape, result.type, elements);
}

/// Rearranging 16-bit weights rearranges their bits, which can be done now.
Value Builder::moved_halves(const Node& node, const TensorType& result) {
  const bool loads = node.as<Map>() != nullptr && node.formula->op == Op::Load && node.inputs.size() == 1;
  if (!loads && node.as<Reshape>() == nullptr && node.as<Concat>() == nullptr) return nullptr;
  std::optional<Halves> halves;
  Values bits;
  for (const Value input : node.inputs) {
    const auto part = as_halves(input);
    if (!part || (halves && halves->widening != part->widening)) return nullptr;
    halves = part;
    bits.push_back(part->bits);
  }
  const TensorType moved{DType::Uint16, result.shape};
  halves->bits =
      loads ? map(result.shape, load(bits[0], node.formula->operands)) : add_one(node.primitive, bits, moved);
  return halves->widened(*this);
}

Values Builder::add(Primitive primitive, Values operands, const Expr& formula, const std::vector<TensorType>& results) {
  Node node{.primitive = std::move(primitive), .operands = std::move(operands), .origins = origins_};
  if (formula && formula->op != Op::Argument) node.formula = at_index(formula, coordinates(results.at(0).shape));
  list_inputs(node);
  if (results.size() == 1) {
    if (const Value simpler = without_node(node, results[0])) return {simpler};
  }
  return append(std::move(node), results);
}

Values Builder::append(Node node, const std::vector<TensorType>& results) {
  const size_t hash = hash_of(node, results);
  for (auto [entry, end] = nodes_.equal_range(hash); entry != end; ++entry) {
    if (same_work(*entry->second, node, results)) return entry->second->outputs;
  }
  auto owned = std::make_unique<Node>(std::move(node));
  const bool fixed = is_fixed(*owned, results);
  std::vector<ValueInfo*> outputs;
  // See require_sizes_within_limit().
  const bool may_be_scores =
      !fixed && (owned->as<MatMul>() != nullptr || std::ranges::any_of(owned->inputs, is_over_limit));
  for (const TensorType& result : results) outputs.push_back(make_value(result.type, result.shape, !may_be_scores));
  owned->outputs.assign(outputs.begin(), outputs.end());

  if (fixed && worth_folding(*owned)) {
    std::vector<Tensor> inputs;
    for (const Value input : owned->inputs) inputs.push_back(input->constant.value());
    Values folded;
    for (const Tensor& tensor : evaluate(*owned, inputs)) folded.push_back(constant(tensor));
    return folded;
  }
  for (ValueInfo* output : outputs) {
    output->producer = owned.get();
    output->fixed = fixed;
  }
  nodes_.emplace(hash, owned.get());
  return graph_.nodes.emplace_back(std::move(owned))->outputs;
}

Value Builder::from_elements(const Shape& shape, DType type, const std::vector<Expr>& elements) {
  std::vector<Expr> values;
  for (const Expr& element : elements) values.push_back(typed(element, type));
  if (std::ranges::all_of(values, [](const Expr& value) { return value->op == Op::Constant; })) {
    Tensor tensor(type, to_ints(shape));
    for (int64_t k = 0; k < tensor.size(); ++k) tensor.set(k, values.at(k)->constant);
    return constant(tensor);
  }
  const Expr position = flat_position(coordinates(shape), shape);
  Expr body = values.back();
  for (size_t k = values.size() - 1; k-- > 0;) body = select(equal(position, k), values[k], body);
  const Value result = append({.primitive = Map{}, .formula = body, .origins = origins_}, {{type, shape}})[0];
  graph_.values[result->id]->symbolic = std::move(values);
  return result;
}

std::vector<Dim> Builder::sizes(Value x) {
  require(!is_float(x->type), "sizes must be integers, not {}", x->type);
  const int64_t count = x->size().value();
  std::vector<Dim> dims;
  if (const auto tensor = known_tensor(x)) {
    for (int64_t k = 0; k < count; ++k) dims.emplace_back(tensor->integer(k));
    return dims;
  }
  if (const auto earlier = read_sizes_.find(x); earlier != read_sizes_.end()) return earlier->second;
  if (const Node* reshape = produced_by<Reshape>(x)) return sizes(reshape->operands[0]);
  if (const Node* concat = produced_by<Concat>(x); concat != nullptr && concat->as<Concat>()->axis == 0) {
    // Part by part, so that the parts that are known stay known.
    for (const Value part : concat->operands) std::ranges::copy(sizes(part), std::back_inserter(dims));
    return dims;
  }
  for (const Expr& element : x->symbolic) {
    if (const auto dim = as_dim(element)) dims.push_back(*dim);
  }
  if (std::ssize(dims) == count) return dims;

  require(count <= kSymbolicElements, "{} sizes would have to be read from data at run time", count);
  const bool flag = x->type == DType::Bool;
  dims.clear();
  for (int64_t k = 0; k < count; ++k) dims.push_back(flag ? unknown_size(0, 1) : unknown_size(-limits::kSize));
  const bool readable = x->type == DType::Int32 || x->type == DType::Int64;
  const Value integers = readable ? x : map(x->shape, cast(load(x, coordinates(x->shape)), DType::Int64));
  add(ReadSizes{dims}, {integers}, {}, {});
  return read_sizes_[x] = dims;
}

Dim Builder::unknown_size(int64_t lowest, int64_t highest) const {
  return Dim::unknown(lowest, highest, origins_.empty() ? "the model" : origins_.front());
}

std::string Builder::labelled(const std::string& message) const {
  return origins_.empty() ? message : origins_.front() + ": " + message;
}

void Builder::guard(const Dim& condition, const std::string& message) {
  require_fit(condition != 0, "{}", message);
  if (!condition.is_constant() && guarded_.insert(condition).second)
    graph_.guards.push_back({condition, labelled(message)});
}

Dim Builder::unify(const Dim& a, const Dim& b, std::string_view what) {
  if (a == b) return a;
  guard(is_equal(a, b), fmt::format("{} must be equal, but are {} and {}", what, a, b));
  return b.is_constant() || (b.is_symbol() && !a.is_constant() && !a.is_symbol()) ? b : a;
}

void Builder::check(Value failed, const std::string& message) {
  const Value any = reshape(reduce(failed, {Op::Max, 0, failed->rank()}), {});
  if (const auto tensor = cheaply_known_tensor(any)) return require_fit(tensor->integer(0) == 0, "{}", message);
  if (const auto dim = any->is_known() ? as_dim(any->element(0)) : std::nullopt) return guard(1 - *dim, message);
  add(Check{labelled(message)}, {any}, {}, {});
}

Graph Builder::finish() && {
  // Each layer of a transformer checks the same condition under its own name, and only the first check can fail.
  std::vector<bool> checked(graph_.values.size());
  std::erase_if(graph_.nodes, [&](const std::unique_ptr<Node>& node) {
    if (node->as<Check>() == nullptr) return false;
    const bool is_repeated = checked[node->operands[0]->id];
    checked[node->operands[0]->id] = true;
    return is_repeated;
  });

  std::vector<bool> needed(graph_.values.size());
  for (const Port& port : graph_.inputs) needed[port.value->id] = true;
  for (const Port& port : graph_.outputs) needed[port.value->id] = true;
  for (size_t k = graph_.nodes.size(); k-- > 0;) {
    auto& node = graph_.nodes[k];
    if (!has_effect(*node) && std::ranges::none_of(node->outputs, [&](Value value) { return needed[value->id]; })) {
      node.reset();
      continue;
    }
    for (const Value value : node->inputs) needed[value->id] = true;
    for (const Value value : node->outputs) needed[value->id] = true;
  }
  std::erase(graph_.nodes, nullptr);
  std::erase_if(graph_.values, [&](const auto& value) { return !needed[value->id]; });
  for (size_t id = 0; id < graph_.values.size(); ++id) graph_.values[id]->id = id;
  return std::move(graph_);
}

}  // namespace netkiln
