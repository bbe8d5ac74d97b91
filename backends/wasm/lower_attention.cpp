#include "backends/wasm/lower_attention.hpp"

#include <algorithm>

#include "graph/build/indexing.hpp"

namespace netkiln::wasm {
namespace {

constexpr int64_t kLargestHead = 1024;
/// The rows of a register tile in templates/wasm/lib/attention.hpp.
constexpr int64_t kStrip = 5;

/// Adds the sizes of a `Heads` in attention.hpp, and returns the tensor in which they count.
Value add_view(Sizes& sizes, const std::string& name, Value x) {
  Expr element = traced_back(element_of(x), x->shape);
  const auto position_of = [](const Expr& load) {
    return as_affine(flat_position(load->operands, load->source->shape), 4).value();
  };
  if (position_of(element).steps[3] != 1 && x->shape[3] != 1) element = element_of(x);
  const auto [offset, steps] = position_of(element);
  sizes = joined<Sizes::value_type>({sizes,
                                     {{name + "_offset", offset},
                                      {name + "_batch", steps[0]},
                                      {name + "_step", steps[1]},
                                      {name + "_head", steps[2]}}});
  return element->source;
}

}  // namespace

bool has_attention_kernel(const Node& node) {
  const Shape& keys = node.operands[1]->shape;
  const Shape sizes{node.operands[0]->shape[2], keys[2], keys[3], node.output()->shape[3]};
  const auto fits = [](const Dim& size) { return size.is_constant() && size.value() > 0; };
  return node.operands[0]->type == DType::Float32 && std::ranges::all_of(sizes, fits) && keys[1] != 0 &&
         std::max(sizes[2].value(), sizes[3].value()) <= kLargestHead;
}

Values lower_attention(Builder& b, const Node& node) {
  const Attention& attention = *node.as<Attention>();
  const Shape& shape = node.output()->shape;
  const Dim keys = node.operands[1]->shape[1];
  const int64_t groups = node.operands[1]->shape[2].value();
  const int64_t depth = node.operands[1]->shape[3].value();
  const int64_t width = round_up(shape[3], 16).value();
  const int64_t group = shape[2].value() / groups;

  // The rows of a block share each packing of a chunk of keys and values, which should stay in the cache.
  const Dim rows = shape[1] * group;
  int64_t block = std::clamp<int64_t>(16384 / (depth + width) / kStrip + 1, 4, 26) * kStrip;
  // A single query uses the room for several groups at once.
  if (rows.is_constant() && shape[1] != 1) block = round_up(ceil_div(rows, ceil_div(rows, block)), kStrip).value();
  const int64_t chunk =
      round_up(std::min(std::clamp<int64_t>(32768 / (depth + width), 32, 256), keys.highest()), 8).value();

  Sizes sizes{{"depth", depth},      {"groups", groups},   {"group", group},
              {"block_rows", block}, {"key_chunk", chunk}, {"zeros_for_nan", attention.zeros_for_nan},
              {"queries", shape[1]}};
  const Values operands{add_view(sizes, "q", node.operands[0]), add_view(sizes, "k", node.operands[1]),
                        add_view(sizes, "v", node.operands[2])};
  const auto [first, end] = key_range(attention, keys);
  return add_call(b, node, operands,
                  {.kernel = "attention",
                   .sizes = sizes,
                   .formulas = {{"score", attention.score}, {"first_key", first}, {"end_key", end}},
                   .tiles = shape[0] * groups * ceil_div(rows, block),
                   .scratch_bytes = 4 * (block + chunk + 2 * kStrip) * (depth + width + 16)});
}

}  // namespace netkiln::wasm
