#include "backends/gpu/tensor_table.hpp"

#include <algorithm>

#include "backends/common/stage_planner.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/gpu/uniform_injector.hpp"
#include "backends/gpu/wide_integers.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::gpu {
namespace {

/// In their own type and without padding: the runtime lays them out as it does feeds.
size_t add_weights(std::string& weights, const Tensor& tensor, const std::string& name) {
  require(fits_32_bits(tensor), "{} doesn't fit the 32 bits in which a GPU holds 64-bit integers", name);
  const size_t at = round_up(weights.size(), bytes_of(tensor.type())).value();
  weights.resize(at);
  weights.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return at;
}

}  // namespace

void TensorTable::keep(Value input) {
  states_.insert(input);
  homes_.reserve(input);
}

void TensorTable::enter(const Graph& graph, const Values& captured) {
  const size_t received = graph.inputs.size() - captured.size();
  for (size_t k = 0; k < captured.size(); ++k) {
    const Value outer = original(captured[k]);
    aliases_[graph.inputs[received + k].value] = outer;
  }
  homes_.share(graph, received);

  // A feed that only gives sizes may hold numbers that a GPU can't.
  const Uses uses(graph);
  const auto is_on_host = [&](const Node* reader) { return &graph == &model_ && reads_feed(*reader); };
  for (const Port& input : sublist(graph.inputs, 0, received)) {
    const bool is_read = uses.is_output(input.value) || !std::ranges::all_of(uses.readers(input.value), is_on_host);
    if (!is_read && !states_.contains(input.value)) unread_.insert(input.value);
  }
}

Value TensorTable::original(Value value) {
  value = underlying(value);
  if (const auto alias = aliases_.find(value); alias != aliases_.end()) return alias->second;
  if (!value->constant) return value;
  // Each branch of an If has its own copy of the weights that both use.
  const size_t hash = value->constant->hash();
  for (auto [entry, end] = constants_.equal_range(hash); entry != end; ++entry) {
    if (entry->second->constant == value->constant) return aliases_[value] = entry->second;
  }
  constants_.emplace(hash, value);
  return aliases_[value] = value;
}

std::string TensorTable::name_for_messages(Value value, const Node* user) const {
  for (const auto* ports : {&model_.inputs, &model_.outputs}) {
    const auto port = std::ranges::find(*ports, value, [](const Port& each) { return underlying(each.value); });
    if (port != ports->end()) return fmt::format("'{}'", port->name);
  }
  if (value->producer != nullptr) return "the result of " + origin_of(*value->producer);
  if (!value->constant) return "what a loop carries";
  return user != nullptr ? "a constant of " + origin_of(*user) : "a constant";
}

size_t TensorTable::position_of(Value value, const Use& use) {
  value = original(value);
  const auto [position, is_new] = positions_.try_emplace(value, entries_.size());
  if (is_new) {
    entries_.push_back({value, shapes_.sizes(value->shape), name_for_messages(value, use.node), use.step});
    if (value->fixed) {
      homes_.reserve(value);
    } else {
      new_.push_back(position->second);
    }
  }
  Entry& entry = entries_[position->second];
  entry.last = use.step;
  entry.is_in_runs |= use.is_in_runs;
  return position->second;
}

Json TensorTable::finish(std::string& weights, Artifact& artifact) && {
  // The report shows the homes end to end, those of the weights last.
  Shape offsets(homes_.bytes().size());
  std::vector<bool> is_fixed(offsets.size());
  for (const Entry& entry : entries_) is_fixed[homes_.of(entry.value)] = entry.value->fixed;
  std::array<Dim, 2> ends{0, homes_.working_bytes()};
  for (size_t home = 0; home < offsets.size(); ++home) {
    Dim& end = ends[is_fixed[home] ? 1 : 0];
    offsets[home] = std::exchange(end, end + homes_.bytes()[home]);
  }

  std::unordered_set<size_t> state_homes;
  for (const Value state : states_) state_homes.insert(homes_.of(state));

  Json list = Json::array();
  const size_t last_step = std::max<size_t>(artifact.steps.size(), 1) - 1;
  for (auto& [value, dims, name, first, last, is_in_runs] : entries_) {
    const size_t home = homes_.of(value);
    Json json{{"name", name}, {"type", name_of(value->type)}, {"dims", std::move(dims)}, {"home", home}};
    if (is_layered(value, target_)) json["layered"] = true;
    if (state_homes.contains(home)) json["lasting"] = true;
    if (value->fixed) json["fixed"] = is_in_runs ? "kept" : "spent";
    if (value->constant) json["at"] = add_weights(weights, *value->constant, name);
    if (value->fixed && is_in_runs) artifact.weight_bytes += stored_bytes(value);
    artifact.tensors.push_back({value->type, value->shape, value->fixed, offsets[home], stored_bytes(value),
                                std::min(first, last_step), std::min(last, last_step), source_of(value, model_)});
    list.push_back(std::move(json));
    Tensor::unload_all();
  }
  artifact.working_bytes = homes_.working_bytes();
  return list;
}

}  // namespace netkiln::gpu
