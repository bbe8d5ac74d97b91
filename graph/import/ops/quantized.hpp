#pragma once

#include "graph/import/context.hpp"

// A quantised value q stands for (q - zero point) * scale. Wherever a zero point is a Value, null means 0.

namespace netkiln::importer {

Expr quantize(const Expr& real, const Expr& scale, const Expr& zero_point);
Expr dequantize(const Expr& quantized, const Expr& scale, const Expr& zero_point);
/// Input k's scale or zero point for the element being computed, in a tensor that has blocks along an axis.
Expr parameter_of_block(const Context& c, size_t k, const Shape& shape, size_t axis, int64_t block);

/// 8-bit values minus their zero point, which broadcasts to them, as int16. That is what MatMul and Conv take.
Value centred(Builder& b, Value x, Value zero_point);
/// ONNX's MatMulInteger.
Value integer_product(Builder& b, Value left, Value left_zero_point, Value right, Value right_zero_point);

/// sums * left_scale * right_scale + bias, which may be null.
Value scaled_sums(Builder& b, Value sums, Value left_scale, Value right_scale, Value bias);

/// ONNX's DynamicQuantizeLinear.
struct Quantized {
  Value values, scale, zero_point;
};
Quantized quantize_dynamically(Builder& b, Value x);

/// ONNX's QuantizeLinear and DequantizeLinear.
Value quantize_linear(Context& c);
Items dequantize_linear(Context& c);

}  // namespace netkiln::importer
