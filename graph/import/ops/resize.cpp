// Resize and Upsample. Each axis gets small tables of positions and weights, and the image is read through them.

#include <cmath>
#include <numeric>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/interpolation.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

struct Fraction {
  Dim top, bottom;
};

struct ResizedAxis {
  size_t axis;
  Dim from, to;
  Expr scale;                     ///< float32.
  std::optional<Fraction> ratio;  ///< The scale, if it is a ratio of integers. Ties are then decided exactly.
  Expr crop_start, crop_end;      ///< For tf_crop_and_resize.
};

/// The input position of coordinate(0): the int32 `whole`, plus `rest` / `unit`, which is in 0 to 1.
struct Source {
  Expr whole, rest, unit;
};

Expr real(const Dim& size) { return typed(size, DType::Float32); }

/// A scale such as 0.6f stands for 3 / 5.
std::optional<Fraction> simple_fraction(double scale) {
  for (int bottom = 1; bottom <= 64 && scale <= 1024; ++bottom) {
    const double top = std::round(scale * bottom);
    if (top > 0 && static_cast<float>(top / bottom) == scale) return Fraction{static_cast<int>(top), bottom};
  }
  return std::nullopt;
}

Fraction reduced(const Dim& top, const Dim& bottom) {
  if (top.is_constant() && bottom.is_constant()) {
    const int64_t factor = std::max<int64_t>(std::gcd(top.value(), bottom.value()), 1);
    return {top.value() / factor, bottom.value() / factor};
  }
  const Dim quotient = floor_div(top, bottom);
  return quotient.is_constant() && quotient * bottom == top ? Fraction{quotient, 1} : Fraction{top, bottom};
}

void set_scale(Builder& b, ResizedAxis& r, const Expr& scale) {
  b.check(b.map({}, ~(scale > 0)), "scales must be positive");
  r.scale = scale;
  if (scale->op == Op::Constant) {
    r.to = netkiln::scale(r.from, static_cast<float>(scale->constant.real));
    r.ratio = simple_fraction(scale->constant.real);
  } else {
    r.to = b.sizes(b.map({}, cast(unary(Op::Floor, real(r.from) * scale), DType::Int64)))[0];
  }
}

void set_sizes(const Context& c, std::vector<ResizedAxis>& axes, const Shape& sizes) {
  require(sizes.size() == axes.size(), "it needs {} sizes, not {}", axes.size(), sizes.size());
  for (const Dim& size : sizes) c.b.guard(is_at_most(0, size), fmt::format("the size {} is negative", size));
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::optional<Fraction> shared;
  for (size_t k = 0; k < axes.size() && policy != "stretch"; ++k) {
    const Fraction own{sizes[k], axes[k].from};
    const Fraction best = shared.value_or(own);
    const Dim smaller = is_less(own.top * best.bottom, best.top * own.bottom);
    const Dim take = policy == "not_larger" ? smaller : 1 - smaller;
    shared = {select(take, own.top, best.top), select(take, own.bottom, best.bottom)};
  }
  for (size_t k = 0; k < axes.size(); ++k) {
    ResizedAxis& r = axes[k];
    c.b.guard(is_at_most(min(sizes[k], 1), r.from), "an empty axis cannot grow");
    const Fraction ratio = shared ? reduced(shared->top, shared->bottom) : reduced(sizes[k], r.from);
    r.to = shared ? floor_div(r.from * ratio.top * 2 + ratio.bottom, ratio.bottom * 2) : sizes[k];
    r.scale = real(ratio.top) / real(ratio.bottom);
    r.ratio = ratio;
  }
}

std::vector<ResizedAxis> resized_axes(const Context& c, bool crops) {
  Builder& b = c.b;
  const Value x = c.input(0);
  std::vector<ResizedAxis> axes;
  for (const size_t axis : c.has("axes") ? to_axes(c.get<Ints>("axes"), x->rank()) : axis_range(0, x->rank())) {
    axes.push_back({.axis = axis, .from = x->shape[axis]});
  }
  // Exporters pass an empty tensor for the operand that they don't use.
  const auto given = [&](size_t k) { return c.has_input(k) && c.input(k)->size() != 0; };
  const size_t scales_input = c.version() < 11 ? 1 : 2;
  Reals listed = c.get<Reals>("scales", {});
  if (c.has("height_scale")) listed = {1, 1, c.real("height_scale"), c.real("width_scale")};
  require((!listed.empty() || given(scales_input)) != given(3), "it needs either scales or sizes");
  if (given(3)) {
    set_sizes(c, axes, c.sizes(3));
  } else {
    Value scales = listed.empty() ? c.input(scales_input)
                                  : b.constant(Tensor::of_reals(DType::Float32, {std::ssize(listed)}, listed));
    scales = with_shape(b, scales, {axes.size()}, "the scales");
    for (size_t k = 0; k < axes.size(); ++k) set_scale(b, axes[k], load(scales, {k}));
  }
  for (size_t k = 0; k < axes.size() && crops; ++k) {
    const Value roi = with_shape(b, c.input(1), {2 * axes.size()}, "the roi");
    axes[k].crop_start = cast(load(roi, {k}), DType::Float32);
    axes[k].crop_end = cast(load(roi, {axes.size() + k}), DType::Float32);
  }
  std::erase_if(axes, [&](const ResizedAxis& r) {
    return r.to == r.from && is_number(r.scale, 1) &&
           (!crops || (is_number(r.crop_start, 0) && is_number(r.crop_end, 1)));
  });
  return axes;
}

/// (coordinate(0) * step + offset) / unit, which is at least -1.
Source exact_source(const ResizedAxis& r, const Dim& step, const Dim& offset, const Dim& unit) {
  const int64_t positions = std::max<int64_t>(r.to.is_constant() ? r.to.value() : 0, 1 << 22);
  const bool narrow = step.is_constant() && step.value() <= limits::kSize / 2 / positions;
  const DType type = narrow ? DType::Int32 : DType::Int64;
  const Expr shifted = cast(coordinate(0), type) * step + (offset + unit);
  return {cast(shifted / unit, DType::Int32) - 1, cast(shifted % unit, DType::Int32), typed(unit, DType::Int32)};
}

Expr inexact_position(const ResizedAxis& r, const std::string& transform) {
  const Expr position = cast(coordinate(0), DType::Float32);
  if (transform == "tf_crop_and_resize") {
    const Expr length = real(r.from - 1);
    const Expr stepped = r.crop_start * length + position * (r.crop_end - r.crop_start) * length / real(r.to - 1);
    return select(Expr(r.to) > 1, stepped, (r.crop_start + r.crop_end) * 0.5 * length);
  }
  if (transform == "asymmetric") return position / r.scale;
  const Expr centre = (position + 0.5) / r.scale;
  if (transform == "tf_half_pixel_for_nn") return centre;
  if (transform == "pytorch_half_pixel") return select(Expr(r.to) > 1, centre - 0.5, 0);
  if (transform == "half_pixel_symmetric") return centre - 0.5 + (real(r.from) - real(r.to) / r.scale) * 0.5;
  return centre - 0.5;
}

Source source_of(const ResizedAxis& r, const std::string& transform) {
  if (transform == "align_corners") {
    const Fraction step = reduced(r.from - 1, max(r.to - 1, 1));
    return exact_source(r, step.top, 0, step.bottom);
  }
  if (!r.ratio || transform == "tf_crop_and_resize") {
    const Expr position = inexact_position(r, transform);
    const Expr whole = unary(Op::Floor, position);
    return {cast(whole, DType::Int32), position - whole, 1.0};
  }
  const auto& [top, bottom] = *r.ratio;
  if (transform == "asymmetric") return exact_source(r, bottom, 0, top);
  Dim offset = bottom - top;
  if (transform == "tf_half_pixel_for_nn") offset = bottom;
  if (transform == "pytorch_half_pixel") offset *= is_less(1, r.to);
  if (transform == "half_pixel_symmetric") offset += r.from * top - r.to * bottom;
  return exact_source(r, bottom * 2, offset, top * 2);
}

Expr rounds_up(const Context& c, const ResizedAxis& r, const Source& source) {
  // Older versions have no nearest_mode. ONNX Runtime rounds down there when enlarging, and up when shrinking.
  if (c.version() < 11) return (r.scale < 1) & (source.rest > 0);
  const std::string mode = c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode == "floor") return typed(0, DType::Bool);
  if (mode == "ceil") return source.rest > 0;
  return mode == "round_prefer_floor" ? source.rest * 2 > source.unit : source.rest * 2 >= source.unit;
}

Value nearest(const Context& c, const std::vector<ResizedAxis>& axes, const std::string& transform) {
  Shape shape = c.input(0)->shape;
  Index index = coordinates(shape);
  for (const ResizedAxis& r : axes) {
    const Source source = source_of(r, transform);
    const Expr position = source.whole + cast(rounds_up(c, r, source), DType::Int32);
    shape[r.axis] = r.to;
    index[r.axis] = load(c.b.map({r.to}, clamp_index(position, r.from)), {coordinate(r.axis)});
  }
  return c.b.map(shape, load(c.input(0), index));
}

/// Interpolates along one axis.
Value interpolate(const Context& c, Value x, const ResizedAxis& r, const Source& source, bool cubic) {
  Builder& b = c.b;
  const int reach = cubic ? 2 : 1;
  // Antialiasing widens the filter as much as the image shrinks.
  const Expr squeeze = c.flag("antialias") ? min(r.scale, 1) : typed(1, DType::Float32);
  Dim radius = reach;
  if (c.flag("antialias")) {
    radius = r.ratio ? max(ceil_div(r.ratio->bottom * reach, r.ratio->top), reach)
                     : b.sizes(b.map({}, cast(unary(Op::Ceil, reach / squeeze), DType::Int64)))[0];
  }
  const Shape table{r.to, radius * 2};
  const Expr tap = coordinate(1) + (1 - radius);
  const Expr position = source.whole + tap;
  const Expr distance =
      (cast(tap, x->type) - cast(source.rest, x->type) / cast(source.unit, x->type)) * cast(squeeze, x->type);
  Expr weight = cubic ? cubic_weight(distance, c.real("cubic_coeff_a", -0.75)) : linear_weight(distance);
  if (c.flag("exclude_outside")) weight = select((position >= 0) & (position < r.from), weight, 0);
  Value weights = b.map(table, weight);
  if (c.flag("exclude_outside") || c.flag("antialias"))
    weights = binary(b, Op::Div, weights, b.reduce(weights, {Op::Add, 1, 2}));
  // With the taps first, neighbouring pixels' entries are neighbours.
  weights = transpose(b, weights, {1, 0});
  const Value positions = transpose(b, b.map(table, clamp_index(position, r.from)), {1, 0});

  const Shape shape = with_element(x->shape, r.axis, r.to);
  const auto term = [&](const Expr& k) {
    const Index entry{k, coordinate(r.axis)};
    return load(x, with_element(coordinates(shape), r.axis, load(positions, entry))) * load(weights, entry);
  };
  if (radius != reach) return b.map(shape, fold(Op::Add, 0, table[1], term(counter(0))));
  Expr sum = term(0);
  for (int k = 1; k < 2 * reach; ++k) sum = sum + term(k);
  return b.map(shape, sum);
}

Value resize(Context& c) {
  const std::string mode = c.choice("mode", {"nearest", "linear", "cubic", "bilinear"});
  const std::string transform = c.choice("coordinate_transformation_mode",
                                         {"asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                          "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const bool crops = transform == "tf_crop_and_resize";
  const std::vector<ResizedAxis> axes = resized_axes(c, crops);
  Value y = c.input(0);
  const DType type = y->type;
  if (mode == "nearest") {
    y = nearest(c, axes, transform);
  } else {
    require(type != DType::Bool, "bool values cannot be interpolated");
    y = c.b.map(y->shape, as_float(element_of(y)));
    // Reading along the last axis takes a gather, so that goes where the image is smallest. So do the batch and
    // the channels, which are only listed because their sizes are open.
    const bool shrinks = c.flag("antialias") ||
                         std::ranges::all_of(axes, [](const ResizedAxis& r) { return is_less(r.to, r.from) == 1; });
    std::vector<ResizedAxis> in_order = axes;
    std::ranges::sort(in_order, {}, [](const ResizedAxis& r) { return std::pair(r.axis < 2, r.axis); });
    if (!shrinks) std::ranges::reverse(in_order);
    for (const ResizedAxis& r : in_order) y = interpolate(c, y, r, source_of(r, transform), mode == "cubic");
    if (!is_float(type)) y = c.b.map(y->shape, saturated_to(unary(Op::Round, element_of(y)), type));
  }
  if (!crops) return y;
  Expr outside = typed(0, DType::Bool);
  for (const ResizedAxis& r : axes) {
    const Expr position = at_index(inexact_position(r, transform), {coordinate(r.axis)});
    outside = outside | (position < 0) | (position > r.from - 1);
  }
  return c.b.map(y->shape, select(outside, c.real("extrapolation_value"), element_of(y)));
}

}  // namespace

void add_resize(OperatorTable& table) {
  table.add("Resize", resize);
  table.add("Upsample", resize);
}

}  // namespace netkiln::importer
