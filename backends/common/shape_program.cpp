#include "backends/common/shape_program.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/ir/error.hpp"

namespace netkiln {

Json ShapeProgram::emit(std::string_view op, const Json& a, const Json& b) {
  code_.push_back(Json::array({op, registers_, a, b}));
  return Json::array({registers_++});
}

Json ShapeProgram::atom(const Atom& atom) {
  invariant(atom.kind != Atom::Kind::Symbol, "a size is needed before its symbol is bound");
  const Json a = size(atom.a);
  switch (atom.kind) {
    case Atom::Kind::FloorDiv: return emit("div", a, size(atom.b));
    case Atom::Kind::Min: return emit("min", a, size(atom.b));
    case Atom::Kind::Max: return emit("max", a, size(atom.b));
    case Atom::Kind::Broadcast: return emit("broadcast", a, size(atom.b));
    default: return emit("scale", a, std::bit_cast<float>(static_cast<int32_t>(atom.b.value())));
  }
}

Json ShapeProgram::size(const Dim& dim) {
  if (dim.is_constant()) return dim.value();
  if (const auto found = known_.find(dim); found != known_.end()) return Json::array({found->second});
  // Peel off one operation. What remains is a Dim too, so sizes share their common parts.
  std::vector<Term> terms = dim.terms();
  const Term last = terms.back();
  const auto both = [&](std::string_view op, const Dim& a, const Dim& b) {
    const Json first = size(a);
    return emit(op, first, size(b));
  };
  Json result;
  if (dim.constant_term() != 0) {
    result = both("add", dim - dim.constant_term(), dim.constant_term());
  } else if (terms.size() > 1) {
    terms.pop_back();
    result = both("add", Dim::from_terms(terms), Dim::from_terms({last}));
  } else if (last.coefficient != 1) {
    result = both("mul", Dim::from_terms({{1, last.factors}}), last.coefficient);
  } else if (last.factors.size() > 1) {
    terms[0].factors.pop_back();
    result = both("mul", Dim::from_terms(terms), Dim::from_atom(last.factors.back()));
  } else {
    result = atom(*last.factors[0]);
  }
  known_[dim] = result[0];
  return result;
}

Json ShapeProgram::sizes(const Shape& dims) {
  Json list = Json::array();
  for (const Dim& dim : dims) list.push_back(size(dim));
  return list;
}

int ShapeProgram::bind(const Dim& symbol) {
  invariant(symbol.is_symbol() && !known_.contains(symbol), "only a new symbol can be bound");
  return known_[symbol] = registers_++;
}

bool ShapeProgram::is_bound(const Dim& dim) const {
  return std::ranges::all_of(dim.symbols(), [&](const Dim& symbol) { return known_.contains(symbol); });
}

Json ShapeProgram::receive(Value value) {
  std::vector<size_t> binds;
  for (size_t axis = 0; axis < value->rank(); ++axis) {
    if (!value->shape[axis].is_symbol() || is_bound(value->shape[axis])) continue;
    bind(value->shape[axis]);
    binds.push_back(axis);
  }
  Json port = send(value);
  if (!binds.empty()) port["binds"] = binds;
  return port;
}

Json ShapeProgram::send(Value value) { return {{"type", name_of(value->type)}, {"dims", sizes(value->shape)}}; }

Json ShapeProgram::receive_feeds(const Graph& graph) {
  Json ports = Json::array();
  for (const Port& input : graph.inputs) ports.push_back(receive(input.value));
  for (const auto& node : graph.nodes) {
    if (!reads_feed(*node)) continue;
    Json& port = ports[std::ranges::find(graph.inputs, node->operands[0], &Port::value) - graph.inputs.begin()];
    invariant(!port.contains("values"), "a feed's sizes are read twice");
    for (const Dim& symbol : node->as<ReadSizes>()->symbols) port["values"].push_back(bind(symbol));
  }
  for (const auto& [size, place] : known_) {
    if (size.is_symbol()) feeds_.insert(size);
  }
  return ports;
}

void ShapeProgram::add_guards(std::vector<Guard>& pending) {
  std::erase_if(pending, [&](const Guard& guard) {
    if (!is_bound(guard.condition)) return false;
    Json sources = Json::array();
    for (const Dim& symbol : guard.condition.symbols()) {
      sources.push_back(Json::array({known_.at(symbol)}));
      if (!feeds_.contains(symbol)) sources.back().push_back(symbol.atom().origin);
    }
    guards_.push_back(Json::array({size(guard.condition), guard.message, std::move(sources)}));
    return true;
  });
}

Json ShapeProgram::finish_stage() {
  return {{"code", std::exchange(code_, Json::array())}, {"guards", std::exchange(guards_, Json::array())}};
}

void ShapeProgram::resume_stage(Json stage) {
  code_ = std::move(stage["code"]);
  guards_ = std::move(stage["guards"]);
}

bool reads_feed(const Node& node) {
  if (node.as<ReadSizes>() == nullptr) return false;
  return node.operands[0]->producer == nullptr && !node.operands[0]->constant;
}

int64_t typical(const Dim& dim, int64_t moderate) {
  // Smaller values for a product of many symbols, which would overflow.
  const auto count = static_cast<int64_t>(dim.symbols().size());
  const int64_t size = count <= 4 ? moderate : 4;
  return dim.evaluate([&](const Dim& symbol) { return std::clamp(size, symbol.lowest(), symbol.highest()); });
}

}  // namespace netkiln
