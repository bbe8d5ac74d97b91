#pragma once

#include "graph/import/import.hpp"
#include "graph/import/source.hpp"

namespace netkiln::importer {

/// A model's input, once --shape, --dim and --constant are applied.
struct BoundInput {
  std::string name;
  DType type;
  Shape shape;
  std::optional<Tensor> constant;
  bool is_state = false;
};

/// A size that one option fixes is fixed in every input that names the same dimension.
std::vector<BoundInput> bind_inputs(const std::vector<SourcePort>& inputs, const Bindings& bindings,
                                    const FileReader* files);

}  // namespace netkiln::importer
