#include "graph/ir/tensor.hpp"

#include <algorithm>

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
      bytes_(new std::byte[size_ * bytes_of(type)]()) {}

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
  const auto at = [&]<class T>(T) { return reinterpret_cast<const T*>(bytes_.get())[index]; };
  switch (type_) {
    case DType::Float32: return {.real = at(float{})};
    case DType::Float64: return {.real = at(double{})};
    case DType::Float16: return {.real = from_half_bits(at(uint16_t{}))};
    case DType::Int8: return {at(int8_t{})};
    case DType::Int16: return {at(int16_t{})};
    case DType::Int32: return {at(int32_t{})};
    case DType::Int64:
    case DType::Uint64: return {at(int64_t{})};
    case DType::Uint8: return {at(uint8_t{})};
    case DType::Uint16: return {at(uint16_t{})};
    case DType::Uint32: return {at(uint32_t{})};
    case DType::Bool: return {at(uint8_t{}) != 0 ? 1 : 0};
  }
  throw Bug("unknown element type");
}

void Tensor::set(int64_t index, Scalar value) {
  const auto put = [&]<class T>(T element) { reinterpret_cast<T*>(bytes_.get())[index] = element; };
  switch (type_) {
    case DType::Float32: return put(static_cast<float>(value.real));
    case DType::Float64: return put(value.real);
    case DType::Float16: return put(to_half_bits(value.real));
    case DType::Int8:
    case DType::Uint8:
    case DType::Bool: return put(static_cast<uint8_t>(value.integer));
    case DType::Int16:
    case DType::Uint16: return put(static_cast<uint16_t>(value.integer));
    case DType::Int32:
    case DType::Uint32: return put(static_cast<uint32_t>(value.integer));
    case DType::Int64:
    case DType::Uint64: return put(value.integer);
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

bool Tensor::operator==(const Tensor& other) const {
  return type_ == other.type_ && dims_ == other.dims_ &&
         (bytes_ == other.bytes_ || std::ranges::equal(data<uint8_t>(), other.data<uint8_t>()));
}

}  // namespace netkiln
