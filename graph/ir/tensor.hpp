#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "graph/ir/dim.hpp"
#include "graph/ir/dtype.hpp"

namespace netkiln {

/// Known numbers in row-major order. Copies share the bytes, so fill a tensor before handing it on.
class Tensor {
 public:
  /// Fills `bytes` with the tensor's own, from `offset` on.
  using Reader = std::function<void(int64_t offset, std::span<std::byte> bytes)>;

  Tensor() = default;
  /// All zeros. Refuses a negative size, or more bytes than the limit.
  Tensor(DType type, Ints dims);
  /// Its bytes stay in their file until they are needed, and are dropped again by unload_all().
  Tensor(DType type, Ints dims, Reader read);
  static Tensor of_reals(DType type, Ints dims, const std::vector<double>& values);
  static Tensor of_integers(DType type, Ints dims, const Ints& values);

  DType type() const { return type_; }
  const Ints& dims() const { return dims_; }
  int64_t size() const { return size_; }

  std::span<std::byte> bytes() const { return {start(), static_cast<size_t>(size_ * bytes_of(type_))}; }
  template <class T>
  std::span<T> data() const {
    return {reinterpret_cast<T*>(start()), bytes().size() / sizeof(T)};
  }

  Scalar get(int64_t index) const;
  void set(int64_t index, Scalar value);
  /// The same for many elements.
  void get_all(std::span<const int64_t> indices, std::span<Scalar> values) const;
  void set_all(int64_t first, std::span<const Scalar> values);
  /// Copies some of the bytes, without loading the others.
  void copy_bytes(int64_t offset, std::span<std::byte> to) const;
  /// An element of any type, converted.
  double real(int64_t index) const { return convert(get(index), type_, DType::Float64).real; }
  int64_t integer(int64_t index) const { return convert(get(index), type_, DType::Int64).integer; }

  Tensor reshaped(Ints dims) const;
  Tensor converted(DType type) const;
  /// The same bytes as another type of the same width.
  Tensor as_bits(DType type) const;
  /// The same type, dims and bits.
  bool operator==(const Tensor& other) const;
  /// Of a sample of the bytes, and the same on every machine.
  uint64_t hash() const;

  /// Call this only where nothing holds a span of a tensor that has a Reader.
  static void unload_all();

 private:
  struct Storage {
    std::unique_ptr<std::byte[]> bytes;
    Reader read;
    std::optional<uint64_t> sample;  ///< Kept only with a Reader, since those bytes never change.
  };

  std::byte* start() const { return storage_ == nullptr ? nullptr : storage_->bytes ? storage_->bytes.get() : load(); }
  std::byte* load() const;

  static inline std::vector<std::weak_ptr<Storage>> loaded_;

  DType type_ = DType::Float32;
  Ints dims_{0};
  int64_t size_ = 0;
  std::shared_ptr<Storage> storage_;
};

/// The number of elements. Refuses a negative size, or more bytes than the limit, without allocating.
int64_t checked_size(DType type, const Ints& dims);

}  // namespace netkiln
