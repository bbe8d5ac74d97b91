// Interprets a formula for a block of elements at a time, which keeps folding large weights quick.

#include <algorithm>
#include <array>

#include "graph/eval/scope.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::eval {
namespace {

constexpr int kLanes = 128;
using Lanes = std::array<Scalar, kLanes>;

class Interpreter {
 public:
  Interpreter(const Expr& formula, const Scope& scope, const std::unordered_map<int, Tensor>& arguments) {
    std::unordered_map<Expr, size_t> positions;
    for (const Expr& node : nodes_of(formula)) {
      positions[node] = slots_.size();
      Slot& slot = slots_.emplace_back(Slot{.node = node});
      for (const Expr& operand : node->operands) slot.operands.push_back(positions.at(operand));
      if (node->op == Op::Load) slot.tensor = &scope[node->source];
      if (node->op == Op::Argument) slot.tensor = &arguments.at(node->id);
      if (node->op == Op::Constant) slot.lanes.fill(node->constant);
      if (node->op == Op::Size) slot.lanes.fill({scope(node->size)});
    }
  }

  void fill(Tensor& result) {
    Ints index(result.dims().size(), 0);
    std::vector<Slot*> coordinates;
    for (Slot& slot : slots_) {
      if (slot.node->op == Op::Coordinate) coordinates.push_back(&slot);
    }
    for (first_ = 0; first_ < result.size(); first_ += kLanes) {
      count_ = static_cast<int>(std::min<int64_t>(kLanes, result.size() - first_));
      for (int lane = 0; lane < count_; ++lane) {
        for (Slot* slot : coordinates) slot->lanes[lane].integer = index[slot->node->id];
        advance(index, result.dims());
      }
      for (Slot& slot : slots_) slot.current = false;
      const Lanes& values = compute(slots_.size() - 1);
      result.set_all(first_, std::span(values).first(count_));
    }
  }

 private:
  struct Slot {
    Expr node;
    std::vector<size_t> operands;
    const Tensor* tensor = nullptr;
    Lanes lanes{};
    bool current = false;
  };

  const Lanes& compute(size_t position) {
    Slot& slot = slots_[position];
    if (slot.current) return slot.lanes;
    switch (slot.node->op) {
      case Op::Constant:
      case Op::Size:
      case Op::Coordinate: break;
      case Op::Counter: slot.lanes.fill({counters_[slot.node->id]}); break;
      case Op::Argument:
        for (int lane = 0; lane < count_; ++lane) slot.lanes[lane] = slot.tensor->get(first_ + lane);
        break;
      case Op::Load: compute_load(slot); break;
      case Op::Fold: compute_fold(slot); break;
      default: compute_operation(slot);
    }
    slot.current = true;
    return slot.lanes;
  }

  void compute_operation(Slot& slot) {
    const size_t arity = slot.operands.size();
    std::array<const Scalar*, 3> operands{};
    for (size_t k = 0; k < arity; ++k) operands[k] = compute(slot.operands[k]).data();
    apply_to_all(slot.node->op, slot.node->operands.back()->type, slot.node->type, std::span(operands).first(arity),
                 std::span(slot.lanes).first(count_));
  }

  void compute_load(Slot& slot) {
    const Tensor& tensor = *slot.tensor;
    if (tensor.size() == 0) return slot.lanes.fill({});
    std::array<int64_t, kLanes> positions{};
    for (size_t axis = 0; axis < slot.operands.size(); ++axis) {
      const Lanes& index = compute(slot.operands[axis]);
      const int64_t size = tensor.dims()[axis];
      // Lanes that have finished a fold go on with the others, and may stray.
      const bool may_stray = depends_on(slot.node, kCounterBits);
      bool strays = false;
      for (int lane = 0; lane < count_; ++lane) {
        const int64_t position = std::clamp<int64_t>(index[lane].integer, 0, size - 1);
        strays |= position != index[lane].integer;
        positions[lane] = positions[lane] * size + position;
      }
      invariant(may_stray || !strays, "a load is out of range");
    }
    tensor.get_all(std::span(positions).first(count_), slot.lanes);
  }

  void compute_fold(Slot& slot) {
    const Expr& node = slot.node;
    const Lanes extents = compute(slot.operands[0]);
    const int64_t longest = std::ranges::max(std::span(extents).first(count_), {}, &Scalar::integer).integer;
    const DType wide = is_float(node->type) ? DType::Float64 : node->type;
    const int64_t shadowed = counters_[node->id];
    Lanes totals;
    totals.fill(identity_of(node->combine, node->type));
    for (int64_t step = 0; step < longest; ++step) {
      set_counter(node->id, step);
      const Lanes& terms = compute(slot.operands[1]);
      for (int lane = 0; lane < count_; ++lane) {
        if (step >= extents[lane].integer) continue;
        totals[lane] = apply(node->combine, wide, wide, std::array{totals[lane], terms[lane]});
      }
    }
    set_counter(node->id, shadowed);
    for (int lane = 0; lane < count_; ++lane) slot.lanes[lane] = narrow(totals[lane], node->type);
  }

  void set_counter(int loop, int64_t value) {
    counters_[loop] = value;
    for (Slot& slot : slots_) slot.current &= !depends_on(slot.node, counter_bit(loop));
  }

  std::vector<Slot> slots_;
  std::array<int64_t, 16> counters_{};
  int64_t first_ = 0;
  int count_ = 0;
};

}  // namespace

Tensor evaluate_formula(const Expr& formula, const Ints& dims, const Scope& scope,
                        const std::unordered_map<int, Tensor>& arguments) {
  Tensor result(formula->type, dims);
  Interpreter(formula, scope, arguments).fill(result);
  return result;
}

}  // namespace netkiln::eval
