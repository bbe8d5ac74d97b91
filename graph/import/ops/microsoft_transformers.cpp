#include "graph/import/ops/microsoft_transformers.hpp"

#include <cmath>

#include "graph/import/ops/common.hpp"
#include "graph/import/ops/normalizations.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

/// [batch, steps, heads * size] to [batch, heads, steps, size].
Value split_heads(const Context& c, Value x) {
  const int64_t heads = c.positive("num_heads");
  const Dim size = divide_evenly(c.b, x->shape[2], heads, "the hidden size");
  return move_axis(c.b, c.b.reshape(x, {x->shape[0], x->shape[1], heads, size}), 2, 1);
}

/// Whether a mask hides the key of the score being computed, in scores [batch, heads, queries, keys].
Expr is_masked(Builder& b, Value mask, const Shape& scores) {
  const Index at = coordinates(scores);
  if (mask->rank() == 1) return at[3] >= load(with_shape(b, mask, {scores[0]}, "a mask of lengths"), {at[0]});
  require(mask->rank() == 2 || mask->rank() == 3, "a mask of rank {} is not supported", mask->rank());
  const Value rows = b.reshape(mask, {mask->shape[0], 1, mask->rank() == 2 ? 1 : mask->shape[1], mask->shape.back()});
  return stretched_element(b, rows, scores) <= 0;
}

/// From operands [batch, heads, steps, size] to [batch, queries, heads * size]. Input 5 is added to the scores.
Value attend(const Context& c, Value queries, Value keys, Value values, Value mask) {
  Builder& b = c.b;
  require(is_float(queries->type), "expected float values, not {}", queries->type);
  const Value products = b.matmul(queries, move_axis(b, keys, 3, 2));
  const Shape& shape = products->shape;
  const double scale = c.real("scale", 0);
  Expr score = element_of(products) * (scale != 0 ? scale : 1 / std::sqrt(queries->shape[3].value()));
  if (mask != nullptr) {
    score = score + select(is_masked(b, mask, shape), typed(c.real("mask_filter_value"), score->type), 0);
  }
  if (c.has_input(5)) score = score + stretched_element(b, c.input(5), shape);
  // The queries are the last steps, after those of the past.
  if (c.flag("unidirectional")) score = select(coordinate(3) > coordinate(2) + (shape[3] - shape[2]), -HUGE_VAL, score);
  const Value mixed = move_axis(b, b.matmul(b.softmax(b.map(shape, score), {3}), values), 1, 2);
  return b.reshape(mixed, {mixed->shape[0], mixed->shape[1], product(mixed->shape, 2)});
}

Values attention(Context& c) {
  Builder& b = c.b;
  require(!c.flag("do_rotary") && !c.flag("past_present_share_buffer"),
          "do_rotary and past_present_share_buffer are not supported");
  const Value weights = c.input_of_rank(1, 2);
  const Dim& columns = weights->shape[1];
  const Shape sizes = c.has("qkv_hidden_sizes") ? to_shape(c.integers("qkv_hidden_sizes", 3, 0))
                                                : Shape(3, divide_evenly(b, columns, 3, "the weights' width"));
  const Value projected = add_bias(b, b.matmul(c.input_of_rank(0, 3), weights), c.optional_input(2));
  Values parts = split_along(b, projected, 2, sizes);
  for (Value& part : parts) part = split_heads(c, part);
  if (c.has_input(4)) {
    const Value past = c.input_of_rank(4, 5);
    b.unify(past->shape[0], 2, "the past's first size and that of a key and a value");
    for (const int k : {0, 1}) parts[1 + k] = b.concat({pick(b, past, 0, k), parts[1 + k]}, 2);
  }
  const Value y = attend(c, parts[0], parts[1], parts[2], c.optional_input(3));
  if (!c.wants_output(1)) return {y};
  return {y, b.concat({unsqueeze(b, parts[1], 0), unsqueeze(b, parts[2], 0)}, 0)};
}

Values multi_head_attention(Context& c) {
  Builder& b = c.b;
  Values parts{c.input_of_rank(0, 3), c.input_of_rank_at_least(1, 3), c.input_of_rank(2, c.input(1)->rank())};
  require(parts[1]->rank() <= 4, "packed keys and values are not supported");
  require(c.has_input(6) == c.has_input(7), "past_key and past_value must be given together");
  Dim offset = 0;
  for (Value& part : parts) {
    // Keys and values of rank 4 come from a cache, and have their bias already.
    if (part->rank() == 4) continue;
    const Dim width = part->shape[2];
    if (c.has_input(3)) {
      b.guard(is_at_most(offset + width, c.input_of_rank(3, 1)->shape[0]), "the bias is too short");
      part = add_bias(b, part, slice(b, c.input(3), 0, offset, width));
    }
    offset += width;
    part = split_heads(c, part);
  }
  if (c.flag("unidirectional")) b.unify(parts[0]->shape[2], parts[1]->shape[2], "the numbers of queries and new keys");
  if (c.has_input(6)) {
    require(c.input(1)->rank() == 3, "keys of rank 4 cannot have a past");
    for (const size_t k : {1, 2}) parts[k] = b.concat({c.input_of_rank(5 + k, 4), parts[k]}, 2);
  }
  return {attend(c, parts[0], parts[1], parts[2], c.optional_input(4)), parts[1], parts[2]};
}

Values embed_layer_normalization(Context& c) {
  Builder& b = c.b;
  const Shape tokens = c.input_of_rank(0, 2)->shape;
  const Shape shape{tokens[0], tokens[1], c.input_of_rank(2, 2)->shape[1]};
  const auto embedded = [&](size_t input, Value ids) {
    require(is_integer(ids->type), "ids must be integers, not {}", ids->type);
    const Value table = c.input_of_rank(input, 2);
    b.unify(table->shape[1], shape[2], "the embeddings' sizes");
    return load(table, {stretched_element(b, checked_positions(b, ids, table->shape[0]), tokens), coordinate(2)});
  };
  const Value positions = c.has_input(8) ? c.input(8) : b.map({tokens[1]}, coordinate(0));
  Expr total = embedded(2, c.input(0)) + embedded(3, positions);
  if (c.has_input(1)) total = total + embedded(4, c.input(1));
  const Value sum = b.map(shape, total);

  const Expr counts = c.has_input(7) ? equal(stretched_element(b, c.input(7), tokens), 1) : typed(0, DType::Bool);
  return {normalize_layer(b, sum, {Normalize::Kind::Standard, 2, c.real("epsilon")}, c.input(5), c.input(6)),
          reduce(b, b.map(tokens, cast(counts, DType::Int32)), Op::Add, {1}, false), sum};
}

}  // namespace

void add_microsoft_transformers(OperatorTable& table) {
  Schema::AttributeRules rules{{"num_heads", required(Kind::Integer)},
                               {"scale", optional(Kind::Real)},
                               {"mask_filter_value", by_default(-10000.0)},
                               {"unidirectional", by_default(0)}};
  table.add("com.microsoft.MultiHeadAttention", multi_head_attention).schema =
      make_schema("query key value bias? key_padding_mask? attention_bias? past_key? past_value?", 3, rules);
  rules["qkv_hidden_sizes"] = optional(Kind::Integers);
  for (const char* name : {"do_rotary", "rotary_embedding_dim", "past_present_share_buffer"}) {
    rules[name] = by_default(0);
  }
  table.add("com.microsoft.Attention", attention).schema =
      make_schema("input weights bias? mask_index? past? attention_bias?", 2, rules);
  table.add("com.microsoft.EmbedLayerNormalization", embed_layer_normalization).schema = make_schema(
      "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta mask? position_ids?", 3,
      {{"epsilon", by_default(1e-12)}, {"mask_index_type", optional(Kind::Integer)}});
}

}  // namespace netkiln::importer
