#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "graph/import/file_reader.hpp"
#include "graph/import/levels.hpp"
#include "graph/ir/files.hpp"
#include "graph/ir/graph.hpp"

// The way in. ONNX's names end behind this header.

namespace netkiln {

/// What the options say about inputs and outputs. A name that the model lacks is refused.
struct Bindings {
  std::map<std::string, Ints> shapes;
  std::map<std::string, int64_t> dims;
  /// By input: a JSON number or array, or the path of a .pb or .npy file.
  std::map<std::string, std::string> constants;
  /// Outputs by their inputs. One `*` on each side stands for the same text.
  std::map<std::string, std::string> states;
  std::vector<std::string> last;
};

/// An ONNX file, a TFLite file or a JSON graph, read but not yet lowered.
class ModelFile {
 public:
  /// A name that ends in .json is read as a JSON graph. `files` must outlive this.
  /// `signature` chooses among those of a TFLite file.
  ModelFile(const FileReader& files, const Path& path, const std::string& signature = "");
  ModelFile(ModelFile&&) noexcept;
  ModelFile& operator=(ModelFile&&) noexcept;
  ~ModelFile();

  /// An input or output as the file declares it. Weights that are listed as inputs are left out.
  struct Declaration {
    std::string name;
    std::optional<DType> type;
    std::optional<Shape> shape;
  };
  struct OperatorUse {
    std::string name;  ///< With its domain in front, unless that is ONNX's own.
    int count;
    bool supported;
  };
  std::vector<Declaration> inputs() const;
  std::vector<Declaration> outputs() const;
  std::vector<OperatorUse> operators() const;
  /// 0 for TFLite.
  int opset() const;

  /// Drops all but what lies between these tensors. An empty list leaves that end as it is. Returns the bindings that
  /// concern what is left.
  Bindings cut(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
               const Bindings& bindings);

  /// A JSON graph that is to lie at `path`, and the .npy files of its large constants, by their names in that folder.
  /// A file that is `staying` there is never among those. It is used if it holds the same array.
  Files as_json(const Path& path, const std::set<std::string>& staying = {}) const;

  struct Content;
  Content& content() { return *content_; }

 private:
  std::unique_ptr<Content> content_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// What an output's numbers stand for.
struct Labels {
  std::variant<std::vector<std::string>, Ints> values;
  bool are_elements = false;  ///< The output holds positions among them. Otherwise they name its columns.
};

struct ImportedModel {
  /// An input's size is a constant or a symbol: the dimension's name, or `INPUT:AXIS` if it has none.
  Graph graph;
  std::vector<NamedTensor> bound_inputs;  ///< By --constant, in their declared types.
  std::vector<NamedTensor> defaults;      ///< The values of the inputs that may be left out, which follow the others.
  std::map<std::string, Labels> labels;   ///< By output.
  std::map<std::string, Levels> input_levels, output_levels;
  std::vector<std::string> warnings;
  bool has_half_weights = false;  ///< Most of the float weights are float16 in the file.
  std::vector<State> states;
  std::vector<size_t> last_outputs;  ///< For keep_last().
  bool is_seeded = false;            ///< It has random operators, and so the graph has one more input, the last.
};

/// That input in the run with this number after `load({ seed: 0 })`. runtime-js/src/state/seed.ts makes it there.
Tensor seed_feed(int64_t run);

/// Lowers every operator to primitives. An error names the node, and lists all unsupported operators at once.
ImportedModel import_model(ModelFile file, const Bindings& bindings = {});

/// A TensorProto (.pb) or a NumPy file (.npy), which has no name.
NamedTensor read_tensor_file(const FileReader& files, const Path& path);

}  // namespace netkiln
