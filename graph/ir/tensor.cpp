#include "graph/ir/tensor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/ir/error.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln {

int64_t checked_size(DType type, const Ints& dims) {
  int64_t size = 1;  // Of the axes that aren't empty: strides must not overflow in an empty tensor either.
  for (const int64_t dim : dims) {
    if (dim < 0) refuse("the shape {} has a negative size", to_string(to_shape(dims)));
    if (dim > limits::kTensorBytes / bytes_of(type) / size) {
      refuse("a {} tensor of shape {} is over the limit of 2 GiB", type, to_string(to_shape(dims)));
    }
    size *= std::max<int64_t>(dim, 1);
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : size;
}

Tensor::Tensor(DType type, Ints dims)
    : type_(type),
      dims_(std::move(dims)),
      size_(checked_size(type, dims_)),
      storage_(std::make_shared<Storage>(std::make_unique<std::byte[]>(size_ * bytes_of(type)))) {}

Tensor::Tensor(DType type, Ints dims, Reader read)
    : type_(type),
      dims_(std::move(dims)),
      size_(checked_size(type, dims_)),
      storage_(std::make_shared<Storage>(nullptr, std::move(read))) {}

std::byte* Tensor::load() const {
  const auto length = static_cast<size_t>(size_ * bytes_of(type_));
  auto bytes = std::make_unique_for_overwrite<std::byte[]>(length);
  storage_->read(0, {bytes.get(), length});
  storage_->bytes = std::move(bytes);
  loaded_.push_back(storage_);
  return storage_->bytes.get();
}

void Tensor::unload_all() {
  for (const auto& entry : std::exchange(loaded_, {})) {
    if (const auto storage = entry.lock()) storage->bytes.reset();
  }
}

void Tensor::copy_bytes(int64_t offset, std::span<std::byte> to) const {
  if (to.empty()) return;
  if (!storage_->bytes) return storage_->read(offset, to);
  std::copy_n(storage_->bytes.get() + offset, to.size(), to.begin());
}

Tensor Tensor::of_reals(DType type, Ints dims, const std::vector<double>& values) {
  Tensor tensor(type, std::move(dims));
  invariant(tensor.size() == std::ssize(values), "a tensor's values don't fill its shape");
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, convert({.real = values[i]}, DType::Float64, type));
  return tensor;
}

Tensor Tensor::of_integers(DType type, Ints dims, const Ints& values) {
  Tensor tensor(type, std::move(dims));
  invariant(tensor.size() == std::ssize(values), "a tensor's values don't fill its shape");
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, convert({values[i]}, DType::Int64, type));
  return tensor;
}

Scalar Tensor::get(int64_t index) const {
  Scalar value;
  get_all({&index, 1}, {&value, 1});
  return value;
}

void Tensor::set(int64_t index, Scalar value) { set_all(index, {&value, 1}); }

void Tensor::get_all(std::span<const int64_t> indices, std::span<Scalar> values) const {
  const auto each = [&]<class T>(T, auto as_scalar) {
    const auto* elements = reinterpret_cast<const T*>(start());
    std::ranges::transform(indices, values.begin(), [&](int64_t index) { return as_scalar(elements[index]); });
  };
  const auto real = [](double value) { return Scalar{.real = value}; };
  const auto integer = [](int64_t value) { return Scalar{value}; };
  switch (type_) {
    case DType::Float32: return each(float{}, real);
    case DType::Float64: return each(double{}, real);
    case DType::Float16: return each(uint16_t{}, [](uint16_t bits) { return Scalar{.real = from_half_bits(bits)}; });
    case DType::Int8: return each(int8_t{}, integer);
    case DType::Int16: return each(int16_t{}, integer);
    case DType::Int32: return each(int32_t{}, integer);
    case DType::Int64:
    case DType::Uint64: return each(int64_t{}, integer);
    case DType::Uint8: return each(uint8_t{}, integer);
    case DType::Uint16: return each(uint16_t{}, integer);
    case DType::Uint32: return each(uint32_t{}, integer);
    case DType::Bool: return each(uint8_t{}, [](uint8_t byte) { return Scalar{byte != 0 ? 1 : 0}; });
  }
}

void Tensor::set_all(int64_t first, std::span<const Scalar> values) {
  const auto each = [&]<class T>(T, auto element_of) {
    T* to = reinterpret_cast<T*>(start()) + first;
    for (const Scalar value : values) *to++ = static_cast<T>(element_of(value));
  };
  const auto real = [](Scalar value) { return value.real; };
  const auto integer = [](Scalar value) { return value.integer; };
  switch (type_) {
    case DType::Float32: return each(float{}, real);
    case DType::Float64: return each(double{}, real);
    case DType::Float16: return each(uint16_t{}, [](Scalar value) { return to_half_bits(value.real); });
    case DType::Int8:
    case DType::Uint8:
    case DType::Bool: return each(uint8_t{}, integer);
    case DType::Int16:
    case DType::Uint16: return each(uint16_t{}, integer);
    case DType::Int32:
    case DType::Uint32: return each(uint32_t{}, integer);
    case DType::Int64:
    case DType::Uint64: return each(int64_t{}, integer);
  }
}

Tensor Tensor::reshaped(Ints dims) const {
  invariant(checked_size(type_, dims) == size_, "a reshape changes the number of elements");
  Tensor result = *this;
  result.dims_ = std::move(dims);
  return result;
}

Tensor Tensor::converted(DType type) const {
  if (type == type_) return *this;
  Tensor result(type, dims_);
  for (int64_t i = 0; i < size_; ++i) result.set(i, convert(get(i), type_, type));
  return result;
}

Tensor Tensor::as_bits(DType type) const {
  invariant(bytes_of(type) == bytes_of(type_), "the types differ in width");
  Tensor result = *this;
  result.type_ = type;
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  return type_ == other.type_ && dims_ == other.dims_ &&
         (storage_ == other.storage_ || std::ranges::equal(data<uint8_t>(), other.data<uint8_t>()));
}

uint64_t Tensor::hash() const {
  const auto mixed = [](uint64_t seed, uint64_t value) { return (seed ^ value ^ seed >> 29) * 0x9e3779b97f4a7c15; };
  uint64_t sample = storage_ != nullptr ? storage_->sample.value_or(0) : 0;
  if (size_ > 0 && !storage_->sample) {
    // A few stretches, since every pass hashes all the weights.
    const int64_t length = size_ * bytes_of(type_);
    for (int64_t offset = 0; offset < length; offset += std::max<int64_t>(length / 8, 64)) {
      std::array<uint64_t, 8> words{};
      copy_bytes(offset, std::as_writable_bytes(std::span(words)).first(std::min<int64_t>(64, length - offset)));
      for (const uint64_t word : words) sample = mixed(sample, word);
    }
    if (storage_->read) storage_->sample = sample;
  }
  for (const int64_t dim : dims_) sample = mixed(sample, dim);
  sample = mixed(sample, static_cast<uint64_t>(type_));
  return sample ^ sample >> 32;
}

}  // namespace netkiln
