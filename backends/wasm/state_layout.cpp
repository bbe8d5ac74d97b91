#include "backends/wasm/state_layout.hpp"

#include <algorithm>
#include <unordered_set>

#include "backends/common/memory_plan.hpp"

namespace netkiln::wasm {
namespace {

/// A cache has room for a multiple of so many positions. Moving it that rarely costs little beside reading it each
/// time.
constexpr int64_t kCacheStep = 64;

}  // namespace

StateLayout lay_out_states(const Graph& graph, const std::vector<State>& states) {
  std::unordered_set<Dim> fed_sizes;
  for (const Port& input : graph.inputs) fed_sizes.insert(input.value->shape.begin(), input.value->shape.end());
  const auto is_fed = [&](const Dim& symbol) { return fed_sizes.contains(symbol); };

  StateLayout layout;
  for (const State& state : states) {
    const Value input = graph.inputs[state.input].value;
    const Value output = underlying(graph.outputs[state.output].value);
    const Node* concat = produced_by<Concat>(output);
    const bool appends = concat != nullptr && concat->as<Concat>()->axis == 0 &&
                         underlying(concat->operands[0]) == input &&
                         std::ranges::all_of(output->size().symbols(), is_fed);
    Dim room = input->bytes();
    layout.offsets[input] = layout.bytes;
    if (appends) {
      layout.offsets[output] = layout.bytes;
      room = round_up(output->shape[0], kCacheStep) * product(output->shape, 1) * bytes_of(output->type);
    }
    // Even an empty state has an address of its own, by which the runtime knows an output that lies in its place.
    layout.bytes += round_up(room, kAlignment) + kAlignment;
  }
  return layout;
}

}  // namespace netkiln::wasm
