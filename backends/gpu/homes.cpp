#include "backends/gpu/homes.hpp"

#include "backends/common/storage.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/gpu/uniform_injector.hpp"

namespace netkiln::gpu {

Homes assign_homes(const Graph& graph, const Target& target) {
  Storage storage = share_storage(graph, {.bytes = stored_bytes}, [](Value value) { return !value->fixed; });
  Values owners(storage.buffers.size());
  for (const auto& [value, location] : storage.locations) {
    owners[location.buffer] = underlying(value);
    // All sizes are known from the start, so the epochs are free to keep the kinds of texture apart.
    const bool is_integer_texture = target.has_typed_memory && !is_float(value->type);
    storage.buffers[location.buffer].epoch = (is_layered(value, target) ? 2 : 0) + (is_integer_texture ? 1 : 0);
  }
  // Flags are read back with the outputs.
  for (const auto& node : graph.nodes) {
    if (node->as<Check>() == nullptr || node->operands[0]->fixed) continue;
    storage.buffers[storage.locations.at(node->operands[0]).buffer].last = graph.nodes.size();
  }

  Homes homes;
  for (const Slot& slot : assign_slots(storage.buffers)) {
    for (const size_t buffer : slot.buffers) {
      homes.stays[owners[buffer]] = {homes.bytes.size(), storage.buffers[buffer].first, storage.buffers[buffer].last};
    }
    homes.bytes.push_back(slot.bytes);
  }
  homes.shared_count = homes.bytes.size();
  for (const auto& value : graph.values) {
    if (!value->fixed || underlying(value.get()) != value.get()) continue;
    homes.stays[value.get()] = {homes.bytes.size(), 0, graph.nodes.size()};
    homes.bytes.push_back(stored_bytes(value.get()));
  }
  return homes;
}

}  // namespace netkiln::gpu
