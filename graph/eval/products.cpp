// MatMul, Conv, Pool and Recurrent.

#include <array>
#include <bit>
#include <cmath>

#include "graph/eval/scope.hpp"

namespace netkiln::eval {
namespace {

/// Sum is double, or uint64_t, whose arithmetic wraps.
template <class Sum>
std::vector<Sum> widened(const Tensor& tensor) {
  std::vector<Sum> values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = std::bit_cast<Sum>(tensor.get(i));
  return values;
}

/// sums[j] += the sum over k of row[k] * matrix[k * stride + j].
template <class Sum>
void add_product(std::span<Sum> sums, std::span<const Sum> row, const Sum* matrix, int64_t stride) {
  for (const Sum factor : row) {
    for (size_t j = 0; j < sums.size(); ++j) sums[j] += factor * matrix[j];
    matrix += stride;
  }
}

template <class Sum>
void store_row(Tensor& result, int64_t row, const std::vector<Sum>& sums) {
  for (int64_t j = 0; j < std::ssize(sums); ++j) result.set(row * std::ssize(sums) + j, std::bit_cast<Scalar>(sums[j]));
}

/// Calls `visit(tap, pixel)` for each tap of the window that lies inside the input. `position` is [n, spatial...],
/// and `pixel` counts over those axes of `input`.
template <class Visit>
void for_each_tap(const Window& window, const Ints& pads, const Ints& input, const Ints& position, Visit visit) {
  Ints taps(window.rank(), 0);
  int64_t tap = 0;
  do {
    int64_t pixel = position[0];
    bool inside = true;
    for (size_t axis = 0; axis < window.rank() && inside; ++axis) {
      const int64_t at = position[axis + 1] * window.strides[axis] + taps[axis] * window.dilations[axis] - pads[axis];
      inside = at >= 0 && at < input[axis + 1];
      pixel = pixel * input[axis + 1] + at;
    }
    if (inside) visit(tap, pixel);
    ++tap;
  } while (advance(taps, window.kernel));
}

template <class Sum>
void multiply(const Tensor& a, const Tensor& b, Tensor& result) {
  const auto left = widened<Sum>(a);
  const auto right = widened<Sum>(b);
  const int64_t depth = a.dims().back();
  const int64_t rows = a.dims()[a.dims().size() - 2];
  const int64_t columns = b.dims().back();
  for (int64_t row = 0; row < result.size() / columns; ++row) {
    const int64_t batch = b.dims().size() == 2 ? 0 : row / rows;
    std::vector<Sum> sums(columns);
    add_product<Sum>(sums, std::span(left).subspan(row * depth, depth), right.data() + batch * depth * columns,
                     columns);
    store_row(result, row, sums);
  }
}

template <class Sum>
void convolve(const Conv& conv, const Ints& pads, const Tensor& x, const Tensor& w, Tensor& result) {
  const auto input = widened<Sum>(x);
  const auto weights = widened<Sum>(w);
  const int64_t channels = x.dims().back();
  const int64_t filters = result.dims().back();
  const int64_t group_channels = channels / conv.groups;
  const int64_t group_filters = filters / conv.groups;
  const Ints pixels(result.dims().begin(), result.dims().end() - 1);
  Ints position(pixels.size(), 0);
  int64_t row = 0;
  do {
    std::vector<Sum> sums(filters);
    for_each_tap(conv.window, pads, x.dims(), position, [&](int64_t tap, int64_t pixel) {
      for (int64_t group = 0; group < conv.groups; ++group) {
        add_product<Sum>(std::span(sums).subspan(group * group_filters, group_filters),
                         std::span(input).subspan(pixel * channels + group * group_channels, group_channels),
                         weights.data() + tap * group_channels * filters + group * group_filters, filters);
      }
    });
    store_row(result, row++, sums);
  } while (advance(position, pixels));
}

/// Part `k` of the second-last axis of [..., parts, H], for `rows` rows from `first_row` on, as [rows, H].
Tensor part_of(const Tensor& tensor, int64_t k, int64_t first_row, int64_t rows, int64_t row_step = 1) {
  const int64_t units = tensor.dims().back();
  const int64_t parts = tensor.dims()[tensor.dims().size() - 2];
  Tensor part(tensor.type(), {rows, units});
  for (int64_t i = 0; i < part.size(); ++i) {
    part.set(i, tensor.get(((first_row + i / units * row_step) * parts + k) * units + i % units));
  }
  return part;
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, const Ints& dims) {
  Tensor result(product_type(a.type()), dims);
  if (result.size() > 0) (is_float(a.type()) ? multiply<double> : multiply<uint64_t>)(a, b, result);
  return result;
}

Tensor conv(const Conv& conv, const Ints& pads, const Tensor& x, const Tensor& w, const Ints& dims) {
  Tensor result(product_type(x.type()), dims);
  if (result.size() > 0) (is_float(x.type()) ? convolve<double> : convolve<uint64_t>)(conv, pads, x, w, result);
  return result;
}

Tensor pool(const Pool& pool, const Ints& pads, const Tensor& x, const Ints& dims) {
  Tensor result(x.type(), dims);
  if (result.size() == 0) return result;
  const DType wide = is_float(x.type()) ? DType::Float64 : x.type();
  const int64_t channels = dims.back();
  const Ints pixels(dims.begin(), dims.end() - 1);
  Ints position(pixels.size(), 0);
  int64_t row = 0;
  do {
    std::vector<Scalar> totals(channels, identity_of(pool.combine, x.type()));
    for_each_tap(pool.window, pads, x.dims(), position, [&](int64_t, int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) {
        const Scalar value = x.get(pixel * channels + c);
        if (pool.combine == Op::Max && is_float(wide) && std::isnan(value.real)) continue;
        totals[c] = apply(pool.combine, wide, wide, std::array{totals[c], value});
      }
    });
    store_row(result, row++, totals);
  } while (advance(position, pixels));
  return result;
}

std::vector<Tensor> recurrent(const Recurrent& recurrent, const std::vector<Tensor>& operands) {
  const Tensor& x = operands[0];
  const Tensor& r = operands[1];
  const Tensor& initial = operands[2];
  const Tensor& parameters = operands[3];
  const int64_t steps = x.dims()[0];
  const int64_t batch = x.dims()[1];
  const int64_t units = x.dims()[3];
  const int gates = static_cast<int>(r.dims()[1]);
  const Ints dims{batch, units};
  const auto id = [](const Expr& argument) { return argument->id; };
  const DType type = x.type();

  std::unordered_map<int, Tensor> arguments;
  std::vector<Tensor> matrices;
  for (int k = 0; k < gates; ++k) matrices.push_back(part_of(r, k, 0, units));
  for (int k = 0; k < parameters.dims()[0]; ++k) {
    arguments[id(Recurrent::parameter(k, type))] = part_of(parameters, k, 0, batch, 0);
  }
  std::vector<Tensor> states;
  const Tensor initial_rows = initial.reshaped({initial.dims()[0] * batch, 1, units});
  for (int64_t s = 0; s < initial.dims()[0]; ++s) states.push_back(part_of(initial_rows, 0, s * batch, batch));

  std::vector<Tensor> hidden(steps);
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t t = recurrent.reverse ? steps - 1 - step : step;
    for (int k = 0; k < x.dims()[2]; ++k) arguments[id(Recurrent::input(k, type))] = part_of(x, k, t * batch, batch);
    for (int k = 0; k < std::ssize(states); ++k) arguments[id(Recurrent::state(k, type))] = states[k];
    for (int k = 0; k < gates; ++k) {
      const bool gated = recurrent.gated_hidden && k == gates - 1;
      const Tensor left = gated ? evaluate_formula(recurrent.gated_hidden, dims, {}, arguments) : states[0];
      arguments[id(Recurrent::product(k, type))] = matmul(left, matrices[k], dims);
    }
    for (size_t k = 0; k < states.size(); ++k) states[k] = evaluate_formula(recurrent.next[k], dims, {}, arguments);
    hidden[t] = states[0];
  }
  return {steps == 0 ? Tensor(type, {0, batch, units}) : concat({0}, hidden, {steps, batch, units}),
          concat({0}, states, initial.dims())};
}

}  // namespace netkiln::eval
