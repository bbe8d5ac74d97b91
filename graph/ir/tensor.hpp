#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "graph/ir/dim.hpp"
#include "graph/ir/dtype.hpp"

namespace netkiln {

/// Known numbers in row-major order. Copies share the bytes, so fill a tensor before handing it on.
class Tensor {
 public:
  Tensor() = default;
  /// All zeros. Refuses a negative size, or more bytes than the limit.
  Tensor(DType type, Ints dims);
  static Tensor of_reals(DType type, Ints dims, const std::vector<double>& values);
  static Tensor of_integers(DType type, Ints dims, const Ints& values);

  DType type() const { return type_; }
  const Ints& dims() const { return dims_; }
  int64_t size() const { return size_; }

  std::span<std::byte> bytes() const { return {bytes_.get(), static_cast<size_t>(size_ * bytes_of(type_))}; }
  template <class T>
  std::span<T> data() const {
    return {reinterpret_cast<T*>(bytes_.get()), bytes().size() / sizeof(T)};
  }

  Scalar get(int64_t index) const;
  void set(int64_t index, Scalar value);
  /// An element of any type, converted.
  double real(int64_t index) const { return convert(get(index), type_, DType::Float64).real; }
  int64_t integer(int64_t index) const { return convert(get(index), type_, DType::Int64).integer; }

  Tensor reshaped(Ints dims) const;
  Tensor converted(DType type) const;
  /// The same type, dims and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType type_ = DType::Float32;
  Ints dims_{0};
  int64_t size_ = 0;
  std::shared_ptr<std::byte[]> bytes_;
};

/// The number of elements. Refuses a negative size, or more bytes than the limit, without allocating.
int64_t checked_size(DType type, const Ints& dims);

}  // namespace netkiln
