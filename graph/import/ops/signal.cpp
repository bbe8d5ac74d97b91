// Fourier transforms, windows and mel filters. Their tables are Maps, so they are computed at load, not downloaded.

#include <algorithm>
#include <numbers>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

/// The product of two positions must fit int32. The work is quadratic, so longer transforms are impractical anyway.
constexpr int64_t kLongestTransform = 46340;
/// Up to this length, a transform is a MatMul with a table. A longer one's table would take too much memory.
constexpr int64_t kLongestTable = 4096;

/// sin(quarters / length * pi / 2), for `quarters` in 0 to 4 * length. Reducing the angle in integers makes the
/// zeros exact.
Expr sine(const Expr& quarters, const Dim& length, DType type) {
  const Expr reduced =
      select(quarters <= length, quarters, select(quarters < length * 3, length * 2 - quarters, quarters - length * 4));
  return unary(Op::Sin, cast(reduced, type) / length * (std::numbers::pi / 2));
}

struct Transform {
  Dim length;
  bool inverse = false, onesided = false;

  bool gives_reals() const { return inverse && onesided; }
  Dim half() const { return floor_div(length, 2) + 1; }

  /// What part `from_part` (0 real, 1 imaginary) of input `from` adds to part `to_part` of output `to`.
  /// `sines` [4 * length] holds a whole turn.
  Expr weight(Value sines, const Expr& from, const Expr& from_part, const Expr& to, const Expr& to_part) const {
    // The cosine is the sine a quarter turn on, and each imaginary part is another quarter turn.
    const Expr turn = inverse ? from_part - to_part + 1 : to_part - from_part + 1;
    const Expr factor = load(sines, {(from * to % length * 4 + turn * length) % (length * 4)});
    if (!inverse) return factor;
    // In a one-sided spectrum, each frequency but the first and the middle one also stands for its mirror image.
    const Expr mirrored = (from > 0) & (from * 2 < length);
    return (onesided ? select(mirrored, factor * 2, factor) : factor) / length;
  }

  /// [..., samples, 1 or 2] to [..., results, 1 or 2].
  Value apply(Builder& b, Value x) const {
    const size_t axis = x->rank() - 2;
    const Dim& parts = x->shape.back();
    require(parts == 1 || parts == 2, "the last axis must be 1 for real values or 2 for complex ones, not {}", parts);
    b.guard(min(is_less(0, length), is_at_most(length, kLongestTransform)),
            fmt::format("the transform's length, {}, must be from 1 to {}", length, kLongestTransform));
    const Dim samples = min(x->shape[axis], gives_reals() ? half() : length);
    const Shape result{onesided && !inverse ? half() : length, gives_reals() ? 1 : 2};
    const Shape batch = sublist(x->shape, 0, axis);
    const Shape shape = joined({batch, result});
    const Value sines = b.map({length * 4}, sine(coordinate(0), length, x->type));
    if (is_at_most(length, kLongestTable) == 1) {
      const Shape table = joined<Dim>({{samples, parts}, result});
      const Index at = coordinates(table);
      const Value matrix =
          b.reshape(b.map(table, weight(sines, at[0], at[1], at[2], at[3])), {samples * parts, product(result)});
      const Value rows = b.reshape(slice(b, x, axis, 0, samples), {product(batch), samples * parts});
      return b.reshape(b.matmul(rows, matrix), shape);
    }
    const Index at = coordinates(shape);
    const Expr term = load(x, joined<Expr>({sublist(at, 0, axis), {counter(0), counter(1)}})) *
                      weight(sines, counter(0), counter(1), at[axis], at[axis + 1]);
    return b.map(shape, fold(Op::Add, 0, samples, fold(Op::Add, 1, parts, term)));
  }
};

Value dft(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 2);
  const size_t axis = to_axis(c.has_input(2) ? c.known_integer(2) : c.integer("axis", -2), x->rank());
  require(axis + 1 < x->rank(), "the last axis holds the real and imaginary parts, and cannot be transformed");
  Transform transform{x->shape[axis], c.flag("inverse"), c.flag("onesided")};
  if (transform.gives_reals()) transform.length = (transform.length - 1) * 2;
  if (c.has_input(1)) transform.length = c.size(1);
  const size_t last = x->rank() - 2;
  return move_axis(c.b, transform.apply(c.b, move_axis(c.b, x, axis, last)), last, axis);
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
  const Value spectra = Transform{length, false, c.flag("onesided")}.apply(b, b.map(shape, sample));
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
  table.add("DFT", dft, OnGpu::IfSizesKnown);
  table.add("STFT", stft, OnGpu::IfSizesKnown);
  table.add("MelWeightMatrix", mel_weight_matrix, OnGpu::IfSizesKnown);
  for (const char* window : {"HannWindow", "HammingWindow", "BlackmanWindow"})
    table.add_function(window, OnGpu::IfSizesKnown);
}

}  // namespace netkiln::importer
