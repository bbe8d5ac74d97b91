// Turns the operators of TFLite's subgraphs into nodes.

#include "graph/import/formats/tflite_graph.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "graph/import/errors.hpp"
#include "graph/import/formats/onnx_decoder.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"

namespace netkiln::importer {
namespace {

using Code = tflite::BuiltinOperator;
using flatbuffers::GetString;

/// Whether an operator only copies elements, and so means the same for quantised values and for each part of a complex
/// one.
bool only_moves(Code code) {
  static const std::set<Code> codes{Code::BATCH_TO_SPACE_ND,
                                    Code::BROADCAST_TO,
                                    Code::CONCATENATION,
                                    Code::DENSIFY,
                                    Code::DEPTH_TO_SPACE,
                                    Code::DYNAMIC_UPDATE_SLICE,
                                    Code::EXPAND_DIMS,
                                    Code::GATHER,
                                    Code::GATHER_ND,
                                    Code::MIRROR_PAD,
                                    Code::PACK,
                                    Code::RESHAPE,
                                    Code::RESIZE_NEAREST_NEIGHBOR,
                                    Code::REVERSE_V2,
                                    Code::SLICE,
                                    Code::SPACE_TO_DEPTH,
                                    Code::SPLIT,
                                    Code::SPLIT_V,
                                    Code::SQUEEZE,
                                    Code::STRIDED_SLICE,
                                    Code::TILE,
                                    Code::TRANSPOSE,
                                    Code::UNPACK};
  return codes.contains(code);
}

bool takes_weights(Code code) {
  static const std::set<Code> codes{Code::CONV_2D,
                                    Code::DEPTHWISE_CONV_2D,
                                    Code::EMBEDDING_LOOKUP,
                                    Code::FULLY_CONNECTED,
                                    Code::UNIDIRECTIONAL_SEQUENCE_LSTM,
                                    Code::UNIDIRECTIONAL_SEQUENCE_RNN};
  return codes.contains(code);
}

template <class Options>
const Options& present(const Options* options) {
  if (options == nullptr) refuse("its options are missing");
  return *options;
}

/// MediaPipe stores a C structure: the padding, where 1 is SAME and 2 is VALID, and the two strides.
Attributes transpose_bias_options(const tflite::Operator& op) {
  std::array<int32_t, 3> fields{};
  require(present(op.custom_options()).size() >= sizeof fields, "its options are cut short");
  std::memcpy(fields.data(), op.custom_options()->data(), sizeof fields);
  return {{"padding", fields[0] == 1 ? "SAME" : "VALID"},
          {"stride_w", int64_t{fields[1]}},
          {"stride_h", int64_t{fields[2]}}};
}

/// One call of a subgraph. Its nodes go into `into`, where the caller's names are visible.
class Frame {
 public:
  /// Where a subgraph runs, which decides what an assignment to a variable means.
  enum class Place : uint8_t { Main, Setup, Nested };

  Frame(TfliteModel& model, const tflite::SubGraph& graph, SourceGraph& into, Place place, int depth)
      : model_(model), file_(model.file), graph_(graph), into_(into), place_(place), depth_(depth) {
    require(depth <= limits::kGraphDepth, "subgraphs are nested more than {} deep", limits::kGraphDepth);
  }

  Names run(const Names& inputs) {
    const Ints parameters = numbers(graph_.inputs());
    require(parameters.size() == inputs.size(), "its subgraph has {} inputs, but is given {}", parameters.size(),
            inputs.size());
    for (size_t k = 0; k < inputs.size(); ++k) names_[parameters[k]] = inputs[k];
    for (size_t k = 0; graph_.operators() != nullptr && k < graph_.operators()->size(); ++k) {
      const tflite::Operator& op = *graph_.operators()->Get(k);
      within(fmt::format("operator {}, {}", k, file_.operator_name(op)), [&] { translate(op); });
    }
    return read_all(numbers(graph_.outputs()));
  }

 private:
  // Tensors.

  Ints numbers(const flatbuffers::Vector<int32_t>* list) const {
    file_.count_fields(1 + (list == nullptr ? 0 : list->size()));
    return list_of(list);
  }
  const tflite::Tensor& tensor(int64_t number) const { return entry_of(graph_.tensors(), number, "tensor"); }
  std::string own_name(int64_t number) const { return GetString(tensor(number).name()); }
  bool is_complex(int64_t number) const {
    return number >= 0 && tensor(number).type() == tflite::TensorType::COMPLEX64;
  }

  std::optional<Quantisation> quantisation(int64_t number) const {
    if (number < 0) return std::nullopt;
    return within(fmt::format("tensor '{}'", own_name(number)),
                  [&] { return file_.quantisation(graph_, tensor(number)); });
  }

  std::string weights_name(int64_t number) {
    std::string& name = model_.weights[&tensor(number)];
    if (!name.empty()) return name;
    auto content = within(fmt::format("tensor '{}'", own_name(number)), [&] { return file_.weights(tensor(number)); });
    if (!content) refuse("the tensor '{}' has no values, and no earlier operator gives it any", own_name(number));
    const auto* packed = std::get_if<PackedWeights>(&*content);
    if (packed == nullptr) return name = model_.add_constant(own_name(number), std::move(*content));
    const Attributes to{{"to", int64_t{onnx_number(packed->type->wide)}}};
    return name = model_.add_node(model_.result.graph, "Cast",
                                  {model_.add_constant(own_name(number) + " (packed)", *packed)}, own_name(number), to);
  }

  /// Empty for an operand that is left out. So is the state of a fused LSTM, which starts each run as zeros.
  std::string read(int64_t number) {
    if (number < 0 || tensor(number).is_variable()) return "";
    const auto found = names_.find(number);
    return found != names_.end() ? found->second : weights_name(number);
  }

  Names read_all(const Ints& list) {
    Names names;
    for (const int64_t number : list) {
      require(!is_complex(number), "'{}' has complex numbers, which are not supported here", own_name(number));
      names.push_back(read(number));
    }
    return names;
  }

  std::string write(int64_t number) {
    const bool has_parts = is_complex(number);
    if (has_parts) imaginary_[number] = model_.fresh_name(own_name(number) + " (imaginary part)");
    const std::string name = names_[number] = model_.fresh_name(own_name(number) + (has_parts ? " (real part)" : ""));
    reals_.erase(number);
    if (depth_ == 0 && !has_parts) model_.result.graph.declared.push_back(port_of(tensor(number), name));
    return name;
  }

  Names write_all(const Ints& list) {
    Names names;
    for (const int64_t number : list) names.push_back(write(number));
    return names;
  }

  // Quantisation.

  SourceNode linear_node(const char* op, const std::string& from, const std::string& to, const Quantisation& how) {
    SourceNode node{op,
                    "",
                    {from, model_.add_constant(to + " (scale)", how.scale)},
                    {to},
                    {{"axis", how.axis}, {"block_size", how.block}}};
    if (how.block == 0) node.inputs.push_back(model_.add_constant(to + " (zero point)", how.zero_point));
    // The scales of blocks are float16, but the real numbers are not.
    if (how.block != 0) node.attributes["output_dtype"] = int64_t{onnx_number(DType::Float32)};
    return node;
  }

  /// The real numbers that a tensor stands for.
  std::string read_real(int64_t number) {
    if (reals_.contains(number)) return reals_.at(number);
    const std::string stored = read(number);
    const auto how = stored.empty() ? std::nullopt : quantisation(number);
    if (!how) return stored;
    const std::string name = reals_[number] = model_.fresh_name(stored + " (real)");
    if (how->zero_point.type() == DType::Int64) {
      // Such a bias goes with 16-bit activations, and is too wide for DequantizeLinear.
      const std::string levels =
          model_.add_node(into_, "Cast", {stored}, stored + " (float)", {{"to", int64_t{onnx_number(DType::Float32)}}});
      model_.add_node(into_, {"Mul", "", {levels, model_.add_constant(name + " (scale)", how->scale)}, {name}});
    } else {
      model_.add_node(into_, linear_node("DequantizeLinear", stored, name, *how));
    }
    return name;
  }

  bool works_on_stored_values(Code code, const SourceNode& node, const Ints& inputs, const Ints& outputs) const {
    if (code == Code::CAST || code == Code::BITCAST || code == Code::SHAPE || code == Code::RANK ||
        code == Code::DENSIFY)
      return true;
    if (!only_moves(code) || node.attributes.contains("fused_activation_function") || outputs.empty()) return false;
    const auto how = quantisation(outputs[0]);
    const auto agrees = [&](int64_t number) {
      return number < 0 || tensor(number).type() != tensor(outputs[0]).type() || quantisation(number) == how;
    };
    return how && how->scale.size() == 1 && std::ranges::all_of(inputs, agrees) && std::ranges::all_of(outputs, agrees);
  }

  // Operators.

  /// StableHLO gives a scatter's or a window's way of combining as a subgraph.
  std::string combiner(int64_t subgraph) const {
    const auto* operators = file_.subgraph(subgraph).operators();
    if (operators == nullptr || operators->empty()) return "none";
    require(operators->size() == 1, "only a single operator can combine its values");
    return file_.operator_name(*operators->Get(0));
  }

  Attributes attributes_of(const tflite::Operator& op, const std::string& name, const Ints& outputs) const {
    const Schema* schema = schema_of(name, limits::kNewestOpset);
    if (schema == nullptr) return {};
    if (name == "custom.Convolution2DTransposeBias") return transpose_bias_options(op);
    Attributes attributes = options_of(op, *schema);
    if (const auto* scatter = op.builtin_options_2_as_StablehloScatterOptions())
      attributes["combiner"] = combiner(scatter->update_computation_subgraph_index());
    if (const auto* window = op.builtin_options_2_as_StablehloReduceWindowOptions())
      attributes["combiner"] = combiner(window->body_subgraph_index());
    if (schema->attributes.contains("type") && !outputs.empty()) {
      const SourcePort port = port_of(tensor(outputs.back()), "");
      attributes["type"] = port.type ? Attribute(std::string(name_of(*port.type))) : port.unsupported.value();
    }
    return attributes;
  }

  bool has_complex(const Ints& list) const {
    return std::ranges::any_of(list, [&](int64_t number) { return is_complex(number); });
  }

  /// A complex tensor is two real ones. An operator that moves its elements runs on each, and any other takes both.
  void translate_complex(Code code, SourceNode node, const Ints& inputs, const Ints& outputs) {
    const bool runs_on_each = only_moves(code) || code == Code::SHAPE || (code == Code::CAST && !has_complex(outputs));
    const bool knows_parts =
        code == Code::RFFT2D || code == Code::REAL || code == Code::IMAG || code == Code::COMPLEX_ABS;
    // Under this name it is listed with the unsupported operators, and can be cut off.
    if (!runs_on_each && !knows_parts && schema_of(node.op, limits::kNewestOpset) != nullptr)
      node.op += " of complex numbers";
    SourceNode second = node;
    for (const int64_t number : inputs) {
      require(!is_complex(number) || imaginary_.contains(number),
              "'{}' has complex numbers, which only an operator can give", own_name(number));
      node.inputs.push_back(read_real(number));
      second.inputs.push_back(is_complex(number) ? imaginary_.at(number) : node.inputs.back());
      if (is_complex(number) && !runs_on_each) node.inputs.push_back(second.inputs.back());
    }
    for (const int64_t number : outputs) {
      node.outputs.push_back(write(number));
      if (is_complex(number)) (runs_on_each ? second : node).outputs.push_back(imaginary_.at(number));
    }
    model_.add_node(into_, std::move(node));
    if (!second.outputs.empty()) model_.add_node(into_, std::move(second));
  }

  /// TensorFlow 1 declared the weights of a float operator as uint8, though they are int8 around zero.
  std::string read_weights_of_floats(int64_t number) {
    auto how = quantisation(number);
    if (!how || how->zero_point.type() != DType::Uint8 || tensor(number).type() != tflite::TensorType::UINT8 ||
        names_.contains(number))
      return read_real(number);
    how->zero_point = Tensor(DType::Int8, how->zero_point.dims());
    const std::string stored = read(number);
    const std::string levels =
        model_.add_node(into_, "BitCast", {stored}, stored + " (signed)", {{"to", int64_t{onnx_number(DType::Int8)}}});
    std::string name = model_.fresh_name(stored + " (real)");
    model_.add_node(into_, linear_node("DequantizeLinear", levels, name, *how));
    return name;
  }

  void translate_plain(const tflite::Operator& op, Code code, const Ints& inputs, const Ints& outputs) {
    SourceNode node{file_.operator_name(op), outputs.empty() ? "" : own_name(outputs[0])};
    node.attributes = attributes_of(op, node.op, outputs);
    if (has_complex(inputs) || has_complex(outputs)) return translate_complex(code, std::move(node), inputs, outputs);

    const bool is_stored =
        schema_of(node.op, limits::kNewestOpset) == nullptr || works_on_stored_values(code, node, inputs, outputs);
    const bool weighs_floats =
        takes_weights(code) && !outputs.empty() && tensor(outputs[0]).type() == tflite::TensorType::FLOAT32;
    for (const int64_t number : inputs) {
      const std::string name = is_stored       ? read(number)
                               : weighs_floats ? read_weights_of_floats(number)
                                               : read_real(number);
      if (!model_.variables.contains(name)) node.inputs.push_back(name);
    }
    std::vector<SourceNode> roundings;
    for (const int64_t number : outputs) {
      const auto how = is_stored ? std::nullopt : quantisation(number);
      const std::string name = write(number);
      node.outputs.push_back(how ? model_.fresh_name(name + " (unrounded)") : name);
      if (how) roundings.push_back(linear_node("QuantizeLinear", node.outputs.back(), name, *how));
    }
    model_.add_node(into_, std::move(node));
    for (SourceNode& rounding : roundings) model_.add_node(into_, std::move(rounding));
  }

  // Control flow.

  Names call(int64_t subgraph, const Names& inputs, SourceGraph& into, Place place) const {
    return Frame(model_, file_.subgraph(subgraph), into, place, depth_ + 1).run(inputs);
  }

  void give(const Ints& outputs, const Names& values) {
    require(outputs.size() == values.size(), "it has {} outputs, but its subgraph has {}", outputs.size(),
            values.size());
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (model_.variables.contains(values[k])) {
        names_[outputs[k]] = values[k];
      } else {
        model_.add_node(into_, {"Identity", "", {values[k]}, {write(outputs[k])}});
      }
    }
  }

  void translate_if(const tflite::IfOptions& options, const Names& inputs, const Ints& outputs) {
    require(!inputs.empty(), "its condition is missing");
    const auto branch = [&](int64_t subgraph) {
      const auto graph = std::make_shared<SourceGraph>();
      for (const std::string& name : call(subgraph, sublist(inputs, 1), *graph, Place::Nested))
        graph->outputs.push_back({name});
      return graph;
    };
    const Attributes branches{{"then_branch", branch(options.then_subgraph_index())},
                              {"else_branch", branch(options.else_subgraph_index())}};
    model_.add_node(into_, {"If", "", {inputs[0]}, write_all(outputs), branches});
  }

  /// A value that the body hands on unchanged isn't carried, so weights stay constants.
  void translate_while(const tflite::WhileOptions& options, const Names& inputs, const Ints& outputs) {
    const auto condition = [&](const Names& values, SourceGraph& into) {
      const Names results = call(options.cond_subgraph_index(), values, into, Place::Nested);
      require(results.size() == 1, "its condition has {} outputs, not one", results.size());
      return results[0];
    };
    const tflite::SubGraph& given = file_.subgraph(options.body_subgraph_index());
    const Ints taken = numbers(given.inputs());
    const Ints handed_on = numbers(given.outputs());
    require(taken.size() == inputs.size() && handed_on.size() == inputs.size(),
            "its body must have {} inputs and outputs", inputs.size());

    const auto body = std::make_shared<SourceGraph>();
    body->inputs = {{model_.fresh_name("trip")}, {model_.fresh_name("goes on")}};
    SourceNode loop{
        "Loop", outputs.empty() ? "" : own_name(outputs[0]), {"", condition(inputs, into_)}, {}, {{"body", body}}};
    Names inside = inputs;
    Names after = inputs;
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (taken[k] == handed_on[k]) continue;
      inside[k] = body->inputs.emplace_back(model_.fresh_name("carried")).name;
      loop.inputs.push_back(inputs[k]);
      after[k] = loop.outputs.emplace_back(model_.fresh_name("carried"));
    }
    const Names next = call(options.body_subgraph_index(), inside, *body, Place::Nested);
    body->outputs.push_back({condition(next, *body)});
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (taken[k] != handed_on[k]) body->outputs.push_back({next[k]});
    }
    model_.add_node(into_, std::move(loop));
    give(outputs, after);
  }

  // Variables.

  void translate_handle(const tflite::VarHandleOptions& options, const Ints& outputs) {
    // No tensor's name has this in front, unless it was made up to clash.
    const std::string handle =
        fmt::format("\x1f{}\x1f{}", GetString(options.container()), GetString(options.shared_name()));
    model_.variables[handle];
    give(outputs, {handle});
  }

  TfliteModel::Variable& variable(const Names& inputs, size_t count) const {
    require(inputs.size() == count && model_.variables.contains(inputs[0]), "its variable is not known at conversion");
    return model_.variables.at(inputs[0]);
  }

  void translate_read(const Names& inputs, const Ints& outputs) {
    TfliteModel::Variable& read = variable(inputs, 1);
    if (place_ == Place::Setup) return give(outputs, {read.initial});
    if (read.current.empty() && !outputs.empty()) {
      read.current = model_.fresh_name(inputs[0].substr(inputs[0].rfind('\x1f') + 1));
      read.at_start = port_of(tensor(outputs[0]), read.current);
    }
    give(outputs, {read.current});
  }

  void translate_assignment(const Names& inputs) {
    require(place_ != Place::Nested, "assigning a variable in a branch or a loop is not supported");
    TfliteModel::Variable& assigned = variable(inputs, 2);
    (place_ == Place::Setup ? assigned.initial : assigned.current) = inputs[1];
    assigned.is_assigned |= place_ == Place::Main;
  }

  void translate(const tflite::Operator& op) {
    const Ints inputs = numbers(op.inputs());
    const Ints outputs = numbers(op.outputs());
    switch (const Code code = file_.code_of(op)) {
      case Code::IF: return translate_if(present(op.builtin_options_as_IfOptions()), read_all(inputs), outputs);
      case Code::WHILE:
        return translate_while(present(op.builtin_options_as_WhileOptions()), read_all(inputs), outputs);
      case Code::STABLEHLO_COMPOSITE:
        return give(outputs,
                    call(present(op.builtin_options_2_as_StableHLOCompositeOptions()).decomposition_subgraph_index(),
                         read_all(inputs), into_, place_));
      case Code::CALL_ONCE:
        return give(outputs, call(present(op.builtin_options_as_CallOnceOptions()).init_subgraph_index(), {},
                                  model_.result.graph, Place::Setup));
      case Code::VAR_HANDLE: return translate_handle(present(op.builtin_options_as_VarHandleOptions()), outputs);
      case Code::READ_VARIABLE: return translate_read(read_all(inputs), outputs);
      case Code::ASSIGN_VARIABLE: return translate_assignment(read_all(inputs));
      default: return translate_plain(op, code, inputs, outputs);
    }
  }

  TfliteModel& model_;
  TfliteFile& file_;
  const tflite::SubGraph& graph_;
  SourceGraph& into_;
  Place place_;
  int depth_;
  /// By the tensor's number: as it is stored, dequantised, and the second part if it is complex.
  std::unordered_map<int64_t, std::string> names_, reals_, imaginary_;
};

}  // namespace

Names translate_main_graph(TfliteModel& model, const tflite::SubGraph& graph, const Names& inputs) {
  return Frame(model, graph, model.result.graph, Frame::Place::Main, 0).run(inputs);
}

}  // namespace netkiln::importer
