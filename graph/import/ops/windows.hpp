#pragma once

#include "graph/import/context.hpp"

// What convolutions and pools share: a window that slides over the spatial axes.

namespace netkiln::importer {

struct Sliding {
  Window window;
  Shape end_pads;
  Shape output;  ///< The number of positions along each spatial axis.
};

/// For the schema of an operator that ONNX doesn't define: kernel_shape, strides, dilations, pads and auto_pad.
Schema::AttributeRules window_attributes();
/// `pads` lists those at the start of each axis, and then those at its end. `output` is left empty.
Sliding checked_window(const Ints& kernel, const Ints& strides, const Ints& dilations, const Ints& pads);
/// The window over an input of these spatial sizes. The last two are as ONNX's attributes.
Sliding slid_over(Builder& b, Sliding sliding, const Shape& input, std::string_view auto_pad, bool ceil_mode = false);

/// The attributes strides, dilations and pads, for a kernel of this size. `output` is left empty.
Sliding read_window(const Context& c, const Ints& kernel);
/// The same over an input of these spatial sizes, with auto_pad and ceil_mode.
Sliding slide_window(const Context& c, const Shape& input, const Ints& kernel);
/// How many input positions the window spans along an axis.
inline int64_t span_of(const Window& window, size_t axis) {
  return (window.kernel[axis] - 1) * window.dilations[axis] + 1;
}

/// The spatial sizes of weights [M, C / groups, kernel...], checked against the input and the attribute kernel_shape.
Ints kernel_of(const Context& c, Value x, Value w);
/// ONNX's Conv without its bias, from [N, C, spatial...] to [N, spatial..., M].
Value convolve(const Context& c, Value x, Value w);
/// The transpose of a convolution, from `x` [N, spatial..., C] to `sliding.output`. `w` is [groups, C / groups, M /
/// groups, kernel...].
Value convolve_transposed(Builder& b, Value x, Value w, const Sliding& sliding);
/// Adds a bias, if it isn't null, along the last axis.
Value add_bias(Builder& b, Value x, Value bias);

/// ONNX's AveragePool and GlobalAveragePool, on [N, spatial..., C].
Value average_pool(const Context& c, Value x);
Value global_average_pool(Builder& b, Value x);

}  // namespace netkiln::importer
