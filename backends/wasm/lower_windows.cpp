// Conv and Pool: which kernel, and its weights.

#include <algorithm>
#include <cmath>

#include "backends/common/operation_count.hpp"
#include "backends/common/shape_program.hpp"
#include "backends/wasm/lower.hpp"
#include "graph/build/decompose.hpp"
#include "graph/build/tensor_ops.hpp"

namespace netkiln::wasm {
namespace {

/// One spatial axis, as in templates/wasm/lib/window.hpp.
struct Axis {
  Dim in = 1, out = 1, pad = 0;
  int64_t kernel = 1, stride = 1, dilation = 1;

  bool is_identity() const { return kernel == 1 && pad == 0 && in == out && (stride == 1 || in == 1); }
  Sizes sizes(const std::string& name) const {
    return {{name + "_in", in},         {name + "_out", out},       {name + "_pad", pad},
            {name + "_kernel", kernel}, {name + "_stride", stride}, {name + "_dilation", dilation}};
  }
};

/// The window's axes, without those of size 1, and filled up to three in front.
struct Geometry {
  Axis z, y, x;
  size_t rank = 0;  ///< Of the axes that count. More than 3 has no kernel.
  bool pointwise = true;
};

Geometry geometry_of(const Node& node) {
  const Window& window = node.as<Conv>() != nullptr ? node.as<Conv>()->window : node.as<Pool>()->window;
  Geometry geometry;
  for (size_t k = 0; k < window.rank(); ++k) {
    const Axis axis{node.operands[0]->shape[k + 1],
                    node.output()->shape[k + 1],
                    window.pads[k],
                    window.kernel[k],
                    window.strides[k],
                    window.dilations[k]};
    if (axis.is_identity() && axis.in == 1) continue;
    geometry = {geometry.y, geometry.x, axis, geometry.rank + 1, geometry.pointwise && axis.is_identity()};
  }
  return geometry;
}

bool is_depthwise(const Node& conv) {
  const Value w = conv.operands[1];
  return conv.as<Conv>()->groups > 1 && w->shape[w->rank() - 2] == 1;
}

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
  shape.back() = conv.groups *= multiplier;
  Index index = coordinates(shape);
  index.back() = index.back() / multiplier;
  const Value repeated = b.map(shape, cast(load(x, index), DType::Float32));
  const Expr sum = cast(argument(0, DType::Float32), product_type(x->type));
  const Expr epilogue =
      node.formula ? rewrite(node.formula, [&](const Expr& part) { return part->op == Op::Argument ? sum : part; })
                   : sum;
  return b.add(conv, {repeated, cast(b, w, DType::Float32)}, epilogue,
               {{node.output()->type, node.output()->shape}})[0];
}

/// How many neighbouring pixels a channelwise kernel sums at once. They and one row of weights must fit the registers.
int64_t tile_pixels(const Geometry& g) {
  const int64_t most = g.x.kernel <= 5 ? 8 : 6;
  const int64_t width = g.x.out.is_constant() ? g.x.out.value() : most * 100;
  int64_t pixels = std::min(most, width);
  for (int64_t fewer = pixels - 1; fewer >= 4; --fewer) {
    const auto cost = [&](int64_t count) { return (width + count - 1) / count * (count + 2); };
    if (cost(fewer) < cost(pixels)) pixels = fewer;
  }
  return pixels;
}

Values lower_channelwise(Builder& b, const Node& node, const std::string& kernel, const Sizes& more) {
  const Geometry g = geometry_of(node);
  const int64_t pixels = tile_pixels(g);
  const int64_t block = pixels * 32;
  const Sizes sizes{{"tile_pixels", pixels},
                    {"block_pixels", block},
                    {"tiles", node.output()->shape[0] * g.y.out * ceil_div(g.x.out, block)}};
  return call(b, node, kernel, node.operands, joined({g.y.sizes("y"), g.x.sizes("x"), sizes, more}));
}

/// A way to do a dense convolution, and what it would cost for a typical size.
struct Candidate {
  double cycles;
  std::function<Values()> emit;
};

class DenseConv {
 public:
  DenseConv(Builder& b, const Node& node)
      : b_(b),
        node_(node),
        g_(geometry_of(node)),
        x_(node.operands[0]),
        groups_(node.as<Conv>()->groups),
        channels_(x_->shape.back().value() / groups_),
        filters_(node.output()->shape.back().value() / groups_),
        depth_(g_.z.kernel * g_.y.kernel * g_.x.kernel * channels_),
        pixels_(product(node.output()->shape, 0, x_->rank() - 1)) {}

  Values lower() const {
    std::vector<Candidate> candidates{gather()};
    if (x_->type == DType::Float32 && groups_ == 1 && g_.rank <= 2 && g_.x.dilation == 1) {
      candidates.push_back(direct());
      if (suits_winograd()) candidates.insert(candidates.end(), {winograd(2), winograd(4)});
    }
    if (const char* forced = getenv("NK_CONV"); forced && size_t(*forced - '0') < candidates.size())
      return candidates[*forced - '0'].emit();
    return std::ranges::min(candidates, {}, &Candidate::cycles).emit();
  }

 private:
  static double guess(const Dim& size, double otherwise) {
    return size.is_constant() ? static_cast<double>(size.value()) : otherwise;
  }
  /// An open width or height is taken to be moderate, and an open batch to be 1.
  double images() const { return guess(x_->shape[0], 1); }
  double width() const { return guess(g_.x.out, 40); }
  double height() const { return guess(g_.y.out, 40); }
  double pixels() const { return images() * guess(g_.z.out, 40) * height() * width(); }

  /// [groups, panels, ...]
  Value packed(const TileShape& tile) const {
    return pack_panels(b_, move_axis(b_, b_.reshape(node_.operands[1], {depth_, groups_, filters_}), 1, 0), tile);
  }

  Candidate gather() const {
    const TileShape tile = choose_tile(x_->type, pixels_, filters_, depth_);
    const int64_t columns = block_columns(tile, filters_, depth_ * bytes_of(x_->type));
    const double gathering = std::ceil(static_cast<double>(filters_) / static_cast<double>(columns)) * pixels() *
                             (0.3 * static_cast<double>(depth_) + 6.0 * static_cast<double>(g_.y.kernel) + 20);
    return {tile.cycles(std::llround(pixels()), filters_, depth_) + gathering, [=, this] {
              const Sizes sizes{{"pixels", pixels_},
                                {"channels", channels_ * groups_},
                                {"groups", groups_},
                                {"block_columns", columns},
                                {"scratch", tile.rows * depth_ * bytes_of(x_->type)},
                                {"tiles", ceil_div(pixels_, tile.rows) * ceil_div(filters_, columns) * groups_}};
              return call(b_, node_, "conv_gather", {x_, packed(tile)},
                          joined({tile.sizes(), g_.z.sizes("z"), g_.y.sizes("y"), g_.x.sizes("x"), sizes}));
            }};
  }

  Candidate direct() const {
    const int64_t run = g_.x.kernel * channels_;
    const TileShape tile = choose_tile(x_->type, g_.x.out, filters_, run);
    const int64_t columns = block_columns(tile, filters_, depth_ * 4);
    const int64_t patch = g_.y.kernel * ((tile.rows - 1) * g_.x.stride + g_.x.kernel) * channels_;
    const double edges =
        std::ceil(static_cast<double>(filters_) / static_cast<double>(columns)) * 0.6 * static_cast<double>(patch);
    const double row = tile.cycles(std::llround(width()), filters_, depth_ + g_.y.kernel * tile.group) + edges + 30;
    return {images() * height() * row, [=, this] {
              const int64_t block = tile.rows * 32;
              const Sizes sizes{
                  {"batch", x_->shape[0]},
                  {"channels", channels_},
                  {"block_pixels", block},
                  {"block_columns", columns},
                  {"scratch", patch * 4},
                  {"tiles", x_->shape[0] * g_.y.out * ceil_div(g_.x.out, block) * ceil_div(filters_, columns)}};
              return call(b_, node_, "conv_direct", {x_, packed(tile)},
                          joined({tile.sizes(), g_.y.sizes("y"), g_.x.sizes("x"), sizes}));
            }};
  }

  /// Winograd rounds a little more, so small layers, which would gain next to no time, keep the plain sum.
  bool suits_winograd() const {
    const auto is_plain = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
    const double multiply_adds = pixels() * static_cast<double>(depth_ * filters_);
    return is_plain(g_.y) && is_plain(g_.x) && node_.operands[1]->fixed && channels_ % 4 == 0 && channels_ >= 8 &&
           multiply_adds >= 2e6;
  }

  /// The transform that matches templates/wasm/lib/winograd.hpp: for each point, the factors of the 3x3 taps.
  static Tensor weight_transform(int64_t square) {
    std::vector<std::array<double, 3>> line{{1, 0, 0}};
    const std::vector<double> points =
        square == 2 ? std::vector<double>{1, -1} : std::vector<double>{M_SQRT1_2, -M_SQRT1_2, M_SQRT2, -M_SQRT2};
    for (const double point : points) {
      double divisor = point;
      for (const double other : points) divisor *= other == point ? 1 : point - other;
      line.push_back({1 / divisor, point / divisor, point * point / divisor});
    }
    line.push_back({0, 0, 1});
    std::vector<double> factors;
    for (const auto& row : line) {
      for (const auto& column : line) {
        for (size_t tap = 0; tap < 9; ++tap) factors.push_back(row.at(tap / 3) * column.at(tap % 3));
      }
    }
    return Tensor::of_reals(DType::Float32, {std::ssize(line) * std::ssize(line), 9}, factors);
  }

  /// It is larger than the weights, so the Builder leaves it for load time.
  Value transformed_weights(const TileShape& tile, int64_t square) const {
    const Value taps = b_.reshape(packed(tile), {ceil_div(filters_, tile.columns()), 9, channels_ * tile.columns()});
    const Value factors = b_.constant(weight_transform(square));
    Expr sum = typed(0, DType::Float32);
    for (int tap = 0; tap < 9; ++tap)
      sum = sum + load(factors, {coordinate(1), tap}) * load(taps, {coordinate(0), tap, coordinate(2)});
    return b_.map({taps->shape[0], factors->shape[0], taps->shape[2]}, sum);
  }

  Candidate winograd(int64_t square) const {
    const int64_t points = (square + 2) * (square + 2);
    const Dim squares = x_->shape[0] * ceil_div(g_.y.out, square) * ceil_div(g_.x.out, square);
    const auto side = static_cast<double>(square);
    const int64_t count = std::llround(images() * std::ceil(height() / side) * std::ceil(width() / side));
    const TileShape tile = choose_tile(DType::Float32, squares.is_constant() ? squares : Dim(count),
                                       std::max<int64_t>(filters_, 4), channels_);
    // As many squares as keep their transforms cached, but enough to be worth fetching the weights for.
    const int64_t strips = (count + tile.rows - 1) / tile.rows;
    int64_t most = std::max<int64_t>((256 << 10) / (points * channels_ * 4), 20) / tile.rows;
    most = std::min(most, 30 / tile.rows);
    if (const char* forced = getenv("NK_SQUARES")) most = atoi(forced) / tile.rows;
    const int64_t blocks = (strips + most - 1) / most;
    const int64_t block = (strips + blocks - 1) / blocks * tile.rows;
    // A few squares make one block, so threads share its filters.
    const int64_t columns = blocks >= 4 || blocks == 2 ? round_up(filters_, tile.columns()).value()
                                                       : round_up(ceil_div(filters_, 2), tile.columns()).value();

    const auto weight_bytes = static_cast<double>(points * channels_ * filters_ * 4);
    const double products = static_cast<double>(points) * tile.cycles(count, filters_, channels_);
    const double transforms =
        static_cast<double>(count * points) * (0.7 * static_cast<double>(channels_ + filters_) + 4);
    // A network with layers this large doesn't fit the last cache, so its weights come from main memory in every run.
    const double fetching =
        weight_bytes / (weight_bytes > 4e6 ? 4 : 10) + weight_bytes / 64 * static_cast<double>(blocks);
    return {products + transforms + fetching, [=, this] {
              const Sizes sizes{{"square", square},
                                {"squares", squares},
                                {"channels", channels_},
                                {"block_squares", block},
                                {"block_columns", columns},
                                {"scratch", points * ((block + 1) * channels_ + block * tile.columns() + 32) * 4},
                                {"tiles", ceil_div(squares, block) * ceil_div(filters_, columns)}};
              return call(b_, node_, "winograd", {x_, transformed_weights(tile, square)},
                          joined({tile.sizes(), g_.y.sizes("y"), g_.x.sizes("x"), sizes}));
            }};
  }

  Builder& b_;
  const Node& node_;
  Geometry g_;
  Value x_;
  int64_t groups_, channels_, filters_, depth_;  ///< Channels and filters are of one group.
  Dim pixels_;
};

}  // namespace

Value restate_window(Builder& b, const Node& node, KernelSet kernels) {
  const Geometry g = geometry_of(node);
  const DType type = node.operands[0]->type;
  if (node.as<Pool>() != nullptr) return type == DType::Float32 && g.rank <= 2 ? nullptr : decompose(b, node);
  if (kernels == KernelSet::Eigen || node.operands[1]->size() == 0) return conv_as_product(b, node);
  if (is_depthwise(node)) return g.rank <= 2 ? restate_depthwise(b, node) : decompose(b, node);
  const bool has_kernel = (type == DType::Float32 || type == DType::Int16) && g.rank <= 3;
  return has_kernel && !(g.pointwise && node.as<Conv>()->groups == 1) ? nullptr : conv_as_product(b, node);
}

Values fuse_expansion(Rewriter& b, const Node& node) {
  // Smaller tensors stay in the level 2 cache anyway.
  constexpr int64_t kFewestBytes = 600 << 10;
  constexpr int64_t kBandBytes = 200 << 10;
  if (node.as<Conv>() == nullptr || !is_depthwise(node) || getenv("NK_NOPAIR")) return {};
  const Value wide = node.operands[0];
  const Node* product = produced_by<MatMul>(wide);
  const Geometry g = geometry_of(node);
  if (product == nullptr || !b.has_one_use(wide) || g.rank != 2 || g.y.dilation != 1) return {};
  const Value weights = product->operands[1];
  if (!weights->fixed || weights->rank() != 2 || weights->type != DType::Float32 || !g.x.in.is_constant()) return {};
  const auto is_residual = [&](const Expr& load) { return epilogue_access(load, wide->shape) == Access::Full; };
  const int64_t line = g.x.in.value() * wide->shape.back().value();
  if (typical(g.y.in) * line * 4 < kFewestBytes || std::ranges::any_of(loads_of(product->formula), is_residual))
    return {};
  if (line * 4 * g.y.kernel > kBandBytes) return {};

  const int64_t band = std::clamp<int64_t>((kBandBytes / (line * 4) - g.y.kernel) / g.y.stride + 1, 1, 8);
  const int64_t band_rows = (band - 1) * g.y.stride + g.y.kernel;
  const TileShape tile = choose_tile(DType::Float32, g.x.in * band * g.y.stride, wide->shape.back().value(), 1);
  b.absorb(*product);
  const Sizes sizes{{"tile_pixels", tile_pixels(g)},
                    {"channels", weights->shape[0]},
                    {"band", band},
                    {"band_elements", band_rows * line},
                    {"scratch", band_rows * line * 4},
                    {"operations", operation_count(node) + operation_count(*product)},
                    {"tiles", wide->shape[0] * ceil_div(g.y.out, band)}};
  return call(b, node, "expand_depthwise", {product->operands[0], pack_panels(b, weights, tile), node.operands[1]},
              joined({tile.sizes(), g.y.sizes("y"), g.x.sizes("x"), sizes}),
              {{"expansion", product->formula ? product->formula : argument(0, DType::Float32)}});
}

Values lower_conv(Builder& b, const Node& node) {
  return is_depthwise(node) ? lower_channelwise(b, node, "depthwise", {}) : DenseConv(b, node).lower();
}

Values lower_pool(Builder& b, const Node& node) {
  return lower_channelwise(b, node, "pool", {{"combine", combine_code(node.as<Pool>()->combine)}});
}

}  // namespace netkiln::wasm
