#include "backends/wasm/calls.hpp"

#include <algorithm>
#include <array>

#include "backends/common/operation_count.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {

Values add_call(Builder& b, const Node& node, const Values& operands, Call call,
                const std::vector<TensorType>& scratch) {
  std::vector<TensorType> results;
  for (const Value output : node.outputs) results.push_back({output->type, output->shape});
  call.operations += operation_count(node);
  return sublist(b.add(std::move(call), operands, node.formula, joined({results, scratch})), 0, results.size());
}

}  // namespace netkiln::wasm
