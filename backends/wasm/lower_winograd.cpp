#include "backends/wasm/lower_winograd.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

using Matrix = std::vector<std::vector<double>>;

/// The sides of a patch that suit an axis. Eight points round ten times as much as six, which a 3-tap kernel,
/// gaining little from them, doesn't get.
Ints sides_for(const Axis& axis) {
  if (axis.stride != 1 || axis.dilation != 1) return {};
  if (axis.kernel == 1) return {1};
  if (axis.kernel <= 3) return {4, 6};
  if (axis.kernel <= 5) return {6, 8};
  return axis.kernel <= 7 ? Ints{8} : Ints{};
}

/// For each point of templates/wasm/lib/winograd_line.hpp, the factors of the kernel's taps.
Matrix line_transform(int64_t side, int64_t taps) {
  constexpr double kRoot = std::numbers::sqrt2;
  static const Matrix kPoints{{}, {0, 1, -1}, {0, 1 / kRoot, -1 / kRoot, kRoot, -kRoot}, {0, 1, -1, 0.5, -0.5, 2, -2}};
  const std::vector<double>& points = kPoints.at((side - 1) / 2);
  Matrix factors;
  for (const double point : points) {
    double divisor = 1;
    for (const double other : points) divisor *= other == point ? 1 : point - other;
    std::vector<double>& row = factors.emplace_back();
    for (int64_t tap = 0; tap < taps; ++tap) row.push_back(std::pow(point, tap) / divisor);
  }
  factors.emplace_back(taps).back() = 1;  // Infinity.
  return factors;
}

/// Along axis 1 of [outer, taps, inner].
Value transform_along(Builder& b, Value weights, int64_t side) {
  const int64_t taps = weights->shape[1].value();
  if (side == 1) return weights;
  std::vector<double> flat;
  for (const auto& row : line_transform(side, taps)) flat.insert(flat.end(), row.begin(), row.end());
  const Value factors = b.constant(Tensor::of_reals(DType::Float32, {side, taps}, flat));
  // A Call, so that it always runs at load: the result is larger than the weights.
  const Call call{.kernel = "winograd_weights",
                  .sizes = {{"side", side}, {"taps", taps}, {"inner", weights->shape[2]}},
                  .operations = weights->size() * side * 2,
                  .tiles = weights->shape[0]};
  return b.add(call, {weights, factors}, {}, {{DType::Float32, {weights->shape[0], side, weights->shape[2]}}})[0];
}

Candidate winograd(const DenseConv& conv, int64_t height, int64_t width) {
  const Geometry& g = conv.g;
  const int64_t points = height * width;
  const int64_t down = height - g.y.kernel + 1;
  const int64_t across = width - g.x.kernel + 1;
  const Dim patches = conv.x->shape[0] * ceil_div(g.y.out, down) * ceil_div(g.x.out, across);
  const int64_t count = std::llround(conv.images) * whole_blocks(std::llround(conv.height), down) *
                        whole_blocks(std::llround(conv.width), across);
  const TileShape tile =
      choose_tile(DType::Float32, count, std::max<int64_t>(conv.filters, 4), conv.channels, conv.shared);

  // As many patches as keep their transforms cached, but enough to be worth fetching the weights for.
  const int64_t most = std::clamp<int64_t>((256 << 10) / (points * conv.channels * 4), 20, 30);
  const int64_t strips = whole_blocks(count, tile.rows);
  const int64_t blocks = whole_blocks(strips, most / tile.rows);
  const int64_t block = whole_blocks(strips, blocks) * tile.rows;
  // With few blocks, threads share the filters.
  const int64_t shares = blocks >= 4 || blocks == 2 ? 1 : 2;
  const int64_t columns = whole_blocks(whole_blocks(conv.filters, shares), tile.columns()) * tile.columns();

  const auto weight_bytes = static_cast<double>(points * conv.channels * conv.filters * 4);
  const double products = static_cast<double>(points) * tile.cycles(count, conv.filters, conv.channels);
  const double transforms =
      static_cast<double>(count * points) * (0.7 * static_cast<double>(conv.channels + conv.filters) + 4);
  // A network with layers this large doesn't fit the last cache, so its weights come from main memory in every run.
  const double fetching =
      weight_bytes / (weight_bytes > 4e6 ? 4 : 10) + weight_bytes / 64 * static_cast<double>(blocks);

  const auto emit = [=](Builder& b) {
    const int64_t panels = whole_blocks(conv.filters, tile.columns());
    const int64_t panel = conv.channels * tile.columns();
    Value weights =
        transform_along(b, b.reshape(conv.packed(b, tile), {panels * g.y.kernel, g.x.kernel, panel}), width);
    weights = transform_along(b, b.reshape(weights, {panels, g.y.kernel, width * panel}), height);
    const Sizes sizes{{"patch_height", height},    {"patch_width", width},   {"patches", patches},
                      {"channels", conv.channels}, {"block_patches", block}, {"block_columns", columns}};
    return add_call(b, conv.node, {conv.x, weights},
                    {.kernel = "winograd",
                     .sizes = joined({tile.sizes(), g.y.sizes("y"), g.x.sizes("x"), sizes}),
                     .tiles = ceil_div(patches, block) * whole_blocks(conv.filters, columns),
                     .scratch_bytes = points * ((block + 1) * conv.channels + block * tile.columns() + 32) * 4});
  };
  return {products + transforms + fetching, emit, weight_bytes - static_cast<double>(conv.depth * conv.filters * 4)};
}

}  // namespace

std::vector<Candidate> winograd_candidates(const DenseConv& conv) {
  // Winograd rounds a little more, so small layers, which would gain next to no time, keep the plain sum.
  constexpr double kFewestMultiplyAdds = 1e6;
  const bool is_large = conv.pixels * static_cast<double>(conv.depth * conv.filters) >= kFewestMultiplyAdds;
  std::vector<Candidate> candidates;
  if (!is_large || !conv.node.operands[1]->fixed || conv.channels % 4 != 0 || conv.channels < 8) return candidates;
  for (const int64_t height : sides_for(conv.g.y)) {
    for (const int64_t width : sides_for(conv.g.x)) {
      if (height * width > 1) candidates.push_back(winograd(conv, height, width));
    }
  }
  return candidates;
}

}  // namespace netkiln::wasm
