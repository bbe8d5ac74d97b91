// DequantizePacked: GGUF's blocks of weights. A format is one row, with the formula for element `j` of a block.

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

Expr field(const Expr& x, const Expr& first_bit, int bits) {
  return binary(Op::ShiftRight, x, first_bit) & ((1 << bits) - 1);
}
Expr real(const Expr& x) { return cast(x, DType::Float32); }

struct Block {
  Builder& b;
  Value bytes;  ///< [blocks, bytes of one]
  Expr number, j;

  Expr byte(const Expr& offset) const { return cast(load(bytes, {number, offset}), DType::Int32); }
  Expr signed_byte(const Expr& offset) const { return binary(Op::Xor, byte(offset), 128) - 128; }
  Expr pair(int offset) const { return byte(offset) + byte(offset + 1) * 256; }
  Expr half(int offset) const { return unary(Op::FromHalfBits, cast(pair(offset), DType::Uint16)); }

  /// Code k of those at `offset`. Each run of `width` bytes gives its lowest codes first, and then the next higher.
  Expr code(const Expr& offset, int bits, int width, const Expr& k) const {
    const int per_byte = 8 / bits;
    return field(byte(offset + k / (width * per_byte) * width + k % width), k / width % per_byte * bits, bits);
  }
  Expr code(int offset, int bits, int width) const { return code(offset, bits, width, j); }

  Expr looked_up(const Reals& table, const Expr& position) const {
    return load(b.constant(Tensor::of_reals(DType::Float32, {std::ssize(table)}, table)), {position});
  }
  Expr non_linear(const Expr& nibble) const {
    return looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, nibble);
  }
  /// Twice a float of four bits.
  Expr tiny_float(const Expr& nibble) const {
    return looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, nibble);
  }
  Expr five_bits(int offset) const { return code(offset + 4, 4, 16) + code(offset, 1, 1) * 16; }
};

using B = const Block&;

Expr q2_k(B x) {
  const Expr scales = x.byte(x.j / 16);
  return x.half(80) * real(scales & 15) * real(x.code(16, 2, 32)) - x.half(82) * real(field(scales, 4, 4));
}

Expr q3_k(B x) {
  const Expr scale = x.code(96, 4, 8, x.j / 16) + x.code(104, 2, 4, x.j / 16) * 16 - 32;
  return x.half(108) * real(scale) * real(x.code(32, 2, 32) + x.code(0, 1, 32) * 4 - 4);
}

/// Q4_K and Q5_K have a scale and a minimum of 6 bits for every 32 codes.
Expr with_minima(B x, const Expr& code) {
  const Expr k = x.j / 32 % 4;
  const auto six_bits = [&](int offset, int nibble) {
    return real(select(x.j < 128, x.byte(k + offset) & 63,
                       field(x.byte(k + 12), nibble * 4, 4) + field(x.byte(k + offset), 6, 2) * 16));
  };
  return x.half(0) * six_bits(4, 0) * real(code) - x.half(2) * six_bits(8, 1);
}

Expr q6_k(B x) {
  return x.half(208) * real(x.signed_byte(x.j / 16 + 192)) * real(x.code(0, 4, 64) + x.code(128, 2, 32) * 16 - 32);
}

Expr q8_k(B x) {
  const Expr scale = bit_cast(x.pair(0) | binary(Op::ShiftLeft, x.pair(2), 16), DType::Float32);
  return scale * real(x.signed_byte(x.j + 4));
}

Expr iq4_xs(B x) {
  const Expr scale = x.code(4, 4, 1, x.j / 32) + x.code(2, 2, 1, x.j / 32) * 16 - 32;
  return x.half(0) * real(scale) * x.non_linear(x.code(8, 4, 16));
}

/// Base 3, in runs of 32, 16 and 4 bytes. A byte is a fraction, from which each factor of 3 brings a digit to the top.
Expr tq1_0(B x) {
  const auto by_run = [&](int first, int second, int third) {
    return select(x.j < 160, first, select(x.j < 240, second, typed(third, DType::Int32)));
  };
  const Expr k = x.j - by_run(0, 160, 240);
  const Expr width = by_run(32, 16, 4);
  const Expr power = cast(x.looked_up({1, 3, 9, 27, 81}, k / width), DType::Int32);
  return x.half(52) * real(field((x.byte(by_run(0, 32, 48) + k % width) * power & 255) * 3, 8, 2) - 1);
}

Expr mxfp4(B x) {
  const Expr exponent = x.byte(0);
  const Expr bits = select(exponent < 2, (exponent + 1) * 0x200000, (exponent - 1) * 0x800000);
  return bit_cast(bits, DType::Float32) * x.tiny_float(x.code(1, 4, 16));
}

Expr nvfp4(B x) {
  const Expr bits = x.byte(x.j / 16);
  const Expr normal = bit_cast(((bits & 127) + (127 - 8) * 8) * 0x100000, DType::Float32);
  const Expr scale = select(equal(bits, 127), 0, select((bits & 127) < 8, real(bits & 7) * 0x1p-10, normal));
  return scale * x.tiny_float(x.code(4, 4, 8));
}

struct Format {
  int64_t elements, bytes;
  Expr (*formula)(B);
};

const std::map<std::string, Format> kFormats{
    {"gguf:q1_0", {128, 18, [](B x) { return x.half(0) * real(x.code(2, 1, 1) * 2 - 1); }}},
    {"gguf:q2_0", {64, 18, [](B x) { return x.half(0) * real(x.code(2, 2, 1) - 1); }}},
    {"gguf:q4_0", {32, 18, [](B x) { return x.half(0) * real(x.code(2, 4, 16) - 8); }}},
    {"gguf:q4_1", {32, 20, [](B x) { return x.half(0) * real(x.code(4, 4, 16)) + x.half(2); }}},
    {"gguf:q5_0", {32, 22, [](B x) { return x.half(0) * real(x.five_bits(2) - 16); }}},
    {"gguf:q5_1", {32, 24, [](B x) { return x.half(0) * real(x.five_bits(4)) + x.half(2); }}},
    {"gguf:q8_0", {32, 34, [](B x) { return x.half(0) * real(x.signed_byte(x.j + 2)); }}},
    {"gguf:q8_1", {32, 36, [](B x) { return x.half(0) * real(x.signed_byte(x.j + 4)); }}},
    {"gguf:q2_k", {256, 84, q2_k}},
    {"gguf:q3_k", {256, 110, q3_k}},
    {"gguf:q4_k", {256, 144, [](B x) { return with_minima(x, x.code(16, 4, 32)); }}},
    {"gguf:q5_k", {256, 176, [](B x) { return with_minima(x, x.code(48, 4, 32) + x.code(16, 1, 32) * 16); }}},
    {"gguf:q6_k", {256, 210, q6_k}},
    {"gguf:q8_k", {256, 292, q8_k}},
    {"gguf:iq4_nl", {32, 18, [](B x) { return x.half(0) * x.non_linear(x.code(2, 4, 16)); }}},
    {"gguf:iq4_xs", {256, 136, iq4_xs}},
    {"gguf:tq1_0", {256, 54, tq1_0}},
    {"gguf:tq2_0", {256, 66, [](B x) { return x.half(64) * real(x.code(0, 2, 32) - 1); }}},
    {"gguf:mxfp4", {32, 17, mxfp4}},
    {"gguf:nvfp4", {64, 36, nvfp4}},
};

Items dequantize_packed(Context& c) {
  const auto& name = c.get<std::string>("format");
  require(kFormats.contains(name), "the format '{}' is not supported; netkiln reads {}", name,
          fmt::join(std::views::keys(kFormats), ", "));
  const Format& format = kFormats.at(name);
  const Ints& dims = c.get<Ints>("shape");
  require(!dims.empty() && dims.size() <= limits::kRank && dims.back() % format.elements == 0,
          "the shape {} doesn't end in whole blocks of {}", dims, format.elements);
  const int64_t blocks = checked_size(DType::Float32, dims) / format.elements;
  const Value bytes = checked_reshape(c.b, c.input_of_rank(0, 1), {blocks, format.bytes});
  Item values = map_as(c.b, {blocks, format.elements}, format.formula({c.b, bytes, coordinate(0), coordinate(1)}),
                       onnx_type(c.integer("output_dtype")));
  values.value = c.b.reshape(values.value, to_shape(dims));
  return {values};
}

}  // namespace

void add_gguf_blocks(OperatorTable& table) { table.add("DequantizePacked", dequantize_packed); }

}  // namespace netkiln::importer
