// ONNX Runtime's operators on weights of a few bits, with a scale for each block.

#include "graph/build/stored_weights.hpp"
#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/indexing.hpp"
#include "graph/import/ops/quantized.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

int64_t bits_of(const Context& c) {
  const int64_t bits = c.integer("bits");
  require(bits == 2 || bits == 4 || bits == 8, "the attribute 'bits' must be 2, 4 or 8, not {}", bits);
  return bits;
}

void require_scales(const Context& c, size_t k) {
  require(c.input(k)->type == DType::Float32, "{} must be float32 or float16, not {}", c.input_label(k),
          c.input(k)->type);
}

/// Input k as a matrix. Files shape these inputs in several ways, so only the number of elements has to agree.
Value as_rows(const Context& c, size_t k, const Dim& rows, const Dim& length) {
  const Value x = c.input(k);
  c.b.guard(is_equal(x->size(), rows * length),
            fmt::format("with a block_size of {}, {} must have {} rows of {} elements, but has shape {}",
                        c.integer("block_size"), c.input_label(k), rows, length, to_string(x->shape)));
  return c.b.reshape(x, {rows, length});
}

/// The value at `at`, a row and a position, where input k holds rows of `count` values that fill whole bytes.
Expr packed_level(const Context& c, size_t k, const Dim& rows, const Dim& count, const Index& at) {
  require(c.items()[k].type_name() == "uint8", "{} must be uint8, not {}", c.input_label(k), c.items()[k].type_name());
  return unpacked(as_rows(c, k, rows, ceil_div(count * bits_of(c), 8)), at[0], at[1], bits_of(c));
}

Value matmul_n_bits(Context& c) {
  Builder& b = c.b;
  require(!c.has_input(4), "g_idx is not supported");
  require_scales(c, 2);
  const Dim depth = c.positive("K");
  const Dim columns = c.positive("N");
  const int64_t block = c.positive("block_size");
  const Dim blocks = ceil_div(depth, block);
  const Index in_blocks{coordinate(1), coordinate(0) / block};
  const auto per_block = [&](size_t k) { return load(as_rows(c, k, columns, blocks), in_blocks); };

  const Expr level = packed_level(c, 1, columns, blocks * block, {coordinate(1), coordinate(0)});
  const Expr scale = per_block(2);
  Expr zero_point = 1 << (bits_of(c) - 1);
  if (c.has_input(3)) {
    zero_point = is_float(c.input(3)->type) ? per_block(3) : packed_level(c, 3, columns, blocks, in_blocks);
  }
  const Value w = b.map({depth, columns}, is_float(zero_point->type) ? (cast(level, scale->type) - zero_point) * scale
                                                                     : dequantize(level, scale, zero_point));
  const Value x = c.input_of_rank_at_least(0, 1);
  // Level 4 allows 8-bit activations. A small product would gain no time by them.
  const MatMul matmul{.may_round = c.integer("accuracy_level", 0) == 4 && is_large_weight(w)};
  const Value y = b.matmul(x->rank() == 1 ? unsqueeze(b, x, 0) : x, w, matmul);
  return add_bias(b, b.reshape(y, with_element(x->shape, x->rank() - 1, columns)), c.optional_input(5));
}

/// Data of a 4-bit type has its own shape. Data of bytes holds several values in each, along the last axis.
Items gather_block_quantized(Context& c) {
  const Value data = c.input_of_rank_at_least(0, 2);
  require_scales(c, 2);
  require(is_integer(c.input(1)->type), "{} must hold integers, not {}", c.input_label(1), c.input(1)->type);
  const size_t last = data->rank() - 1;
  const size_t axis = to_axis(c.integer("quantize_axis"), data->rank());
  const int64_t block = c.positive("block_size");
  Shape shape = data->shape;
  Expr level = element_of(data);
  Expr zero_point = 0;
  if (c.items()[0].packed != nullptr && is_integer(data->type)) {
    if (c.has_input(3)) {
      require(c.items()[3].packed == c.items()[0].packed, "{} must be {} like the data, not {}", c.input_label(3),
              c.items()[0].type_name(), c.items()[3].type_name());
      zero_point = parameter_of_block(c, 3, shape, axis, block);
    }
  } else {
    require(axis == last, "uint8 data must be quantised along its last axis, not axis {}", axis);
    shape.back() = shape.back() * (8 / bits_of(c));
    const Shape rows = sublist(shape, 0, last);
    const Expr row = flat_position(coordinates(rows), rows);
    level = packed_level(c, 0, product(rows), shape.back(), {row, coordinate(last)});
    zero_point = c.has_input(3)
                     ? packed_level(c, 3, product(rows), ceil_div(shape.back(), block), {row, coordinate(last) / block})
                     : 1 << (bits_of(c) - 1);
  }
  const Value table = c.b.map(shape, dequantize(level, parameter_of_block(c, 2, shape, axis, block), zero_point));
  return {{gather(c.b, table, c.input(1), to_axis(c.integer("gather_axis"), data->rank())), c.items()[2].half}};
}

}  // namespace

void add_microsoft_blocks(OperatorTable& table) {
  table.add("com.microsoft.MatMulNBits", matmul_n_bits).schema =
      make_schema("A B scales zero_points? g_idx? bias?", 1,
                  {{"K", required(Kind::Integer)},
                   {"N", required(Kind::Integer)},
                   {"bits", by_default(4)},
                   {"block_size", required(Kind::Integer)},
                   {"accuracy_level", optional(Kind::Integer)}});
  table.add("com.microsoft.GatherBlockQuantized", gather_block_quantized).schema =
      make_schema("data indices scales zero_points?", 1,
                  {{"bits", by_default(4)},
                   {"block_size", by_default(128)},
                   {"gather_axis", by_default(0)},
                   {"quantize_axis", by_default(1)}});
}

}  // namespace netkiln::importer
