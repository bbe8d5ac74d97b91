#include "graph/import/unsupported.hpp"

#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/spelling.hpp"

namespace netkiln::importer {
namespace {

std::string why_unsupported(const std::string& op, int opset) {
  if (op.starts_with("custom.Flex"))
    return " (a TensorFlow operator; convert the model to TFLite without SELECT_TF_OPS)";
  if (op.starts_with("custom.") || op.starts_with("tflite.")) return "";
  if (onnx_schema(op, limits::kNewestOpset) == nullptr) return did_you_mean(op, keys_of(operator_table().all()));
  if (!operator_table().all().contains(op)) return "";
  int first = opset;
  while (onnx_schema(op, first) == nullptr) ++first;
  return fmt::format(" (it needs opset {}, and the model has {})", first, opset);
}

bool is_supported(const SourceNode& node, int opset) {
  const auto all_are = [&](const SourceGraph* graph) {
    return std::ranges::all_of(graph->nodes, [&](const SourceNode& inner) { return is_supported(inner, opset); });
  };
  return schema_of(node.op, opset) != nullptr && std::ranges::all_of(node.subgraphs(), all_are);
}

/// One word for a shell. Double quotes suit those of Windows too, but don't keep every character plain.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  if (text.find_first_of("\"$`\\!") == std::string::npos) return '"' + text + '"';
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

using Marks = std::vector<bool>;

/// Which nodes read which.
class Links {
 public:
  explicit Links(const SourceGraph& graph) : sources_(graph.nodes.size()) {
    for (size_t k = 0; k < graph.nodes.size(); ++k) {
      for (const std::string& name : graph.nodes[k].reads()) {
        if (const auto source = producer(name)) sources_[k].push_back(*source);
      }
      for (const std::string& name : graph.nodes[k].outputs) producers_[name] = k;
    }
  }

  std::optional<size_t> producer(const std::string& name) const {
    const auto found = producers_.find(name);
    return found == producers_.end() ? std::nullopt : std::optional(found->second);
  }

  Marks with_all_before(Marks marks) const {
    for (size_t k = marks.size(); k-- > 0;) {
      for (const size_t source : sources_[k]) marks[source] = marks[source] || marks[k];
    }
    return marks;
  }

  Marks with_all_after(Marks marks) const {
    for (size_t k = 0; k < marks.size(); ++k) {
      for (const size_t source : sources_[k]) marks[k] = marks[k] || marks[source];
    }
    return marks;
  }

 private:
  std::unordered_map<std::string, size_t> producers_;
  std::vector<std::vector<size_t>> sources_;
};

/// The flags that cut off the unsupported nodes, or nothing if most of the model would go with them.
std::string cutting_flags(const SourceModel& model) {
  constexpr int kMostNodes = 200;  // Each takes a walk through the graph.
  const std::vector<SourceNode>& nodes = model.graph.nodes;
  const Links links(model.graph);
  Marks at_head(nodes.size());
  Marks at_tail(nodes.size());
  Marks varies(nodes.size());
  std::unordered_set<std::string> fed;
  std::unordered_set<std::string> foreign;  // Such as strings that are fed, until they are encoded.
  for (const SourcePort& input : model.graph.inputs) {
    fed.insert(input.name);
    if (input.unsupported) foreign.insert(input.name);
  }
  int unsupported = 0;
  for (size_t k = 0; k < nodes.size(); ++k) {
    varies[k] = std::ranges::any_of(nodes[k].reads(), [&](const std::string& name) { return fed.contains(name); });
    at_head[k] = std::ranges::any_of(nodes[k].inputs, [&](const std::string& name) { return foreign.contains(name); });
    if (!at_head[k] && is_supported(nodes[k], model.opset)) continue;
    if (++unsupported > kMostNodes) return "";
    if (at_head[k]) {
      const bool encodes =
          nodes[k].op.ends_with("Encoder") || nodes[k].op.ends_with("Mapper") || nodes[k].op.ends_with("Vectorizer");
      if (!encodes) foreign.insert(nodes[k].outputs.begin(), nodes[k].outputs.end());
      continue;
    }
    Marks alone(nodes.size());
    alone[k] = true;
    const bool is_early =
        std::ranges::count(links.with_all_before(alone), true) < std::ranges::count(links.with_all_after(alone), true);
    (is_early ? at_head : at_tail)[k] = true;
  }
  varies = links.with_all_after(varies);
  const Marks head = links.with_all_before(at_head);
  const Marks tail = links.with_all_after(at_tail);

  Names flags;
  const auto add = [&](std::string_view flag, const std::string& name) {
    const std::string text = fmt::format("{}{}{}", flag, name.starts_with('-') ? '=' : ' ', shell_word(name));
    if (std::ranges::count(flags, text) == 0) flags.push_back(text);
  };
  if (!model.selection.signature.empty()) add("--signature", model.selection.signature);
  const auto is_kept = [&](size_t k) { return varies[k] && !head[k] && !tail[k]; };
  int64_t kept = 0;
  for (size_t k = 0; k < nodes.size(); ++k) {
    kept += is_kept(k) ? 1 : 0;
    for (const std::string& name : nodes[k].reads()) {
      const auto source = links.producer(name);
      if (source && !tail[k] && !at_head[k] && at_head[*source]) add("--inputs", name);
      if (is_kept(k) && std::ranges::count(model.selection.inputs, name) > 0) add("--inputs", name);
      if (source && tail[k] && is_kept(*source)) add("--outputs", name);
    }
  }
  for (const SourcePort& output : model.graph.outputs) {
    const auto source = links.producer(output.name);
    const bool are_listed = std::ranges::count(tail, true) > 0 || !model.selection.outputs.empty();
    if (source && is_kept(*source) && are_listed) add("--outputs", output.name);
  }
  const bool helps = kept > 0 && 2 * kept >= std::ranges::count(varies, true) - unsupported;
  return helps ? fmt::to_string(fmt::join(flags, " ")) : "";
}

}  // namespace

std::map<std::string, std::vector<const SourceNode*>> nodes_by_operator(const SourceModel& model) {
  std::map<std::string, std::vector<const SourceNode*>> nodes;
  for_each_graph(model.graph, [&](const SourceGraph& graph) {
    for (const SourceNode& node : graph.nodes) nodes[node.op].push_back(&node);
  });
  return nodes;
}

void require_supported_operators(const SourceModel& model, const Path& path) {
  constexpr size_t kMostLines = 200;  // More than ONNX has operators.
  Names lines;
  for (const auto& [op, nodes] : nodes_by_operator(model)) {
    if (schema_of(op, model.opset) != nullptr || lines.size() == kMostLines) continue;
    const std::string others = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    lines.push_back(nodes[0]->label() + others + why_unsupported(op, model.opset));
  }
  const auto& inputs = model.graph.inputs;
  const auto foreign =
      std::ranges::find_if(inputs, [](const SourcePort& input) { return input.unsupported.has_value(); });
  if (lines.empty() && foreign == inputs.end()) return;
  std::string advice = cutting_flags(model);
  if (!advice.empty()) {
    advice = fmt::format("\nTo convert the rest, and do their work in JavaScript:\n  convert-model {} {}",
                         shell_word(path.string()), advice);
  }
  if (lines.empty())
    refuse("input '{}': {} is not supported{}", foreign->name, foreign->unsupported.value().what, advice);
  refuse("the model has unsupported operators:\n  {}{}", fmt::join(lines, "\n  "), advice);
}

}  // namespace netkiln::importer
