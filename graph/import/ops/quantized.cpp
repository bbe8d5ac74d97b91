#include "graph/import/ops/quantized.hpp"

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

/// Symmetric quantisation still lists a zero point for each channel. If they are all equal, one will do.
Value simplified(Builder& b, Value parameter) {
  if (!parameter->constant || parameter->constant->size() == 0) return parameter;
  const Tensor& values = *parameter->constant;
  for (int64_t k = 1; k < values.size(); ++k) {
    if (values.get(k).integer != values.get(0).integer) return parameter;
  }
  return b.map({}, parameter->element(0));
}

/// The scale or zero point of the element of input 0 that is being computed: for the tensor, an axis, or a block.
Expr parameter_of(const Context& c, size_t k) {
  const Value x = c.input(0);
  const Value parameter = c.input(k);
  const int64_t block = c.flag("block_size") ? c.positive("block_size") : 0;
  if (parameter->size() == 1 && (block == 0 || parameter->rank() < x->rank())) return c.scalar(k);
  const std::string what = c.input_label(k);
  const size_t axis = to_axis(c.integer("axis", 1), x->rank());
  if (block == 0) {
    return along_axis(c.b, simplified(c.b, with_shape(c.b, parameter, {x->shape[axis]}, what)), axis, x->shape[axis],
                      what);
  }
  return parameter_of_block(c, k, x->shape, axis, block);
}

/// A list with one value for each row of a matrix, as a column.
Value per_row(Builder& b, Value parameter) {
  return parameter != nullptr && parameter->rank() == 1 && parameter->size() != 1 ? unsqueeze(b, parameter, 1)
                                                                                  : parameter;
}

Value conv_integer(const Context& c, size_t x, size_t x_zero_point, size_t w, size_t w_zero_point) {
  const Value input_zero = c.has_input(x_zero_point) ? c.b.map({}, c.scalar(x_zero_point)) : nullptr;
  const Value filter_zero =
      c.has_input(w_zero_point) ? aligned_at(c.b, c.input(w_zero_point), 0, c.input(w)->rank()) : nullptr;
  return convolve(c, centred(c.b, c.input(x), input_zero), centred(c.b, c.input(w), filter_zero));
}

/// From int32 sums to the output of QLinearMatMul or QLinearConv, whose scales are inputs 1, 4 and 6.
Value requantized(const Context& c, Value sums) {
  Builder& b = c.b;
  const Value factor = elementwise(b, {per_row(b, c.input(1)), c.input(4), per_row(b, c.input(6))},
                                   [](const Exprs& e) { return e[0] * e[1] / e[2]; });
  const Expr real = cast(element_of(sums), DType::Float32) * stretched_element(b, factor, sums->shape);
  return b.map(sums->shape, quantize(real, 1, stretched_element(b, per_row(b, c.input(7)), sums->shape)));
}

Value qlinear_conv(Context& c) {
  for (const size_t per_tensor : {1, 6, 7}) c.scalar(per_tensor);
  return to_channels_first(c.b, requantized(c, add_bias(c.b, conv_integer(c, 0, 2, 3, 5), c.optional_input(8))));
}

}  // namespace

Expr quantize(const Expr& real, const Expr& scale, const Expr& zero_point) {
  return saturated_to(unary(Op::Round, real / scale) + cast(zero_point, real->type), zero_point->type);
}

Expr dequantize(const Expr& quantized, const Expr& scale, const Expr& zero_point) {
  return cast(cast(quantized, DType::Int32) - cast(zero_point, DType::Int32), scale->type) * scale;
}

Expr parameter_of_block(const Context& c, size_t k, const Shape& shape, size_t axis, int64_t block) {
  const std::string what =
      fmt::format("with a block_size of {} along axis {} of {}, {}", block, axis, to_string(shape), c.input_label(k));
  const Value blocks = with_shape(c.b, c.input(k), with_element(shape, axis, ceil_div(shape[axis], block)), what);
  return load(blocks, with_element(coordinates(shape), axis, coordinate(axis) / block));
}

Value centred(Builder& b, Value x, Value zero_point) {
  require(is_integer(x->type) && bytes_of(x->type) == 1, "expected 8-bit integers, not {}", x->type);
  const Expr zero = zero_point == nullptr ? 0 : stretched_element(b, simplified(b, zero_point), x->shape);
  return b.map(x->shape, cast(element_of(x), DType::Int16) - cast(zero, DType::Int16));
}

Value integer_product(Builder& b, Value left, Value left_zero_point, Value right, Value right_zero_point) {
  return broadcast_matmul(b, centred(b, left, per_row(b, left_zero_point)), centred(b, right, right_zero_point));
}

Value scaled_sums(Builder& b, Value sums, Value left_scale, Value right_scale, Value bias) {
  const Value scale = binary(b, Op::Mul, left_scale, right_scale);
  const Expr real = cast(element_of(sums), DType::Float32) * stretched_element(b, scale, sums->shape);
  return b.map(sums->shape, bias == nullptr ? real : real + stretched_element(b, bias, sums->shape));
}

Quantized quantize_dynamically(Builder& b, Value x) {
  const auto extreme = [&](Op op) {
    return binary(op, element_of(reduce(b, x, op, axis_range(0, x->rank()), false)), 0);
  };
  const Expr lowest = extreme(Op::Min);
  const Expr range = extreme(Op::Max) - lowest;
  const Value scale = b.map({}, select(range > 0, range / 255, 1));
  const Value zero_point = b.map({}, saturated_to(unary(Op::Round, -lowest / element_of(scale)), DType::Uint8));
  return {b.map(x->shape, quantize(element_of(x), element_of(scale), element_of(zero_point))), scale, zero_point};
}

Value quantize_linear(Context& c) {
  DType type = c.has_input(2) ? c.input(2)->type : DType::Uint8;
  if (c.flag("output_dtype")) type = onnx_type(c.integer("output_dtype"));
  require(is_integer(type) && bytes_of(type) <= 2, "cannot quantise to {}", type);
  const Expr zero_point = c.has_input(2) ? parameter_of(c, 2) : 0;
  Expr quotient = cast(element_of(c.input(0)), DType::Float32) / cast(parameter_of(c, 1), DType::Float32);
  const bool half = c.flag("precision") ? onnx_type(c.integer("precision")) == DType::Float16 : c.items()[1].half;
  if (half) quotient = unary(Op::RoundToHalf, quotient);
  return c.b.map(c.input(0)->shape, quantize(quotient, 1, typed(zero_point, type)));
}

Items dequantize_linear(Context& c) {
  const DType type = c.flag("output_dtype") ? onnx_type(c.integer("output_dtype")) : c.items()[1].declared_type();
  require(computed_as(type) == DType::Float32, "cannot dequantise to {}", type);
  const Expr real = dequantize(element_of(c.input(0)), parameter_of(c, 1), c.has_input(2) ? parameter_of(c, 2) : 0);
  return {{c.b.map(c.input(0)->shape, real), type == DType::Float16}};
}

void add_quantized(OperatorTable& table) {
  table.add("QuantizeLinear", quantize_linear);
  table.add("DequantizeLinear", dequantize_linear);
  table.add("DynamicQuantizeLinear", [](Context& c) -> Values {
    const auto [values, scale, zero_point] = quantize_dynamically(c.b, c.input(0));
    return {values, scale, zero_point};
  });
  table.add("MatMulInteger", [](Context& c) {
    return integer_product(c.b, c.input(0), c.optional_input(2), c.input(1), c.optional_input(3));
  });
  table.add("QLinearMatMul", [](Context& c) {
    return requantized(c, integer_product(c.b, c.input(0), c.input(2), c.input(3), c.input(5)));
  });
  table.add("ConvInteger", [](Context& c) { return to_channels_first(c.b, conv_integer(c, 0, 2, 1, 3)); });
  table.add("QLinearConv", qlinear_conv);
}

}  // namespace netkiln::importer
