#include "backends/wasm/state_layout.hpp"

#include "backends/common/storage.hpp"

namespace netkiln::wasm {
namespace {

/// A cache has room for a multiple of so many positions. Moving it that rarely costs little beside reading it each
/// time.
constexpr int64_t kCacheStep = 64;

}  // namespace

StateLayout lay_out_states(const Graph& graph, const std::vector<State>& states) {
  StateLayout layout;
  for (const State& state : states) {
    const Value input = graph.inputs[state.input].value;
    const Value output = underlying(graph.outputs[state.output].value);
    Dim room = input->bytes();
    layout.offsets[input] = layout.bytes;
    if (is_cache(graph, state)) {
      layout.offsets[output] = layout.bytes;
      room = round_up(output->shape[0], kCacheStep) * product(output->shape, 1) * bytes_of(output->type);
    }
    // Even an empty state has an address of its own, by which the runtime knows an output that lies in its place.
    layout.bytes += round_up(room, kAlignment) + kAlignment;
  }
  return layout;
}

}  // namespace netkiln::wasm
