// LSTM, GRU and RNN. The input's product and the biases are computed for all steps at once, before the Recurrent.

#include "graph/import/ops/recurrent.hpp"

#include <algorithm>
#include <cctype>

#include "graph/import/operators.hpp"
#include "graph/import/ops/activations.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

using Activation = std::function<Expr(const Expr&)>;

/// The functions in the attribute "activations", which take their parameters in order from two more lists.
std::vector<Activation> activations_of(const Context& c, const Names& defaults, size_t directions) {
  Names names = c.get<Names>("activations", {});
  if (names.empty()) names = directions == 2 ? joined({defaults, defaults}) : defaults;
  require(names.size() >= defaults.size() * directions, "it needs {} activations, not {}", defaults.size() * directions,
          names.size());
  const auto taker = [&](std::string_view list) {
    return [values = c.get<Reals>(list, {}), next = size_t{0}](double fallback) mutable {
      return next < values.size() ? values[next++] : fallback;
    };
  };
  auto alpha = taker("activation_alpha");
  auto beta = taker("activation_beta");
  using X = const Expr&;
  const auto named = [&](std::string name) -> Activation {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    if (name == "sigmoid") return [](X x) { return unary(Op::Sigmoid, x); };
    if (name == "tanh") return [](X x) { return unary(Op::Tanh, x); };
    if (name == "relu") return [](X x) { return max(x, 0); };
    if (name == "softsign") return softsign;
    if (name == "softplus") return softplus;
    if (name == "leakyrelu") return [a = alpha(0.01)](X x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu") return [a = alpha(1)](X x) { return thresholded_relu(x, a); };
    if (name == "elu") return [a = alpha(1)](X x) { return elu(x, a); };
    if (name == "hardsigmoid") return [a = alpha(0.2), b = beta(0.5)](X x) { return hard_sigmoid(x, a, b); };
    if (name == "affine") return [a = alpha(1), b = beta(0)](X x) { return x * a + b; };
    if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](X x) { return unary(Op::Tanh, x * b) * a; };
    refuse("the activation '{}' is not one of ONNX's", name);
  };
  std::vector<Activation> functions;
  for (const std::string& name : names) functions.push_back(named(name));
  return functions;
}

/// One direction, as the function that writes its formulas sees it.
struct Direction {
  const Context& c;
  int64_t number;
  DType type;
  Dim units;
  std::vector<Activation> activations;
  Value input_bias, hidden_bias;  ///< [gates, H]

  Expr gate(int k) const { return Recurrent::input(k, type) + Recurrent::product(k, type); }
  Expr state(int k) const { return Recurrent::state(k, type); }
  Expr activate(size_t k, const Expr& x) const {
    return activations[k](c.has("clip") ? clamp(x, -c.real("clip"), c.real("clip")) : x);
  }
};

/// What a step computes.
struct Cell {
  Recurrent recurrent;
  Value parameters = nullptr;
  Value bias = nullptr;  ///< What is added to the input's product, if that isn't both biases.
};

struct CellKind {
  int gates, states;
  Names activations;
  Cell (*make)(const Direction&);
};

Cell rnn_cell(const Direction& d) { return {{.next = {d.activate(0, d.gate(0))}}}; }

/// The gates are update, reset and candidate.
Cell gru_cell(const Direction& d) {
  Builder& b = d.c.b;
  const Expr update = d.activate(0, d.gate(0));
  const Expr reset = d.activate(0, d.gate(1));
  Cell cell;
  Expr candidate = d.gate(2);
  if (d.c.flag("linear_before_reset")) {
    // The candidate's hidden bias is reset too, so it stays inside the step.
    cell.parameters = slice(b, d.hidden_bias, 0, 2, 1);
    cell.bias =
        b.map(d.input_bias->shape, element_of(d.input_bias) + select(coordinate(0) < 2, element_of(d.hidden_bias), 0));
    candidate = Recurrent::input(2, d.type) + reset * (Recurrent::product(2, d.type) + Recurrent::parameter(0, d.type));
  } else {
    cell.recurrent.gated_hidden = reset * d.state(0);
  }
  cell.recurrent.next = {(1 - update) * d.activate(1, candidate) + update * d.state(0)};
  return cell;
}

/// The gates are input, output, forget and candidate. The peepholes are those of the first three.
Cell lstm_cell(const Direction& d) {
  Builder& b = d.c.b;
  Cell cell;
  if (const Value peepholes = d.c.optional_input(7)) {
    const Shape shape{d.c.input(1)->shape[0], d.units * 3};
    cell.parameters = b.reshape(pick(b, with_shape(b, peepholes, shape, "P"), 0, d.number), {3, d.units});
  }
  const auto gate = [&](int k, const Expr& memory) {
    return d.activate(0, cell.parameters == nullptr ? d.gate(k) : d.gate(k) + Recurrent::parameter(k, d.type) * memory);
  };
  const Expr input = gate(0, d.state(1));
  const Expr forget = d.c.flag("input_forget") ? 1 - input : gate(2, d.state(1));
  const Expr memory = forget * d.state(1) + input * d.activate(1, d.gate(3));
  cell.recurrent.next = {gate(1, memory) * d.activations[2](memory), memory};
  return cell;
}

/// The operands of any of the three operators, checked, with time as the first axis.
class Layer {
 public:
  Layer(const Context& c, const CellKind& kind, Value w, Value r) : c_(c), b_(c.b), kind_(kind) {
    // "foward" is the default in the first version of GRU.
    const std::string direction = c.choice("direction", {"forward", "reverse", "bidirectional", "foward"});
    directions_ = direction == "bidirectional" ? 2 : 1;
    backward_ = direction == "reverse";
    x_ = time_first(c.input_of_rank(0, 3));
    require(r->rank() == 3, "R must have rank 3, not {}", r->rank());
    units_ = c.has("hidden_size") ? c.positive("hidden_size") : r->shape[2].value();
    const Dim rows = units_ * kind.gates;
    require(w->rank() == 3, "W must have rank 3, not {}", w->rank());
    w_ = with_shape(b_, w, {directions_, rows, w->shape[2]}, "W");
    r_ = with_shape(b_, r, {directions_, rows, units_}, "R");
    biases_ =
        c.has_input(3) ? with_shape(b_, c.input(3), {directions_, rows * 2}, "B") : zeros({directions_, rows * 2});
    const Shape state{directions_, x_->shape[1], units_};
    for (int k = 0; k < kind.states; ++k) {
      initial_.push_back(c.has_input(5 + k)
                             ? with_shape(b_, time_first(c.input_of_rank(5 + k, 3)), state, "the initial state")
                             : zeros(state));
    }
    if (c.has_input(4)) {
      lengths_ = with_shape(b_, c.input(4), {x_->shape[1]}, "sequence_lens");
      b_.check(b_.map(lengths_->shape, (element_of(lengths_) < 0) | (element_of(lengths_) > x_->shape[0])),
               fmt::format("a sequence length is not in 0 to {}", x_->shape[0]));
    }
  }

  /// Y, and then each final state.
  Values results() const {
    const std::vector<Activation> activations = activations_of(c_, kind_.activations, directions_);
    const size_t count = kind_.activations.size();
    std::vector<Values> parts(1 + kind_.states);
    for (int64_t d = 0; d < directions_; ++d) {
      const Values both = run(d, sublist(activations, d * count, (d + 1) * count));
      parts[0].push_back(unsqueeze(b_, both[0], 1));
      for (int k = 0; k < kind_.states; ++k) parts[1 + k].push_back(slice(b_, both[1], 0, k, 1));
    }
    const Value y = b_.concat(parts[0], 1);
    Values outputs{c_.flag("layout") ? move_axis(b_, y, 2, 0) : y};
    for (const Values& state : sublist(parts, 1)) outputs.push_back(time_first(b_.concat(state, 0)));
    return outputs;
  }

 private:
  /// With layout 1 the batch comes first. Swapping is its own inverse.
  Value time_first(Value x) const { return c_.flag("layout") ? move_axis(b_, x, 1, 0) : x; }
  Value zeros(const Shape& shape) const { return b_.map(shape, typed(0, x_->type)); }

  Values run(int64_t number, std::vector<Activation> activations) const {
    const int gates = kind_.gates;
    const Value biases = b_.reshape(pick(b_, biases_, 0, number), {2, gates, units_});
    const Direction d{
        c_, number, x_->type, units_, std::move(activations), pick(b_, biases, 0, 0), pick(b_, biases, 0, 1)};
    Cell cell = kind_.make(d);
    cell.recurrent.reverse = backward_ || number == 1;

    const Value bias = cell.bias != nullptr ? cell.bias : binary(b_, Op::Add, d.input_bias, d.hidden_bias);
    Value x = b_.matmul(x_, transpose(b_, pick(b_, w_, 0, number), {1, 0}));
    if (c_.has_input(3)) x = binary(b_, Op::Add, x, b_.reshape(bias, {units_ * gates}));
    x = b_.reshape(x, {x_->shape[0], x_->shape[1], gates, units_});
    const Expr length = lengths_ != nullptr ? load(lengths_, {coordinate(1)}) : Expr();
    if (length) {
      // One more input says whether the step lies inside its sequence. Outside, the state stays as it is.
      x = b_.concat({x, b_.map(with_element(x->shape, 2, 1), cast(coordinate(0) < length, d.type))}, 2);
      for (int k = 0; k < kind_.states; ++k) {
        cell.recurrent.next[k] = select(Recurrent::input(gates, d.type) > 0, cell.recurrent.next[k], d.state(k));
      }
    }
    Values initial;
    for (const Value state : initial_) initial.push_back(slice(b_, state, 0, number, 1));
    const Value r = b_.reshape(transpose(b_, pick(b_, r_, 0, number), {1, 0}), {units_, gates, units_});
    const Values both = b_.recurrent(cell.recurrent, x, r, b_.concat(initial, 0),
                                     cell.parameters != nullptr ? cell.parameters : zeros({0, units_}));
    if (!length) return both;
    // As in ONNX Runtime, an empty sequence ends in zeros.
    return {b_.map(both[0]->shape, select(coordinate(0) < length, element_of(both[0]), 0)),
            b_.map(both[1]->shape, select(length > 0, element_of(both[1]), 0))};
  }

  const Context& c_;
  Builder& b_;
  const CellKind& kind_;
  int64_t directions_ = 1;
  bool backward_ = false;
  Dim units_;
  Value x_ = nullptr, w_ = nullptr, r_ = nullptr, biases_ = nullptr, lengths_ = nullptr;
  Values initial_;
};

}  // namespace

Values lstm_with(const Context& c, Value w, Value r) {
  return Layer(c, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_cell}, w, r).results();
}

void add_recurrent(OperatorTable& table) {
  table.add("LSTM", [](Context& c) { return lstm_with(c, c.input(1), c.input(2)); });
  table.add("GRU", [](Context& c) {
    return Layer(c, {3, 1, {"Sigmoid", "Tanh"}, gru_cell}, c.input(1), c.input(2)).results();
  });
  table.add("RNN", [](Context& c) { return Layer(c, {1, 1, {"Tanh"}, rnn_cell}, c.input(1), c.input(2)).results(); });
}

}  // namespace netkiln::importer
