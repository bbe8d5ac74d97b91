// The attention of ONNX Runtime's language models. Each sequence of a batch has a length of its own, and a cache may be
// longer than what it holds.

#include "graph/import/ops/common.hpp"
#include "graph/import/ops/microsoft_transformers.hpp"
#include "graph/import/ops/rotary.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotal,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kHeadSink
};

/// The queries, keys and values as [batch, steps, heads, size].
Values heads_of(const Context& c) {
  const int64_t heads = c.positive("num_heads");
  const int64_t groups = c.positive("kv_num_heads");
  const Value query = c.input_of_rank(kQuery, 3);
  require(c.has_input(kKey) == c.has_input(kValue), "key and value must be given together");
  if (!c.has_input(kKey))
    return split_along(c.b, split_heads(c.b, query, heads + 2 * groups), 2, {heads, groups, groups});
  Values parts{split_heads(c.b, query, heads)};
  const Shape shape = with_element(query->shape, 2, parts[0]->shape[3] * groups);
  for (const size_t k : {kKey, kValue})
    parts.push_back(split_heads(c.b, with_shape(c.b, c.input(k), shape, c.input_label(k)), groups));
  return parts;
}

/// For the sequence at coordinate 0: its length with the new steps, and how much of that is in the cache.
struct Lengths {
  Dim longest;
  Expr is_first_prompt, total, past;
};

Lengths lengths_of(const Context& c, const Dim& batch, const Dim& steps) {
  Builder& b = c.b;
  require(c.input(kLastPositions)->type == DType::Int32, "{} must be int32", c.input_label(kLastPositions));
  const Dim longest = max(c.size(kTotal), 0);
  const Expr last = element_of(checked_reshape(b, c.input(kLastPositions), {batch}));
  // A first prompt is padded at its end. In any later run, all the new steps count.
  const Expr is_first_prompt = typed(is_equal(longest, steps), DType::Bool);
  const Expr past = select(is_first_prompt, 0, last + (1 - steps));
  const Dim cached = c.has_input(kPastKey) ? c.input_of_rank(kPastKey, 4)->shape[2] : 0;
  b.check(b.map({batch}, (last < 0) | (last >= longest) | (past < 0) | (past > cached)),
          "seqlens_k doesn't fit the new steps, the cache and total_sequence_length");
  return {longest, is_first_prompt, last + 1, past};
}

/// The cache [batch, heads, length, size] with the new steps `fresh` in it.
Value present_of(const Context& c, size_t past_input, Value fresh, const Lengths& lengths) {
  Builder& b = c.b;
  fresh = move_axis(b, fresh, 1, 2);
  const Dim steps = fresh->shape[2];
  const Dim cached = c.has_input(kPastKey) ? c.input(kPastKey)->shape[2] : 0;
  const Shape past_shape = with_element(fresh->shape, 2, cached);
  const Value past = c.has_input(past_input) ? with_shape(b, c.input(past_input), past_shape, c.input_label(past_input))
                                             : b.map(past_shape, typed(0, fresh->type));
  if (c.has_input(past_input) && c.items()[past_input].is_state) {
    // A cache can grow in place only if the new steps always go to its end.
    const std::string demand = "with --state, the new steps of every sequence must follow the whole cache";
    b.guard(is_equal(lengths.longest, cached + steps), demand + ", but total_sequence_length says otherwise");
    b.check(b.map({fresh->shape[0]}, ~equal(lengths.past, cached)), demand + ", but seqlens_k says otherwise");
    return b.concat({past, fresh}, 2);
  }
  const Shape shape = with_element(fresh->shape, 2, max(lengths.longest, cached));
  const auto at = [&](Value x, const Expr& step) {
    return load(x, with_element(coordinates(shape), 2, clamp_index(step, x->shape[2])));
  };
  const Expr step = coordinate(2) - lengths.past;
  return b.map(shape, select(step < 0, at(past, coordinate(2)), select(step < steps, at(fresh, step), 0)));
}

Value positions_of(const Context& c, const Shape& tokens, const Lengths& lengths) {
  if (!c.has_input(kPositions)) return c.b.map(tokens, lengths.past + coordinate(1));
  const Value given = c.input_of_rank(kPositions, 2);
  c.b.guard(is_less(0, given->size()), "position_ids is empty");
  // As in ONNX Runtime, a first prompt counts on from the first of them.
  const Expr counted = load(given, {0, 0}) + cast(coordinate(1), given->type);
  return c.b.map(tokens, select(lengths.is_first_prompt, counted, stretched_element(c.b, given, tokens)));
}

Values group_query_attention(Context& c) {
  Builder& b = c.b;
  require(!c.has_input(kHeadSink) && c.integer("smooth_softmax") != 1,
          "head_sink and smooth_softmax are not supported");
  require(c.has_input(kPastKey) == c.has_input(kPastValue), "past_key and past_value must be given together");
  Values parts = heads_of(c);
  const Shape tokens = sublist(parts[0]->shape, 0, 2);
  const Lengths lengths = lengths_of(c, tokens[0], tokens[1]);
  if (c.flag("do_rotary")) {
    const Value cosines = c.input_of_rank(kCosines, 2);
    const Rotation rotation{cosines, c.input_of_rank(kSines, 2), positions_of(c, tokens, lengths),
                            cosines->shape[1] * 2, c.flag("rotary_interleaved")};
    for (const size_t k : {0, 1}) parts[k] = rotate(b, parts[k], 1, rotation);
  }
  const Value keys = present_of(c, kPastKey, parts[1], lengths);
  const Value values = present_of(c, kPastValue, parts[2], lengths);

  Expr score = scaled_product(c, parts[0]);
  if (const double cap = c.real("softcap"); cap > 0) score = unary(Op::Tanh, score / cap) * cap;
  if (c.has_input(kBias)) {
    // The bias covers the longest sequence, and a cache may be longer than that.
    const Shape shape{tokens[0], parts[0]->shape[2], tokens[1], lengths.longest};
    const Expr bias = stretched_element(b, c.input_of_rank(kBias, 4), shape);
    score = score +
            at_index(bias, {coordinate(0), coordinate(2), coordinate(1), clamp_index(coordinate(3), lengths.longest)});
  }
  const Expr after_query = lengths.past + coordinate(1) + 1;
  Attention attention{.score = score, .end_key = min(after_query, lengths.total)};
  if (const int64_t window = c.integer("local_window_size"); window >= 0)
    attention.first_key = after_query - std::min(window, limits::kSize);
  const Value mixed = b.attention(parts[0], move_axis(b, keys, 1, 2), move_axis(b, values, 1, 2), attention);
  return {b.reshape(mixed, {tokens[0], tokens[1], product(mixed->shape, 2)}), keys, values};
}

}  // namespace

void add_group_query_attention(OperatorTable& table) {
  table.add("com.microsoft.GroupQueryAttention", group_query_attention).schema = make_schema(
      "query key? value? past_key? past_value? seqlens_k total_sequence_length cos_cache? sin_cache? "
      "position_ids? attention_bias? head_sink?",
      4,
      {{"num_heads", required(Kind::Integer)},
       {"kv_num_heads", required(Kind::Integer)},
       {"scale", optional(Kind::Real)},
       {"softcap", by_default(0.0)},
       {"local_window_size", by_default(-1)},
       {"do_rotary", by_default(0)},
       {"rotary_interleaved", by_default(0)},
       {"smooth_softmax", by_default(0)},
       {"qk_output", by_default(0)}});
}

}  // namespace netkiln::importer
