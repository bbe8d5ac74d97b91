#include "backends/gpu/homes.hpp"

#include "backends/common/slots.hpp"
#include "backends/common/storage.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/gpu/lower.hpp"
#include "backends/gpu/uniform_injector.hpp"

namespace netkiln::gpu {

size_t Homes::add(const Dim& bytes, bool is_fixed) {
  bytes_.push_back(bytes);
  if (!is_fixed) working_bytes_ += bytes;
  return bytes_.size() - 1;
}

size_t Homes::reserve(Value value) { return homes_[value] = add(stored_bytes(value), value->fixed); }

void Homes::share(const Graph& graph, size_t received) {
  for (const auto& node : graph.nodes) {
    if (!is_call(*node, "append")) continue;
    const size_t home = of(underlying(node->operands[0]));
    homes_[node->output()] = home;
    working_bytes_ += stored_bytes(node->output()) - std::exchange(bytes_[home], stored_bytes(node->output()));
  }
  const std::vector<Port> captured = sublist(graph.inputs, received);
  Storage storage = share_storage(graph, {.bytes = stored_bytes}, [&](Value value) {
    return !value->fixed && !homes_.contains(value) &&
           (value->producer != nullptr || std::ranges::count(captured, value, &Port::value) == 0);
  });
  Values owners(storage.buffers.size());
  for (const auto& [value, location] : storage.locations) {
    owners[location.buffer] = underlying(value);
    const bool is_integer_texture = target_.has_typed_memory && !is_float(value->type);
    storage.buffers[location.buffer].kind = (is_layered(value, target_) ? 2 : 0) + (is_integer_texture ? 1 : 0);
  }
  for (const Slot& slot : assign_slots(storage.buffers)) {
    const size_t home = add(slot.bytes, false);
    for (const size_t buffer : slot.buffers) homes_[owners[buffer]] = home;
  }
}

}  // namespace netkiln::gpu
