#pragma once

#include <unordered_map>

#include "graph/ir/graph.hpp"

namespace netkiln::eval {

/// What is known at one point of a run.
struct Scope {
  std::unordered_map<Dim, int64_t> symbols;
  std::unordered_map<Value, Tensor> tensors;

  const Tensor& operator[](Value value) const { return value->constant ? *value->constant : tensors.at(value); }
  int64_t operator()(const Dim& dim) const {
    return dim.evaluate([&](const Dim& symbol) { return symbols.at(symbol); });
  }
  Ints operator()(const Shape& shape) const {
    Ints sizes;
    for (const Dim& dim : shape) sizes.push_back((*this)(dim));
    return sizes;
  }
};

/// Steps `index` to the next position in row-major order. Returns false when it has wrapped around to the first.
inline bool advance(Ints& index, const Ints& dims) {
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (++index[axis] < dims[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

/// A tensor of `dims` whose elements are `formula`. Argument k is the element of arguments[k] at the same position.
Tensor evaluate_formula(const Expr& formula, const Ints& dims, const Scope& scope,
                        const std::unordered_map<int, Tensor>& arguments = {});

// The primitives, before any epilogue. `dims` are those of the result.
Tensor concat(const Concat& concat, const std::vector<Tensor>& parts, const Ints& dims);
Tensor matmul(const Tensor& a, const Tensor& b, const Ints& dims);
Tensor conv(const Conv& conv, const Ints& pads, const Tensor& x, const Tensor& w, const Ints& dims);
Tensor pool(const Pool& pool, const Ints& pads, const Tensor& x, const Ints& dims);
Tensor reduce(const Reduce& reduce, const Tensor& x, const Ints& dims);
Tensor prefix(const Prefix& prefix, const Tensor& x);
Tensor softmax(const Softmax& softmax, const Tensor& x);
Tensor normalize(const Normalize& normalize, const Tensor& x);
Tensor attention(const Attention& attention, const std::vector<Tensor>& operands, const Scope& scope);
std::vector<Tensor> recurrent(const Recurrent& recurrent, const std::vector<Tensor>& operands);
Tensor scatter(const Scatter& scatter, const Tensor& data, const Tensor& rows, const Tensor& updates);
Tensor top_k(const TopK& top_k, const Tensor& x, const Ints& dims);
std::vector<Tensor> suppress(const std::vector<Tensor>& operands);
Tensor fourier(const Fourier& fourier, const Tensor& x, const Ints& dims);

}  // namespace netkiln::eval
