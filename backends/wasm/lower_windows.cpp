#include "backends/wasm/lower_windows.hpp"

#include <algorithm>

#include "backends/common/operation_count.hpp"
#include "backends/common/shape_program.hpp"
#include "backends/wasm/windows.hpp"
#include "graph/build/decompose.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

/// The depthwise kernel takes float32, and one filter for each channel.
Value restate_depthwise(Builder& b, const Node& node) {
  const Value x = node.operands[0];
  const Value w = node.operands[1];
  Conv conv = *node.as<Conv>();
  const int64_t multiplier = w->shape.back().value() / conv.groups;
  if (multiplier == 1 && x->type == DType::Float32) return nullptr;
  // Sums of up to 256 products of 9-bit numbers are exact in float32.
  if (x->type != DType::Float32 && (x->type != DType::Int16 || product(to_shape(conv.window.kernel)).value() > 256)) {
    return decompose(b, node);
  }
  Shape shape = x->shape;
  conv.groups *= multiplier;
  shape.back() = conv.groups;
  Index index = coordinates(shape);
  index.back() = index.back() / multiplier;
  const Value repeated = b.map(shape, cast(load(x, index), DType::Float32));
  const Expr sum = cast(argument(0, DType::Float32), product_type(x->type));
  const Expr epilogue = with_epilogue(node, sum);
  return b.add(conv, {repeated, cast(b, w, DType::Float32)}, epilogue,
               {{node.output()->type, node.output()->shape}})[0];
}

/// How many neighbouring pixels a channelwise kernel sums at once. They and one row of weights must fit the registers.
int64_t tile_pixels(const Geometry& g) {
  const int64_t most = g.x.kernel <= 5 ? 8 : 6;
  const int64_t width = g.x.out.is_constant() ? g.x.out.value() : most * 100;
  int64_t pixels = std::min(most, width);
  for (int64_t fewer = pixels - 1; fewer >= 4; --fewer) {
    const auto cost = [&](int64_t count) { return whole_blocks(width, count) * (count + 2); };
    if (cost(fewer) < cost(pixels)) pixels = fewer;
  }
  return pixels;
}

Values lower_channelwise(Builder& b, const Node& node, const std::string& kernel, const Sizes& more) {
  const Geometry g = geometry_of(node);
  const int64_t pixels = tile_pixels(g);
  const int64_t block = pixels * 32;
  const Sizes sizes{{"tile_pixels", pixels}, {"block_pixels", block}};
  return add_call(b, node, node.operands,
                  {.kernel = kernel,
                   .sizes = joined({g.y.sizes("y"), g.x.sizes("x"), sizes, more}),
                   .tiles = node.output()->shape[0] * g.y.out * ceil_div(g.x.out, block)});
}

/// Positions that lie a dilation apart are a signal of their own, on which the convolution isn't dilated. Sorting them
/// so takes two copies, and Winograd's kernel saves far more than that on a vocoder's long signals.
Value dilated_by_phases(Builder& b, const Node& node, const Geometry& g) {
  constexpr int64_t kFewestChannels = 32;
  constexpr int64_t kShortestPhase = 32;
  const Value x = node.operands[0];
  const Value weights = node.operands[1];
  const Axis& axis = g.x;
  const bool suits = x->rank() == 3 && x->type == DType::Float32 && weights->fixed && node.as<Conv>()->groups == 1 &&
                     axis.stride == 1 && axis.dilation > 1 && axis.kernel >= 3 && axis.kernel <= 7;
  if (!suits || axis.out.highest() / axis.dilation < kShortestPhase) return nullptr;
  const int64_t channels = weights->shape[1].value();
  if (channels % 4 != 0 || std::min(channels, weights->shape[2].value()) < kFewestChannels) return nullptr;

  const Dim batch = x->shape[0];
  const Dim phases = min(axis.out, axis.dilation);
  const Dim length = ceil_div(axis.out, axis.dilation);
  const Dim reach = length + axis.kernel - 1;
  const Value padded = pad_to(b, x, {0, axis.pad, 0}, {batch, reach * axis.dilation, channels}, typed(0, x->type));
  const Value sorted =
      b.map({batch, phases, reach, channels},
            load(padded, {coordinate(0), coordinate(2) * axis.dilation + coordinate(1), coordinate(3)}));
  const Conv plain{{.kernel = {axis.kernel}, .strides = {1}, .dilations = {1}, .pads = {0}}};
  const Value sums = b.conv(b.reshape(sorted, {batch * phases, reach, channels}), weights, plain, {length});
  const Index at{coordinate(0) * phases + coordinate(1) % axis.dilation, coordinate(1) / axis.dilation, coordinate(2)};
  return b.map(node.output()->shape, with_epilogue(node, load(sums, at)));
}

/// The pixels that a row of expand_depthwise's tile has, in the output and in the input. It holds them on the stack, so
/// where the image's width is open, it takes strips that need at most `most_pixels` if it can.
std::pair<int64_t, int64_t> strip_of(const Geometry& g, int64_t most_pixels) {
  if (g.x.in.is_constant() && g.x.out.is_constant()) return {g.x.out.value(), g.x.in.value()};
  const auto span = [&](int64_t count) { return (count - 1) * g.x.stride + (g.x.kernel - 1) * g.x.dilation + 1; };
  const int64_t block = tile_pixels(g);
  int64_t strip = 8 * block;
  while (strip > 2 * block && span(strip) > most_pixels) strip -= block;
  return {strip, span(strip)};
}

}  // namespace

Value restate_window(Builder& b, const Node& node, KernelSet kernels) {
  const Geometry g = geometry_of(node);
  const DType type = node.operands[0]->type;
  if (node.as<Pool>() != nullptr) return type == DType::Float32 && g.rank <= 2 ? nullptr : decompose(b, node);
  if (kernels == KernelSet::Eigen || node.operands[1]->size() == 0) return conv_as_product(b, node);
  if (is_depthwise(node)) return g.rank <= 2 ? restate_depthwise(b, node) : decompose(b, node);
  if (const Value result = dilated_by_phases(b, node, g)) return result;
  const bool has_kernel = (type == DType::Float32 || type == DType::Int16) && g.rank <= 3;
  return has_kernel && !(g.pointwise && node.as<Conv>()->groups == 1) ? nullptr : conv_as_product(b, node);
}

Values fuse_expansion(Rewriter& b, const Node& node, const WeightUses& uses) {
  // Smaller tensors stay in the level 2 cache anyway.
  constexpr int64_t kFewestBytes = 600 << 10;
  constexpr int64_t kBandBytes = 200 << 10;
  constexpr int64_t kUsualImageSize = 256;
  if (node.as<Conv>() == nullptr || !is_depthwise(node)) return {};
  const Value wide = node.operands[0];
  const Node* product = produced_by<MatMul>(wide);
  const Geometry g = geometry_of(node);
  if (product == nullptr || !b.has_one_use(wide) || g.rank != 2 || g.y.dilation != 1) return {};
  const Value weights = product->operands[1];
  if (!weights->fixed || weights->rank() != 2 || weights->type != DType::Float32) return {};
  const auto is_residual = [&](const Expr& load) { return epilogue_access(load, wide->shape) == Access::Full; };
  const int64_t pixel_bytes = wide->shape.back().value() * 4;
  const auto usual = [](const Dim& size) { return static_cast<double>(typical(size, kUsualImageSize)); };
  const bool is_small = usual(g.y.in) * usual(g.x.in * pixel_bytes) < kFewestBytes;
  if (is_small || std::ranges::any_of(loads_of(product->formula), is_residual)) return {};
  const auto [strip, width] = strip_of(g, kBandBytes / (pixel_bytes * g.y.kernel));
  const int64_t line = width * wide->shape.back().value();
  if (strip == 0 || line * 4 * g.y.kernel > kBandBytes) return {};

  const int64_t band = std::clamp<int64_t>((kBandBytes / (line * 4) - g.y.kernel) / g.y.stride + 1, 1, 8);
  const int64_t band_rows = (band - 1) * g.y.stride + g.y.kernel;
  const TileShape tile = choose_tile(DType::Float32, g.x.in.is_constant() ? width * band * g.y.stride : width,
                                     wide->shape.back().value(), 1, uses.is_shared(weights));
  b.absorb(*product);
  const Sizes sizes{{"tile_pixels", tile_pixels(g)},
                    {"channels", weights->shape[0]},
                    {"band", band},
                    {"strip", strip},
                    {"width", width},
                    {"band_elements", band_rows * line}};
  return add_call(b, node, {product->operands[0], pack_panels(b, weights, tile), node.operands[1]},
                  {.kernel = "expand_depthwise",
                   .sizes = joined({tile.sizes(), g.y.sizes("y"), g.x.sizes("x"), sizes}),
                   .formulas = {{"expansion", product->formula ? product->formula : argument(0, DType::Float32)}},
                   .operations = operation_count(*product),
                   .tiles = wide->shape[0] * ceil_div(g.y.out, band) * ceil_div(g.x.out, strip),
                   .scratch_bytes = band_rows * line * 4});
}

Values lower_depthwise(Builder& b, const Node& node) { return lower_channelwise(b, node, "depthwise", {}); }

Values lower_pool(Builder& b, const Node& node) {
  return lower_channelwise(b, node, "pool", {{"combine", combine_code(node.as<Pool>()->combine)}});
}

}  // namespace netkiln::wasm
