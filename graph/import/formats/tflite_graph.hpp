#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "graph/import/formats/tflite_file.hpp"

namespace netkiln::importer {

/// What all subgraphs of a TFLite file share while they become one SourceGraph.
class TfliteModel {
 public:
  /// A resource variable. The names are those of tensors, and are empty where there is none yet.
  struct Variable {
    std::string initial;  ///< What the subgraph that is called once assigns.
    std::string current;
    SourcePort at_start;  ///< What a read gives before this run has assigned anything.
    bool is_assigned = false;
  };

  explicit TfliteModel(TfliteFile& source) : file(source) {}

  /// `wanted`, with a number after it if it is taken.
  std::string fresh_name(const std::string& wanted);
  /// All constants lie in the outermost graph, so that a subgraph may be inlined more than once.
  std::string add_constant(const std::string& wanted, SourceConstant::Content content);
  /// Adds a node with one output, and returns that output's name.
  std::string add_node(SourceGraph& into, const std::string& op, const Names& inputs, const std::string& wanted,
                       Attributes attributes = {});
  void add_node(SourceGraph& into, SourceNode node);

  /// Makes a state of each variable that a run reads and assigns, and a constant of each that it only reads.
  void finish_variables();

  TfliteFile& file;
  SourceModel result;
  std::unordered_map<const tflite::Tensor*, std::string> weights;
  std::map<std::string, Variable> variables;  ///< By the name that their handles go by.

 private:
  bool is_zero(const std::string& name) const;
  std::string add_state(SourcePort input, const std::string& next);

  std::unordered_map<std::string, int> uses_of_names_;
};

SourcePort port_of(const tflite::Tensor& tensor, const std::string& name);

/// Adds the operators of the model's main subgraph, given the names of its inputs, and returns those of its outputs.
Names translate_main_graph(TfliteModel& model, const tflite::SubGraph& graph, const Names& inputs);

}  // namespace netkiln::importer
