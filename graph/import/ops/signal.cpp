// Fourier transforms, windows and mel filters. Their tables are Maps, so they are computed at load, not downloaded.

#include <algorithm>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

/// The whole spectrum of a real signal, from the first half of it in `x` [A, K, B, 1 or 2].
Value mirrored_spectrum(Builder& b, Value x, const Dim& length) {
  const Shape shape = with_element(x->shape, 1, length);
  const Index at = coordinates(shape);
  const Expr term = min(at[1], length - at[1]);
  const Expr given = select(term < x->shape[1], load(x, with_element(at, 1, clamp_index(term, x->shape[1]))), 0);
  return b.map(shape, select(equal(at[3], 1) & (term < at[1]), -given, given));
}

/// The transform along an axis, which is first cropped or padded to `length`.
Value transformed(Builder& b, Value signal, size_t axis, const Dim& length, bool inverse, bool onesided) {
  const Shape& shape = signal->shape;
  Value x = b.reshape(signal,
                      {product(shape, 0, axis), shape[axis], product(shape, axis + 1, shape.size() - 1), shape.back()});
  const bool gives_reals = inverse && onesided;
  b.guard(is_less(0, length), fmt::format("the transform's length, {}, must be positive", length));
  x = gives_reals ? mirrored_spectrum(b, x, length) : pad_to(b, x, Shape(4, 0), with_element(x->shape, 1, length), 0);
  Value y = b.fourier(x, onesided && !inverse ? floor_div(length, 2) + 1 : length, {inverse});
  if (gives_reals) y = slice(b, y, 3, 0, 1);
  if (inverse) y = b.map(y->shape, element_of(y) / length);
  return b.reshape(y, with_element(with_element(shape, axis, y->shape[1]), shape.size() - 1, y->shape[3]));
}

Value dft(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  const size_t axis = to_axis(c.has_input(2) ? c.known_integer(2) : c.integer("axis", -2), x->rank());
  require(axis + 1 < x->rank(), "the last axis holds the real and imaginary parts, and cannot be transformed");
  const Dim whole = c.flag("inverse") && c.flag("onesided") ? (x->shape[axis] - 1) * 2 : x->shape[axis];
  return transformed(c.b, x, axis, c.has_input(1) ? c.size(1) : whole, c.flag("inverse"), c.flag("onesided"));
}

/// A real signal's spectrum is real at the first frequency and the middle one, so a negative value there has the phase
/// pi. PyTorch exports atan2 in a form that gives -pi unless the imaginary part is above 0, which makes vocoders such
/// as Kokoro's sound wrong. So that part becomes positive, by far less than the real part's rounding.
Value with_positive_zeros(Builder& b, Value spectra, const Dim& length) {
  const Index at = coordinates(spectra->shape);
  const Expr is_zero = equal(at[3], 1) & (equal(at[2], 0) | equal(at[2] * 2, length));
  const Expr real = load(spectra, {at[0], at[1], at[2], 0});
  return b.map(spectra->shape, select(is_zero, unary(Op::Abs, real) * 0x1p-60, element_of(spectra)));
}

Value stft(Context& c) {
  Builder& b = c.b;
  const Value x = c.input(0)->rank() == 2 ? unsqueeze(b, c.input(0), 2) : c.input_of_rank(0, 3);
  const Dim step = c.size(1);
  Dim length = c.has_input(2) ? c.input_of_rank(2, 1)->shape[0] : x->shape[1];
  if (c.has_input(3))
    length = c.has_input(2) ? b.unify(length, c.size(3), "the window's length and frame_length") : c.size(3);
  b.guard(is_less(0, step), "frame_step must be positive");
  b.guard(is_at_most(length, x->shape[1]),
          fmt::format("the signal, of {} samples, is shorter than a frame of {}", x->shape[1], length));

  const Shape shape{x->shape[0], floor_div(x->shape[1] - length, step) + 1, length, x->shape[2]};
  const Index at = coordinates(shape);
  Expr sample = load(x, {at[0], at[1] * step + at[2], at[3]});
  if (c.has_input(2)) sample = sample * load(c.input(2), {at[2]});
  const Value spectra = transformed(b, b.map(shape, sample), 2, length, false, c.flag("onesided"));
  return shape[3] == 1 ? with_positive_zeros(b, spectra, length) : spectra;
}

/// For each mel band the frequency bin where it starts, and two more for the last one's peak and end.
Value mel_edges(const Context& c, const Dim& bands) {
  const Values inputs = c.inputs();
  // Rounding decides which bin an edge falls in, so constants get float64, which GPUs lack at run time.
  const DType type = std::ranges::all_of(inputs, &ValueInfo::fixed) ? DType::Float64 : DType::Float32;
  const auto real = [&](size_t k) { return cast(c.scalar(k), type); };
  const auto mel = [&](size_t k) { return unary(Op::Log, real(k) / 700 + 1); };
  const Expr hertz = (unary(Op::Exp, cast(coordinate(0), type) * ((mel(4) - mel(3)) / (bands + 2)) + mel(3)) - 1) * 700;
  const Value edges = c.b.map({bands + 2}, cast(unary(Op::Floor, (real(1) + 1) * hertz / real(2)), DType::Int32));
  const std::optional<Tensor> known = known_tensor(edges);
  return known ? c.b.constant(*known) : edges;
}

Items mel_weight_matrix(Context& c) {
  const Dim bands = c.size(0);
  const Value edges = mel_edges(c, bands);
  const auto edge = [&](int k) { return cast(load(edges, {coordinate(1) + k}), DType::Float32); };
  const Expr bin = cast(coordinate(0), DType::Float32);
  const Expr rising = (bin - edge(0)) / max(edge(1) - edge(0), 1);
  const Expr falling = (edge(2) - bin) / max(edge(2) - edge(1), 1);
  const Expr weight = select(equal(bin, edge(1)), 1, max(select(bin < edge(1), rising, falling), 0));
  return {map_as(c.b, {floor_div(c.size(1), 2) + 1, bands}, weight, onnx_type(c.integer("output_datatype")))};
}

}  // namespace

void add_signal(OperatorTable& table) {
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("MelWeightMatrix", mel_weight_matrix);
  for (const char* window : {"HannWindow", "HammingWindow", "BlackmanWindow"}) table.add_function(window);
}

}  // namespace netkiln::importer
