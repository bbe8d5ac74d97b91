#include "graph/import/states.hpp"

#include <algorithm>
#include <unordered_set>

#include "graph/build/tensor_ops.hpp"
#include "graph/import/errors.hpp"
#include "graph/import/spelling.hpp"

namespace netkiln::importer {
namespace {

template <class Ports>
Names names_of(const Ports& ports) {
  Names names;
  for (const auto& port : ports) names.push_back(port.name);
  return names;
}

size_t position_of(const std::vector<Port>& ports, const std::string& name) {
  return std::ranges::find(ports, name, &Port::name) - ports.begin();
}

/// The output that goes with an input, if the input fits the pair's pattern.
std::optional<std::string> output_for(const std::string& input, const std::string& inputs, std::string outputs) {
  const size_t star = inputs.find('*');
  if (input == inputs) return outputs;
  if (star == std::string::npos || input.size() + 1 < inputs.size()) return std::nullopt;
  if (!input.starts_with(inputs.substr(0, star)) || !input.ends_with(inputs.substr(star + 1))) return std::nullopt;
  require(std::ranges::count(inputs, '*') == 1 && std::ranges::count(outputs, '*') == 1,
          "each side needs exactly one '*', or none");
  return outputs.replace(outputs.find('*'), 1, input.substr(star, input.size() + 1 - inputs.size()));
}

void add_matches(const SourceGraph& graph, const Bindings& bindings, const std::string& inputs,
                 const std::string& outputs, std::map<std::string, std::string>& pairs) {
  Names output_names;
  for (const SourcePort& output : graph.outputs) output_names.push_back(output.public_name());
  std::optional<std::string> missing;
  bool matched = false;
  for (const SourcePort& input : graph.inputs) {
    const auto output = output_for(input.name, inputs, outputs);
    if (!output) continue;
    // A decoder without its first step takes the encoder's keys as a cache, but never gives them.
    if (std::ranges::count(output_names, *output) == 0) {
      missing = missing.value_or(*output);
      continue;
    }
    require(!bindings.constants.contains(input.name), "--constant has fixed the input '{}'", input.name);
    const auto entry = pairs.emplace(input.name, *output).first;
    require(entry->second == *output, "the input '{}' is the state of '{}' already", input.name, entry->second);
    matched = true;
  }
  if (matched) return;
  if (missing) refuse("the model has no output '{}'{}", *missing, valid_words(*missing, output_names));
  refuse("the model has no input '{}'{}", inputs, valid_words(inputs, names_of(graph.inputs)));
}

void require_agreement(const Port& input, const Port& output) {
  const Shape& taken = input.value->shape;
  const Shape& given = output.value->shape;
  const auto may_be_equal = [](const Dim& a, const Dim& b) { return !a.is_constant() || is_equal(a, b) != 0; };
  require(input.declared_type == output.declared_type && std::ranges::equal(taken, given, may_be_equal),
          "--state: the input '{}' is {} {}, but the output '{}' is {} {}", input.name, input.declared_type,
          to_string(taken), output.name, output.declared_type, to_string(given));
}

void collect_guards(const Graph& graph, std::unordered_set<Dim>& conditions) {
  for (const Guard& guard : graph.guards) conditions.insert(guard.condition);
  for (const auto& node : graph.nodes) {
    for (const Graph* subgraph : subgraphs_of(*node)) collect_guards(*subgraph, conditions);
  }
}

/// The feeds settle a state's open axis if it is one of theirs, or if a guard ties it to one. Any other starts as 0.
void settle_starts(const Graph& graph, std::vector<State>& states) {
  std::unordered_set<Dim> guards;
  collect_guards(graph, guards);
  std::unordered_map<Dim, Dim> starts;
  std::vector<Dim> settled;
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    if (std::ranges::count(states, k, &State::input) > 0) continue;
    for (const Dim& size : graph.inputs[k].value->shape) {
      if (!size.is_constant() && starts.emplace(size, size).second) settled.push_back(size);
    }
  }
  const auto are_tied = [&](const Dim& a, const Dim& b) {
    return guards.contains(is_equal(a, b)) || guards.contains(can_broadcast(a, b));
  };
  for (size_t next = 0; next < settled.size(); ++next) {
    for (const State& state : states) {
      for (const Dim& size : graph.inputs[state.input].value->shape) {
        if (size.is_constant() || starts.contains(size) || !are_tied(size, settled[next])) continue;
        starts.emplace(size, starts.at(settled[next]));
        settled.push_back(size);
      }
    }
  }
  for (State& state : states) {
    for (const Dim& size : graph.inputs[state.input].value->shape) {
      const Dim& given = graph.outputs[state.output].value->shape[state.start.size()];
      Dim start = size.is_constant() ? size : starts.contains(size) ? starts.at(size) : 0;
      // Where 0 would only be rejected, take the size that the output demands, or else one that broadcasts to it.
      if (start == 0 && are_tied(size, given))
        start = given.is_constant() ? given : guards.contains(can_broadcast(size, given)) ? 1 : 0;
      state.start.push_back(start);
    }
  }
}

}  // namespace

std::map<std::string, std::string> match_states(const SourceGraph& graph, const Bindings& bindings) {
  std::map<std::string, std::string> pairs;
  for (const auto& [inputs, outputs] : bindings.states) {
    within(fmt::format("--state {}={}", inputs, outputs),
           [&] { add_matches(graph, bindings, inputs, outputs, pairs); });
  }
  return pairs;
}

std::vector<State> states_of(const Graph& graph, const std::map<std::string, std::string>& pairs) {
  std::vector<State> states;
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    const auto pair = pairs.find(graph.inputs[k].name);
    if (pair == pairs.end()) continue;
    states.push_back({k, position_of(graph.outputs, pair->second)});
    require_agreement(graph.inputs[k], graph.outputs[states.back().output]);
  }
  if (!states.empty()) settle_starts(graph, states);
  return states;
}

std::vector<size_t> last_outputs(const Graph& graph, const std::vector<State>& states, const Bindings& bindings) {
  std::vector<size_t> positions;
  for (const std::string& name : bindings.last) {
    const size_t position = position_of(graph.outputs, name);
    require(position < graph.outputs.size(), "--last: the model has no output '{}'{}", name,
            valid_words(name, names_of(graph.outputs)));
    const Shape& shape = graph.outputs[position].value->shape;
    require(shape.size() > 1 && shape[1] != 0,
            "--last: the output '{}' has no position along axis 1, as its shape is {}", name, to_string(shape));
    require(std::ranges::count(states, position, &State::output) == 0,
            "--last: the output '{}' is a state, which is kept whole", name);
    if (std::ranges::count(positions, position) == 0) positions.push_back(position);
  }
  return positions;
}

}  // namespace netkiln::importer
