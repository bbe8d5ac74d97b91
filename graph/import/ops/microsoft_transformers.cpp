#include "graph/import/ops/microsoft_transformers.hpp"

#include <cmath>

#include "graph/import/ops/common.hpp"
#include "graph/import/ops/normalizations.hpp"
#include "graph/import/ops/quantized.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

/// Whether a mask hides the key of the score being computed, in scores [batch, heads, queries, keys].
Expr is_masked(Builder& b, Value mask, const Shape& scores) {
  const Index at = coordinates(scores);
  if (mask->rank() == 1) return at[3] >= load(with_shape(b, mask, {scores[0]}, "a mask of lengths"), {at[0]});
  require(mask->rank() == 2 || mask->rank() == 3, "a mask of rank {} is not supported", mask->rank());
  const Value rows = b.reshape(mask, {mask->shape[0], 1, mask->rank() == 2 ? 1 : mask->shape[1], mask->shape.back()});
  return stretched_element(b, rows, scores) <= 0;
}

/// [batch, steps, heads * size] to [batch, heads, steps, size], which is how caches lie.
Value by_head(const Context& c, Value x) { return move_axis(c.b, split_heads(c.b, x, c.positive("num_heads")), 2, 1); }

/// From operands [batch, heads, steps, size] to [batch, queries, heads * size]. `bias` is added to the scores.
Value attend(const Context& c, const Values& parts, Value mask, Value bias) {
  Builder& b = c.b;
  const Shape scores = with_element(parts[0]->shape, 3, parts[1]->shape[2]);
  Expr score = scaled_product(c, parts[0]);
  if (mask != nullptr) {
    score = score + select(is_masked(b, mask, scores), typed(c.real("mask_filter_value"), score->type), 0);
  }
  if (bias != nullptr) score = score + stretched_element(b, bias, scores);
  Attention attention{.score = with_queries_before_heads(score)};
  // The queries are the last steps, after those of the past.
  if (c.flag("unidirectional")) attention.end_key = coordinate(1) + (scores[3] - scores[2] + 1);
  const auto by_step = [&](size_t k) { return move_axis(b, parts[k], 1, 2); };
  const Value mixed = b.attention(by_step(0), by_step(1), by_step(2), attention);
  return b.reshape(mixed, {mixed->shape[0], mixed->shape[1], product(mixed->shape, 2)});
}

/// Attention and QAttention, from the queries, keys and values side by side.
Values attend_projected(const Context& c, Value projected, Value mask, Value past, Value bias) {
  Builder& b = c.b;
  require(!c.flag("do_rotary") && !c.flag("past_present_share_buffer"),
          "do_rotary and past_present_share_buffer are not supported");
  const Shape sizes = c.has("qkv_hidden_sizes")
                          ? to_shape(c.integers("qkv_hidden_sizes", 3, 0))
                          : Shape(3, divide_evenly(b, projected->shape[2], 3, "the weights' width"));
  Values parts = split_along(b, projected, 2, sizes);
  for (Value& part : parts) part = by_head(c, part);
  if (past == nullptr && !c.wants_output(1)) return {attend(c, parts, mask, bias)};
  Value present = b.concat({unsqueeze(b, parts[1], 0), unsqueeze(b, parts[2], 0)}, 0);
  if (past != nullptr) {
    present = b.concat({past, present}, 3);
    for (const int k : {0, 1}) parts[1 + k] = pick(b, present, 0, k);
  }
  return {attend(c, parts, mask, bias), present};
}

Value past_input(const Context& c, size_t k) { return c.has_input(k) ? c.input_of_rank(k, 5) : nullptr; }

Values attention(Context& c) {
  const Value projected = add_bias(c.b, c.b.matmul(c.input_of_rank(0, 3), c.input_of_rank(1, 2)), c.optional_input(2));
  return attend_projected(c, projected, c.optional_input(3), past_input(c, 4), c.optional_input(5));
}

Values quantized_attention(Context& c) {
  const Value sums =
      integer_product(c.b, c.input_of_rank(0, 3), c.optional_input(6), c.input_of_rank(1, 2), c.optional_input(7));
  const Value projected = scaled_sums(c.b, sums, c.input(3), c.input(4), c.input(2));
  return attend_projected(c, projected, c.optional_input(5), past_input(c, 8), nullptr);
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
    part = by_head(c, part);
  }
  if (c.flag("unidirectional")) b.unify(parts[0]->shape[2], parts[1]->shape[2], "the numbers of queries and new keys");
  if (c.has_input(6)) {
    require(c.input(1)->rank() == 3, "keys of rank 4 cannot have a past");
    for (const size_t k : {1, 2}) parts[k] = b.concat({c.input_of_rank(5 + k, 4), parts[k]}, 2);
  }
  return {attend(c, parts, c.optional_input(4), c.optional_input(5)), parts[1], parts[2]};
}

/// The quantised form has scales for inputs 2 to 6 from input 8 on, and zero points from input 13 on.
Values embed_layer_normalization(Context& c, bool is_quantized) {
  Builder& b = c.b;
  const auto weights = [&](size_t k, size_t rank) {
    const Value stored = c.input_of_rank(k, rank);
    return is_quantized ? b.map(stored->shape, dequantize(element_of(stored), c.scalar(k + 6), c.scalar(k + 11)))
                        : stored;
  };
  const Shape tokens = c.input_of_rank(0, 2)->shape;
  const Shape shape{tokens[0], tokens[1], c.input_of_rank(2, 2)->shape[1]};
  const auto embedded = [&](size_t input, Value ids) {
    require(is_integer(ids->type), "ids must be integers, not {}", ids->type);
    const Value table = weights(input, 2);
    b.unify(table->shape[1], shape[2], "the embeddings' sizes");
    return load(table, {stretched_element(b, checked_positions(b, ids, table->shape[0]), tokens), coordinate(2)});
  };
  const Value positions = c.has_input(8) && !is_quantized ? c.input(8) : b.map({tokens[1]}, coordinate(0));
  Expr total = embedded(2, c.input(0)) + embedded(3, positions);
  if (c.has_input(1)) total = total + embedded(4, c.input(1));
  const Value sum = b.map(shape, total);

  const Expr counts = c.has_input(7) ? equal(stretched_element(b, c.input(7), tokens), 1) : typed(0, DType::Bool);
  return {normalize_layer(b, sum, {Normalize::Kind::Standard, 2, c.real("epsilon")}, weights(5, 1), weights(6, 1)),
          reduce(b, b.map(tokens, cast(counts, DType::Int32)), Op::Add, {1}, false), sum};
}

}  // namespace

Expr scaled_product(const Context& c, Value queries) {
  require(is_float(queries->type), "expected float values, not {}", queries->type);
  const double scale = c.real("scale", 0);
  return argument(0, queries->type) * (scale != 0 ? scale : 1 / std::sqrt(queries->shape[3].value()));
}

Expr with_queries_before_heads(const Expr& score) {
  return at_index(score, {coordinate(0), coordinate(2), coordinate(1), coordinate(3)});
}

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
  rules.erase("qkv_hidden_sizes");
  table.add("com.microsoft.QAttention", quantized_attention).schema = make_schema(
      "input weight bias input_scale weight_scale mask_index? input_zero_point? weight_zero_point? past?", 2, rules);
  table
      .add("com.microsoft.QEmbedLayerNormalization",
           [](Context& c) { return sublist(embed_layer_normalization(c, true), 0, 2); })
      .schema = make_schema(
      "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta mask? word_scale "
      "position_scale segment_scale? gamma_scale beta_scale word_zero_point position_zero_point segment_zero_point? "
      "gamma_zero_point beta_zero_point",
      2, {{"epsilon", by_default(1e-12)}});
  table.add("com.microsoft.EmbedLayerNormalization", [](Context& c) { return embed_layer_normalization(c, false); })
      .schema = make_schema(
      "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta mask? position_ids?", 3,
      {{"epsilon", by_default(1e-12)}, {"mask_index_type", optional(Kind::Integer)}});
}

}  // namespace netkiln::importer
