#include <complex>
#include <numbers>

#include "graph/eval/scope.hpp"

namespace netkiln::eval {
namespace {

using Signal = std::vector<std::complex<double>>;

/// Splits the signal by its length's smallest factor. `turns` has the roots of unity of a multiple of that length.
Signal transformed(const Signal& x, const Signal& turns) {
  const size_t length = x.size();
  if (length == 1) return x;
  size_t factor = 2;
  while (length % factor != 0) ++factor;
  const size_t rest = length / factor;
  Signal y(length);
  Signal part(rest);
  for (size_t first = 0; first < factor; ++first) {
    for (size_t k = 0; k < rest; ++k) part[k] = x[first + k * factor];
    const Signal spectrum = transformed(part, turns);
    for (size_t k = 0, turn = 0; k < length; ++k, turn = (turn + first) % length) {
      y[k] += spectrum[k % rest] * turns[turn * (turns.size() / length)];
    }
  }
  return y;
}

}  // namespace

Tensor fourier(const Fourier& fourier, const Tensor& x, const Ints& dims) {
  Tensor result(x.type(), dims);
  if (result.size() == 0) return result;
  const int64_t length = x.dims()[1];
  const int64_t inner = x.dims()[2];
  const int64_t parts = x.dims()[3];
  Signal turns(length);
  for (int64_t k = 0; k < length; ++k) {
    turns[k] = std::polar(
        1.0, (fourier.inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length));
  }
  Signal signal(length);
  for (int64_t line = 0; line < dims[0] * inner; ++line) {
    const auto place = [&](int64_t k, int64_t count) { return (line / inner * count + k) * inner + line % inner; };
    for (int64_t k = 0; k < length; ++k)
      signal[k] = {x.real(place(k, length) * parts), parts == 2 ? x.real(place(k, length) * 2 + 1) : 0};
    const Signal spectrum = transformed(signal, turns);
    for (int64_t k = 0; k < dims[1]; ++k) {
      result.set(place(k, dims[1]) * 2, {.real = spectrum[k].real()});
      result.set(place(k, dims[1]) * 2 + 1, {.real = spectrum[k].imag()});
    }
  }
  return result;
}

}  // namespace netkiln::eval
