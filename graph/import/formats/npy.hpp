#pragma once

#include <iosfwd>

#include "graph/import/file_reader.hpp"
#include "graph/ir/tensor.hpp"

// NumPy's .npy format, versions 1 to 3, in either byte order and either axis order.

namespace netkiln::importer {

Tensor read_npy(std::istream& stream);
Tensor read_npy(const FileReader& files, const Path& path);
void write_npy(std::ostream& stream, const Tensor& tensor);

}  // namespace netkiln::importer
