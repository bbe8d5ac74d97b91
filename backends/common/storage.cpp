#include "backends/common/storage.hpp"

#include <algorithm>

#include "graph/build/indexing.hpp"

namespace netkiln {
namespace {

class StoragePlanner {
 public:
  StoragePlanner(const Graph& graph, const SharingRules& rules, const std::function<bool(Value)>& is_planned)
      : graph_(graph), rules_(rules), is_planned_(is_planned), uses_(graph), last_read_(graph.values.size()) {
    for (size_t time = 0; time < graph.nodes.size(); ++time) {
      // The runtime looks at a Check's flag only when the stage has ended.
      const size_t until = graph.nodes[time]->as<Check>() != nullptr ? graph.nodes.size() : time;
      for (const Value input : graph.nodes[time]->inputs) {
        size_t& last = last_read_[underlying(input)->id];
        last = std::max(last, until);
      }
    }
    for (const Port& output : graph.outputs) last_read_[underlying(output.value)->id] = graph.nodes.size();
  }

  Storage plan() && {
    for (const Port& input : graph_.inputs) allocate(input.value);
    for (; time_ < graph_.nodes.size(); ++time_) {
      const Node& node = *graph_.nodes[time_];
      if (starts_epoch(node)) ++epoch_;
      for (const Value output : node.outputs) place(node, output);
      if (node.as<Concat>() != nullptr && rules_.inside_concat && has_place(node.output())) gather_parts(node);
    }
    return compacted();
  }

 private:
  /// A buffer, and once a Concat has taken it in, where it lies in that one's.
  struct Buffer {
    Lifetime lifetime;
    std::optional<Location> within;
  };

  bool has_place(Value value) const { return locations_.contains(value); }

  Location resolved(Location location) const {
    while (const auto& outer = buffers_[location.buffer].within) {
      location = {outer->buffer, location.offset + outer->offset, location.pitch ? location.pitch : outer->pitch};
    }
    return location;
  }

  Location location_of(Value value) const { return resolved(locations_.at(value)); }

  bool fills_its_buffer(Value value) const {
    return has_place(value) && buffers_[location_of(value).buffer].lifetime.bytes == rules_.bytes(value);
  }

  void allocate(Value value) {
    if (!is_planned_(value)) return;
    locations_[value] = {buffers_.size(), 0};
    buffers_.push_back({{rules_.bytes(value), time_, std::max(time_, last_read_[value->id]), epoch_}});
  }

  void place(const Node& node, Value output) {
    if (!is_planned_(output)) return;
    if (node.as<Reshape>() != nullptr) {
      if (has_place(node.operands[0])) locations_[output] = locations_.at(node.operands[0]);
      return;
    }
    const Value reused =
        rules_.in_place && output == node.output() && !wants_pitch(output) ? overwritable(node) : nullptr;
    if (reused == nullptr) return allocate(output);
    locations_[output] = location_of(reused);
    size_t& last = buffers_[locations_[output].buffer].lifetime.last;
    last = std::max(last, last_read_[output->id]);
  }

  /// A tensor whose memory the node's result may take, by the rule of SharingRules::in_place.
  Value overwritable(const Node& node) const {
    const Value output = node.output();
    const Exprs loads = loads_of(node.formula);
    const Values candidates = sources_of(node.formula);
    const Values read_freely = sublist(node.inputs, 0, node.inputs.size() - candidates.size());
    for (const Value candidate : candidates) {
      if (!fills_its_buffer(candidate) || candidate->size() != output->size()) continue;
      const size_t buffer = location_of(candidate).buffer;
      if (bytes_of(candidate->type) != bytes_of(output->type) || buffers_[buffer].lifetime.last != time_) continue;
      const auto shares = [&](Value value) { return has_place(value) && location_of(value).buffer == buffer; };
      const auto is_safe = [&](const Expr& element) {
        return !shares(element->source) || reads_same_position(element, output->shape);
      };
      if (std::ranges::none_of(read_freely, shares) && std::ranges::all_of(loads, is_safe)) return candidate;
    }
    return nullptr;
  }

  /// Whether `part` is to be made with gaps between its rows, inside the Concat that is its only reader.
  bool wants_pitch(Value part) const {
    const Node* reader = uses_.only_reader(part);
    if (!rules_.inside_concat || reader == nullptr || reader->as<Concat>() == nullptr) return false;
    return reader->as<Concat>()->axis + 1 == part->rank() && std::ranges::count(reader->operands, part) == 1 &&
           part->producer != nullptr && part == part->producer->output() && rules_.takes_pitch(*part->producer);
  }

  /// Moves the buffers of a Concat's parts into that of its result, where they can be.
  void gather_parts(const Node& node) {
    const size_t axis = node.as<Concat>()->axis;
    const Shape& shape = node.output()->shape;
    const size_t whole = location_of(node.output()).buffer;
    const bool in_one_piece = product(shape, 0, axis) == 1;
    Dim offset = 0;
    for (const Value part : node.operands) {
      const Dim start = std::exchange(offset, offset + product(part->shape, axis) * bytes_of(part->type));
      if (!fills_its_buffer(part) || !(in_one_piece || wants_pitch(part))) continue;
      const size_t buffer = location_of(part).buffer;
      const Lifetime own = buffers_[buffer].lifetime;
      // The whole's size has to be known when the part is made.
      if (buffer == whole || own.epoch != epoch_) continue;
      buffers_[buffer].within = Location{whole, start, in_one_piece ? std::nullopt : std::optional(shape.back())};
      Lifetime& lifetime = buffers_[whole].lifetime;
      lifetime.first = std::min(lifetime.first, own.first);
      lifetime.last = std::max(lifetime.last, own.last);
    }
  }

  Storage compacted() const {
    Storage storage;
    std::vector<size_t> renumbered;
    for (const Buffer& buffer : buffers_) {
      renumbered.push_back(storage.buffers.size());
      if (!buffer.within) storage.buffers.push_back(buffer.lifetime);
    }
    for (const auto& [value, location] : locations_) {
      Location outermost = resolved(location);
      outermost.buffer = renumbered[outermost.buffer];
      storage.locations[value] = outermost;
    }
    return storage;
  }

  const Graph& graph_;
  const SharingRules& rules_;
  const std::function<bool(Value)>& is_planned_;
  Uses uses_;
  std::vector<size_t> last_read_;
  std::vector<Buffer> buffers_;
  std::unordered_map<Value, Location> locations_;
  size_t time_ = 0;
  size_t epoch_ = 0;
};

}  // namespace

Storage share_storage(const Graph& graph, const SharingRules& rules, const std::function<bool(Value)>& is_planned) {
  return StoragePlanner(graph, rules, is_planned).plan();
}

bool is_cache(const Graph& graph, const State& state) {
  const Value output = underlying(graph.outputs[state.output].value);
  const Node* concat = produced_by<Concat>(output);
  const auto is_fed = [&](const Dim& symbol) {
    return std::ranges::any_of(graph.inputs,
                               [&](const Port& input) { return std::ranges::count(input.value->shape, symbol) > 0; });
  };
  return concat != nullptr && concat->as<Concat>()->axis == 0 &&
         underlying(concat->operands[0]) == graph.inputs[state.input].value &&
         std::ranges::all_of(output->size().symbols(), is_fed);
}

bool starts_epoch(const Node& node) { return node.as<ReadSizes>() != nullptr || !subgraphs_of(node).empty(); }

}  // namespace netkiln
