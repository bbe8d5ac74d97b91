// Operators that read an image at positions which are data. They work with the channels last, so that a position and
// its weights are computed once for all channels.

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/interpolation.hpp"
#include "graph/import/ops/windows.hpp"

namespace netkiln::importer {
namespace {

/// A pixel near the point being sampled, along one axis.
struct Neighbour {
  Expr position, weight;
};
using Line = std::vector<Neighbour>;

/// Far beyond any image, and safe to compute with in int32.
Expr whole_position(const Expr& position) { return cast(clamp(position, -0x1p29, 0x1p29), DType::Int32); }

Line neighbours(const Expr& position, bool cubic) {
  const Expr whole = unary(Op::Floor, position);
  const Expr fraction = position - whole;
  if (!cubic) return {{whole_position(whole), 1 - fraction}, {whole_position(whole) + 1, fraction}};
  Line line;
  for (int tap = -1; tap <= 2; ++tap)
    line.push_back({whole_position(whole) + tap, cubic_weight(fraction - tap, -0.75)});
  return line;
}

/// Moves the neighbours into the image, by one of GridSample's padding modes.
Line confined(Line line, const Dim& size, const std::string& padding, bool aligned = false) {
  for (auto& [position, weight] : line) {
    if (padding == "zeros") weight = select((position >= 0) & (position < size), weight, 0);
    if (padding == "reflection") {
      // The mirror stands on the centre of the last pixel if corners are aligned, and otherwise on its edge.
      const int gap = aligned ? 0 : 1;
      const Dim period = (size - 1 + gap) * 2;
      const Expr phase = select(position < 0, -gap - position, position) % period;
      position = min(phase, period - gap - phase);
    }
    position = clamp_index(position, size);
  }
  return line;
}

/// Each combination of neighbours in `x` [N, spatial..., C], weighted.
Exprs weighted_pixels(Value x, const Expr& image, const std::vector<Line>& lines, const Expr& channel) {
  std::vector<std::pair<Index, Expr>> corners{{{image}, typed(1, x->type)}};
  for (const Line& line : lines) {
    decltype(corners) longer;
    for (const auto& [index, weight] : corners) {
      for (const Neighbour& next : line)
        longer.emplace_back(joined<Expr>({index, {next.position}}), weight * next.weight);
    }
    corners = longer;
    require(corners.size() <= 64, "interpolating over so many axes is not supported");
  }
  Exprs terms;
  // A pixel outside must give 0 even where the one read in its place is infinite.
  for (const auto& [index, weight] : corners)
    terms.push_back(select(equal(weight, 0), 0, load(x, joined<Expr>({index, {channel}})) * weight));
  return terms;
}

Expr combined(Op op, const Exprs& terms) {
  Expr total = terms[0];
  for (const Expr& term : sublist(terms, 1)) total = binary(op, total, term);
  return total;
}

Value grid_sample(Context& c) {
  Builder& b = c.b;
  const DType type = c.input_of_rank_at_least(0, 3)->type;
  const Value x = to_channels_last(b, b.map(c.input(0)->shape, as_float(element_of(c.input(0)))));
  const size_t rank = x->rank() - 2;
  const Shape points = with_element(sublist(c.input_of_rank(1, x->rank())->shape, 0, rank + 1), 0, x->shape[0]);
  const Value grid = with_shape(b, c.input(1), joined<Dim>({points, {rank}}), "the grid");
  const std::string mode = c.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string padding = c.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligned = c.flag("align_corners");

  const Shape shape = joined<Dim>({points, {x->shape.back()}});
  const Index at = coordinates(shape);
  std::vector<Line> lines;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim& size = x->shape[1 + axis];
    // The grid lists the last axis first, from -1 to 1.
    const Expr given = cast(load(grid, with_element(at, rank + 1, rank - 1 - axis)), x->type) + 1;
    const Expr position = aligned ? given * 0.5 * (size - 1) : (given * size - 1) * 0.5;
    const Line line = mode == "nearest" ? Line{{whole_position(unary(Op::Round, position)), typed(1, x->type)}}
                                        : neighbours(position, mode.ends_with("cubic"));
    lines.push_back(confined(line, size, padding, aligned));
  }
  return to_channels_first(b, b.map(shape, cast(combined(Op::Add, weighted_pixels(x, at[0], lines, at.back())), type)));
}

Value affine_grid(Context& c) {
  const Shape image = c.sizes(1);
  require(image.size() == 4 || image.size() == 5, "size must have 4 or 5 values, not {}", image.size());
  const size_t rank = image.size() - 2;
  const Dim batch = c.b.unify(c.input_of_rank(0, 3)->shape[0], image[0], "the batch sizes");
  const Value theta = with_shape(c.b, c.input(0), {batch, rank, rank + 1}, "theta");
  const Shape shape = joined<Dim>({{batch}, sublist(image, 2), {rank}});
  const Index at = coordinates(shape);
  Expr sum = load(theta, {at[0], at.back(), rank});
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim& size = image[2 + axis];
    const Expr from_centre = cast(at[1 + axis] * 2 + (1 - size), theta->type);
    const Expr position = from_centre / (c.flag("align_corners") ? max(size - 1, 1) : size);
    sum = sum + load(theta, {at[0], at.back(), rank - 1 - axis}) * position;
  }
  return c.b.map(shape, sum);
}

Value roi_align(Context& c) {
  Builder& b = c.b;
  const Value x = to_channels_last(b, c.input_of_rank(0, 4));
  const Dim count = c.input_of_rank(1, 2)->shape[0];
  const Value rois = with_shape(b, c.input(1), {count, 4}, "the rois");
  const Value images = checked_positions(b, with_shape(b, c.input(2), {count}, "batch_indices"), x->shape[0]);
  const bool half_pixel =
      c.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == "half_pixel";
  const Op combine = c.choice("mode", {"avg", "max"}) == "avg" ? Op::Add : Op::Max;
  const Shape shape{count, c.positive("output_height"), c.positive("output_width"), x->shape[3]};

  const Index at = coordinates(shape);
  std::vector<Line> lines;
  Exprs samples;
  for (int axis = 0; axis < 2; ++axis) {
    const Dim& size = x->shape[1 + axis];
    const auto corner = [&](int k) {
      return load(rois, {at[0], k}) * c.real("spatial_scale") - (half_pixel ? 0.5 : 0);
    };
    const Expr start = corner(1 - axis);
    const Expr extent = corner(3 - axis) - start;
    const Expr bin = (half_pixel ? extent : max(extent, 1)) / shape[1 + axis];
    samples.push_back(c.integer("sampling_ratio") > 0 ? c.positive("sampling_ratio")
                                                      : max(cast(unary(Op::Ceil, bin), DType::Int32), 0));
    const Expr position = start + cast(at[1 + axis], x->type) * bin +
                          (cast(counter(axis), x->type) + 0.5) * bin / cast(samples[axis], x->type);
    Line& line = lines.emplace_back(confined(neighbours(clamp(position, 0, size - 1), false), size, "border"));
    for (Neighbour& neighbour : line)
      neighbour.weight = select((position < -1) | (position > size), 0, neighbour.weight);
  }
  const Expr sample = combined(combine, weighted_pixels(x, load(images, {at[0]}), lines, at[3]));
  const Expr total = fold(combine, 0, samples[0], fold(combine, 1, samples[1], sample));
  const Expr taken = samples[0] * samples[1];
  return to_channels_first(
      b, b.map(shape, select(taken > 0, combine == Op::Add ? total / cast(taken, x->type) : total, 0)));
}

Value max_roi_pool(Context& c) {
  Builder& b = c.b;
  const Value x = to_channels_last(b, c.input_of_rank(0, 4));
  const Value rois = with_shape(b, c.input(1), {c.input_of_rank(1, 2)->shape[0], 5}, "the rois");
  const Value images = checked_positions(b, cast(b, pick(b, rois, 1, 0), DType::Int32), x->shape[0]);
  const Ints bins = c.integers("pooled_shape", 2, 0);
  require(bins[0] > 0 && bins[1] > 0, "the attribute 'pooled_shape' must be positive");
  const Shape shape{rois->shape[0], bins[0], bins[1], x->shape[3]};

  const Index at = coordinates(shape);
  Index index{load(images, {at[0]})};
  Exprs extents;
  for (int axis = 0; axis < 2; ++axis) {
    const auto corner = [&](int k) {  // Ties round away from zero.
      const Expr position = load(rois, {at[0], k}) * c.real("spatial_scale");
      return whole_position(position + select(position < 0, -0.5, typed(0.5, x->type)));
    };
    const Expr start = corner(2 - axis);
    const Expr length = max(corner(4 - axis) - start + 1, 1);
    const Dim& size = x->shape[1 + axis];
    const Expr first = clamp(start + at[1 + axis] * length / bins[axis], 0, size);
    const Expr last = clamp(start + ((at[1 + axis] + 1) * length + (bins[axis] - 1)) / bins[axis], 0, size);
    extents.push_back(last - first);
    index.push_back(clamp_index(first + counter(axis), size));
  }
  const Expr largest =
      fold(Op::Max, 0, extents[0], fold(Op::Max, 1, extents[1], load(x, joined<Expr>({index, {at[3]}}))));
  return to_channels_first(b, b.map(shape, select((extents[0] > 0) & (extents[1] > 0), largest, 0)));
}

/// DeformConv's im2col: [N, positions..., taps, C].
Value deformed_columns(const Context& c, Value x, const Sliding& sliding) {
  Builder& b = c.b;
  const Window& window = sliding.window;
  const size_t rank = window.rank();
  const Dim taps = product(to_shape(window.kernel));
  const int64_t groups = c.positive("offset_group");
  const Dim group_size = divide_evenly(b, x->shape.back(), groups, "the number of channels");
  const Shape pixels = joined<Dim>({{x->shape[0]}, sliding.output});
  const Shape shape = joined<Dim>({pixels, {taps, groups, group_size}});
  const Index at = coordinates(shape);
  const Expr& tap = at[rank + 1];
  const Expr& group = at[rank + 2];
  // Value k of the `count` that an input holds for each tap of each group.
  const auto per_tap = [&](size_t input, size_t count, size_t k, std::string_view what) {
    const Value values =
        with_shape(b, c.input(input), joined<Dim>({{x->shape[0], taps * groups * count}, sliding.output}), what);
    return load(values, joined<Expr>({{at[0], (group * taps + tap) * count + k}, sublist(at, 1, rank + 1)}));
  };
  const Index in_kernel = split_position(tap, to_shape(window.kernel));
  std::vector<Line> lines;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Expr regular =
        at[1 + axis] * window.strides[axis] + in_kernel[axis] * window.dilations[axis] - window.pads[axis];
    const Expr position = cast(regular, x->type) + per_tap(2, rank, axis, "the offsets");
    lines.push_back(confined(neighbours(position, false), x->shape[1 + axis], "zeros"));
  }
  Expr sample = combined(Op::Add, weighted_pixels(x, at[0], lines, group * group_size + at.back()));
  if (c.has_input(4)) sample = sample * per_tap(4, 1, 0, "the mask");
  return b.reshape(b.map(shape, sample), joined<Dim>({pixels, {taps, x->shape.back()}}));
}

Value deform_conv(Context& c) {
  Builder& b = c.b;
  const Ints kernel = kernel_of(c, c.input(0), c.input(1));
  const Value x = to_channels_last(b, c.input(0));
  const Sliding sliding = slide_window(c, spatial_of(x), kernel);
  // What is left is a grouped convolution over each position's taps.
  const Dim taps = product(to_shape(kernel));
  const Shape& stored = c.input(1)->shape;
  const Value columns =
      b.reshape(deformed_columns(c, x, sliding), {x->shape[0] * product(sliding.output), taps, x->shape.back()});
  const Value w = transpose(b, b.reshape(c.input(1), {stored[0], stored[1], taps}), {2, 1, 0});
  const Value y = b.conv(columns, w, {{{taps.value()}, {1}, {1}, {0}}, c.positive("group")}, {1});
  return to_channels_first(
      b, add_bias(b, b.reshape(y, joined<Dim>({{x->shape[0]}, sliding.output, {stored[0]}})), c.optional_input(3)));
}

}  // namespace

void add_sampling(OperatorTable& table) {
  table.add("GridSample", grid_sample);
  table.add("AffineGrid", affine_grid);
  table.add("RoiAlign", roi_align);
  table.add("MaxRoiPool", max_roi_pool);
  table.add("DeformConv", deform_conv);
}

}  // namespace netkiln::importer
