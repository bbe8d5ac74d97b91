#pragma once

// Fourier transforms of any length in n log n steps, of four signals at a time, one in each lane.

#include "arithmetic.hpp"

namespace nk {

template <class T>
struct Complex {
  T real, imaginary;

  NK_INLINE Complex operator+(const Complex& z) const { return {real + z.real, imaginary + z.imaginary}; }
  NK_INLINE Complex operator-(const Complex& z) const { return {real - z.real, imaginary - z.imaginary}; }
  template <class U>
  NK_INLINE Complex operator*(const Complex<U>& z) const {
    return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
  }
  /// Swapping the parts before and after a transform makes it the inverse one.
  NK_INLINE Complex swapped() const { return {imaginary, real}; }
};

/// exp(-2 pi i * steps / length), for steps from 0 to below `length`. It is exact at each quarter turn.
template <class T>
NK_SEPARATE Complex<T> unit_root(int64_t steps, int64_t length) {
  const int64_t quarters = (8 * steps + length) / (2 * length);
  const double angle =
      static_cast<double>(4 * steps - quarters * length) / static_cast<double>(length) * 1.5707963267948966;
  double cosine = 1;
  double sine = 1;
#pragma unroll
  for (int k = 16; k > 0; k -= 2) {
    cosine = 1 - angle * angle * (1.0 / (k * (k - 1))) * cosine;
    sine = 1 - angle * angle * (1.0 / (k * (k + 1))) * sine;
  }
  Complex<T> root{static_cast<T>(cosine), static_cast<T>(-sine * angle)};
  for (int k = 0; k < quarters; ++k) root = {root.imaginary, -root.real};
  return root;
}

/// Stockham's transform, for a length whose prime factors are small. Each pass goes from one buffer to the other.
template <class T>
class SmoothTransform {
 public:
  static constexpr int kLargestFactor = 19;

  static bool suits(int length) {
    for (int factor = 2; factor <= kLargestFactor; ++factor) {
      while (length % factor == 0) length /= factor;
    }
    return length == 1;
  }

  /// It takes 18 numbers of `scratch` for each point.
  SmoothTransform(int length, T* scratch)
      : points(reinterpret_cast<Complex<vec<T>>*>(scratch)),
        length_(length),
        spare_(points + length),
        roots_(reinterpret_cast<Complex<T>*>(spare_ + length)) {
    for (int k = 0; k < length; ++k)
      roots_[k] = k < 64 || k % 64 == 0 ? unit_root<T>(k, length) : roots_[k & ~63] * roots_[k & 63];
  }

  void run() {
    for (int stride = 1, factor = 2; stride < length_;) {
      const int left = length_ / stride;
      while (left % factor != 0) ++factor;
      if (left % 4 == 0) {
        pass_of_four(stride);
      } else {
        pass(stride, factor);
      }
      stride *= left % 4 == 0 ? 4 : factor;
      auto* const results = spare_;
      spare_ = points;
      points = results;
    }
  }

  Complex<vec<T>>* points;

 private:
  NK_SEPARATE void pass_of_four(int stride) const {
    const int quarter = length_ / 4;
    for (int first = 0; first < quarter; first += stride) {
      const Complex<T> once = roots_[first], twice = roots_[2 * first], thrice = roots_[3 * first];
      const auto* x = points + first;
      auto* y = spare_ + 4 * first;
      for (const auto* const end = x + stride; x < end; ++x, ++y) {
        const auto even_sum = x[0] + x[2 * quarter], even_difference = x[0] - x[2 * quarter];
        const auto odd_sum = x[quarter] + x[3 * quarter], odd_difference = x[quarter] - x[3 * quarter];
        const Complex<vec<T>> turned{odd_difference.imaginary, -odd_difference.real};
        y[0] = even_sum + odd_sum;
        y[stride] = (even_difference + turned) * once;
        y[2 * stride] = (even_sum - odd_sum) * twice;
        y[3 * stride] = (even_difference - turned) * thrice;
      }
    }
  }

  NK_SEPARATE void pass(int stride, int factor) const {
    const int part = length_ / factor;
    for (int first = 0; first < part; first += stride) {
      for (int k = 0; k < factor; ++k) {
        const Complex<T> twist = roots_[first * k];
        for (int q = 0; q < stride; ++q) {
          const auto* x = points + first + q;
          auto sum = x[0];
          for (int j = 1, turn = k * part; j < factor; ++j, turn += k * part) {
            if (turn >= length_) turn -= length_;
            sum = sum + x[j * part] * roots_[turn];
          }
          spare_[factor * first + k * stride + q] = sum * twist;
        }
      }
    }
  }

  int length_;
  Complex<vec<T>>* spare_;
  Complex<T>* roots_;
};

/// Any length. Bluestein's identity turns one with a large factor into a convolution with a chirp, of a length that is
/// smooth and less than three times as long. That takes at most 62 numbers of `scratch` for each point.
template <class T>
class Transform {
 public:
  Transform(int length, T* scratch)
      : length_(length),
        padded_(padded_length(length)),
        smooth_(padded_, scratch),
        chirp_(reinterpret_cast<Complex<T>*>(scratch + 18 * padded_)),
        filter_(chirp_ + length) {
    if (padded_ == length) return;
    for (int k = 0; k < length; ++k)
      chirp_[k] = unit_root<T>(int64_t{k} * k % (2 * int64_t{length}), 2 * int64_t{length});
    for (int k = 0; k < padded_; ++k) {
      const int distance = min(k, padded_ - k);
      const Complex<T> value = distance < length ? chirp_[distance] : Complex<T>{};
      points()[k] = {splat(value.real / padded_), splat(-value.imaginary / padded_)};
    }
    smooth_.run();
    for (int k = 0; k < padded_; ++k) filter_[k] = {points()[k].real[0], points()[k].imaginary[0]};
  }

  Complex<vec<T>>* points() const { return smooth_.points; }

  NK_SEPARATE void run() {
    if (padded_ == length_) return smooth_.run();
    for (int k = 0; k < padded_; ++k) points()[k] = k < length_ ? points()[k] * chirp_[k] : Complex<vec<T>>{};
    smooth_.run();
    for (int k = 0; k < padded_; ++k) points()[k] = (points()[k] * filter_[k]).swapped();
    smooth_.run();
    for (int k = 0; k < length_; ++k) points()[k] = points()[k].swapped() * chirp_[k];
  }

 private:
  static int padded_length(int length) {
    if (SmoothTransform<T>::suits(length)) return length;
    int power = 4;
    while (power < 2 * length - 1) power *= 2;
    return power / 4 * 3 >= 2 * length - 1 ? power / 4 * 3 : power;
  }

  int length_, padded_;
  SmoothTransform<T> smooth_;
  Complex<T>* chirp_;
  Complex<T>* filter_;
};

/// The sizes of a Fourier primitive. `signals` counts along the outer and the inner axis.
struct Spectra {
  int signals, length, inner, parts, terms, inverse;
};

template <class T>
NK_SEPARATE void transform_four(const T* x, T* y, const Spectra& s, int first, Transform<T>& transform) {
  // Lanes without a signal repeat the last one.
  const ints signal = min(splat(first) + ints{0, 1, 2, 3}, splat(s.signals - 1));
  const auto starts = [&](int count, int parts) {
    return (signal / s.inner * (count * s.inner) + signal % s.inner) * parts;
  };
  const ints from = starts(s.length, s.parts);
  auto* points = transform.points();
  for (int k = 0; k < s.length; ++k, x += s.inner * s.parts) {
    const Complex<vec<T>> point{gather(x, from, 4), s.parts == 2 ? gather(x + 1, from, 4) : vec<T>{}};
    points[k] = s.inverse != 0 ? point.swapped() : point;
  }
  transform.run();
  const ints to = starts(s.terms, 2);
  points = transform.points();
  for (int k = 0; k < s.terms; ++k, y += s.inner * 2) {
    const Complex<vec<T>> point = s.inverse != 0 ? points[k].swapped() : points[k];
    each_register<4, 1>([&](int lane, int) {
      y[to[lane]] = point.real[lane];
      y[to[lane] + 1] = point.imaginary[lane];
    });
  }
}

template <class T>
NK_INLINE void fourier(const T* x, T* y, T* scratch, const Spectra& sizes, int tiles, int begin, int end) {
  Transform<T> transform(sizes.length, scratch);
  const auto boundary = [&](int tile) { return static_cast<int>(int64_t{ceil_div(sizes.signals, 4)} * tile / tiles); };
  for (int group = boundary(begin); group < boundary(end); ++group) transform_four(x, y, sizes, 4 * group, transform);
}

}  // namespace nk
