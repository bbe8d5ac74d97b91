#include "graph/eval/evaluate.hpp"

#include <algorithm>

#include "graph/eval/scope.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::eval {
namespace {

using Tensors = std::vector<Tensor>;
using Symbols = std::unordered_map<Dim, int64_t>;

/// Who watches a node's subgraphs.
struct Inside {
  Interceptor intercept;
  std::function<void()> each_trip;
};

Tensors run_graph(const Graph& graph, const Tensors& inputs, Symbols symbols, const Interceptor& intercept);

/// Hands tensors over to values: binds the symbols that are still open, and checks the other sizes.
void receive(Scope& scope, const std::vector<Port>& ports, const Tensors& tensors) {
  for (size_t k = 0; k < ports.size(); ++k) {
    const Shape& shape = ports[k].value->shape;
    const Ints& dims = tensors[k].dims();
    for (size_t axis = 0; axis < std::min(shape.size(), dims.size()); ++axis) {
      if (shape[axis].is_symbol()) scope.symbols.try_emplace(shape[axis], dims[axis]);
    }
    require(dims.size() == shape.size() && scope(shape) == dims, "input '{}' has dims {}, expected {}", ports[k].name,
            to_string(to_shape(dims)), to_string(shape));
    scope.tensors[ports[k].value] = tensors[k];
  }
}

/// Checks, and takes off the list, the guards whose symbols are all bound.
void check_guards(std::vector<Guard>& pending, const Scope& scope) {
  std::erase_if(pending, [&](const Guard& guard) {
    const auto is_bound = [&](const Dim& symbol) { return scope.symbols.contains(symbol); };
    if (!std::ranges::all_of(guard.condition.symbols(), is_bound)) return false;
    require(scope(guard.condition) != 0, "{}", guard.message);
    return true;
  });
}

Tensors run_loop(const Loop& loop, const Node& node, Tensors inputs, const Scope& scope, const Inside& inside) {
  const size_t carried = loop.carried;
  std::vector<Tensors> slices(node.outputs.size() - carried);
  inputs.insert(inputs.begin(), Tensor());
  const int64_t trips = scope(loop.trips);
  for (int64_t trip = 0; trip < trips; ++trip) {
    if (inside.each_trip) inside.each_trip();
    inputs[0] = Tensor::of_integers(DType::Int64, {}, {trip});
    const Tensors results = run_graph(*loop.body, inputs, scope.symbols, inside.intercept);
    for (size_t k = 0; k < carried; ++k) inputs[1 + k] = results[1 + k];
    for (size_t k = 0; k < slices.size(); ++k) slices[k].push_back(results[1 + carried + k]);
    if (results[0].integer(0) == 0) break;
  }
  Tensors outputs(inputs.begin() + 1, inputs.begin() + 1 + static_cast<ptrdiff_t>(carried));
  for (const Tensors& stack : slices) {
    const Value output = node.outputs[outputs.size()];
    if (stack.empty()) {
      Ints dims;
      for (const Dim& dim : output->shape)
        dims.push_back(dim.is_symbol() && !scope.symbols.contains(dim) ? 0 : scope(dim));
      outputs.emplace_back(output->type, dims);
      continue;
    }
    Ints dims = stack[0].dims();
    require(std::ranges::all_of(stack, [&](const Tensor& slice) { return slice.dims() == dims; }),
            "a loop's scan output changes its shape between iterations");
    dims.insert(dims.begin(), std::ssize(stack));
    outputs.push_back(concat({0}, stack, dims));
  }
  return outputs;
}

Tensors run_primitive(const Node& node, Scope& scope, const Inside& inside) {
  Tensors in;
  for (const Value operand : node.operands) in.push_back(scope[operand]);
  const auto dims = [&] { return scope(node.output()->shape); };
  return std::visit(Overloaded{
                        [&](const Map&) -> Tensors { return {evaluate_formula(node.formula, dims(), scope)}; },
                        [&](const Reshape&) -> Tensors { return {in[0].reshaped(dims())}; },
                        [&](const Concat& p) -> Tensors { return {concat(p, in, dims())}; },
                        [&](const MatMul&) -> Tensors { return {matmul(in[0], in[1], dims())}; },
                        [&](const Conv& p) -> Tensors { return {conv(p, scope(p.window.pads), in[0], in[1], dims())}; },
                        [&](const Pool& p) -> Tensors { return {pool(p, scope(p.window.pads), in[0], dims())}; },
                        [&](const Reduce& p) -> Tensors { return {reduce(p, in[0], dims())}; },
                        [&](const Prefix& p) -> Tensors { return {prefix(p, in[0])}; },
                        [&](const Softmax& p) -> Tensors { return {softmax(p, in[0])}; },
                        [&](const Normalize& p) -> Tensors { return {normalize(p, in[0])}; },
                        [&](const Attention& p) -> Tensors { return {attention(p, in, scope)}; },
                        [&](const Recurrent& p) -> Tensors { return recurrent(p, in); },
                        [&](const Scatter& p) -> Tensors { return {scatter(p, in[0], in[1], in[2])}; },
                        [&](const TopK& p) -> Tensors { return {top_k(p, in[0], dims())}; },
                        [&](const Suppress&) { return suppress(in); },
                        [&](const Fourier& p) -> Tensors { return {fourier(p, in[0], dims())}; },
                        [&](const ReadSizes& p) -> Tensors {
                          for (int64_t k = 0; k < in[0].size(); ++k) {
                            scope.symbols[p.symbols[k]] =
                                std::clamp(in[0].integer(k), p.symbols[k].lowest(), p.symbols[k].highest());
                          }
                          return {};
                        },
                        [&](const Check& p) -> Tensors {
                          require(in[0].integer(0) == 0, "{}", p.message);
                          return {};
                        },
                        [&](const If& p) -> Tensors {
                          const auto middle = in.begin() + std::ssize(p.then->inputs);
                          if (scope(p.condition) != 0) {
                            return run_graph(*p.then, {in.begin(), middle}, scope.symbols, inside.intercept);
                          }
                          return run_graph(*p.otherwise, {middle, in.end()}, scope.symbols, inside.intercept);
                        },
                        [&](const Loop& p) -> Tensors { return run_loop(p, node, in, scope, inside); },
                        [&](const Call&) -> Tensors { throw Bug("only its back end can run a Call"); },
                    },
                    node.primitive);
}

Tensors run_node(const Node& node, Scope& scope, const Inside& inside = {}) {
  Tensors results = run_primitive(node, scope, inside);
  if (node.formula && node.as<Map>() == nullptr) {
    results[0] = evaluate_formula(node.formula, results[0].dims(), scope, {{0, results[0]}});
  }
  return results;
}

Tensors run_graph(const Graph& graph, const Tensors& inputs, Symbols symbols, const Interceptor& intercept) {
  Scope scope{.symbols = std::move(symbols)};
  receive(scope, graph.inputs, inputs);
  std::vector<Guard> guards = graph.guards;
  check_guards(guards, scope);
  const Uses uses(graph);
  for (const auto& node : graph.nodes) {
    const size_t bound = scope.symbols.size();
    const Tensors results = intercept ? intercept(*node, {*node, scope}) : run_node(*node, scope);
    std::vector<Port> outputs;
    for (const Value output : node->outputs) outputs.push_back({"", output->type, output});
    receive(scope, outputs, results);
    if (scope.symbols.size() != bound) check_guards(guards, scope);
    for (const Value input : node->inputs) {
      if (uses.readers(input).back() == node.get() && !uses.is_output(input)) scope.tensors.erase(input);
    }
  }
  Tensors outputs;
  for (const Port& output : graph.outputs) outputs.push_back(scope[output.value]);
  return outputs;
}

}  // namespace
}  // namespace netkiln::eval

namespace netkiln {

std::vector<Tensor> Evaluation::run(const Interceptor& inside, const std::function<void()>& each_trip) const {
  return eval::run_node(node_, scope_, {inside, each_trip});
}

std::vector<Tensor> Evaluation::run_as(const Node& node, const std::function<Tensor(Value)>& tensor_of) const {
  eval::Scope own{.symbols = scope_.symbols};
  for (const Value input : node.inputs) own.tensors[input] = tensor_of(input);
  return eval::run_node(node, own);
}

const Tensor& Evaluation::input(Value value) const { return scope_[value]; }

int64_t Evaluation::size(const Dim& dim) const { return scope_(dim); }

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& feeds, const Interceptor& intercept) {
  require(feeds.size() == graph.inputs.size(), "the model has {} inputs, not {}", graph.inputs.size(), feeds.size());
  std::vector<Tensor> inputs;
  for (const Port& port : graph.inputs) {
    const Tensor& feed = feeds[inputs.size()];
    require(feed.type() == port.declared_type, "input '{}' is {}, expected {}", port.name, feed.type(),
            port.declared_type);
    inputs.push_back(feed.converted(port.value->type));
  }
  std::vector<Tensor> outputs = eval::run_graph(graph, inputs, {}, intercept);
  for (size_t k = 0; k < outputs.size(); ++k) outputs[k] = outputs[k].converted(graph.outputs[k].declared_type);
  return outputs;
}

std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs) {
  eval::Scope scope;
  for (size_t k = 0; k < inputs.size(); ++k) scope.tensors[node.inputs[k]] = inputs[k];
  return eval::run_node(node, scope);
}

}  // namespace netkiln
