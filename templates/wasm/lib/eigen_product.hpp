#pragma once

// Products by Eigen: all of them in the `eigen` kernel set, and in the tuned set those of types other than float32 and
// int16.

// Blocks are small enough for Eigen to keep its packed copies on the stack. The module has no allocator.
#define EIGEN_STACK_ALLOCATION_LIMIT (1 << 20)
#define EIGEN_MAX_ALIGN_BYTES 16
#define EIGEN_NO_DEBUG
#define EIGEN_NO_IO
#define EIGEN_NO_CPUID
#include <Eigen/Core>

#include "output.hpp"

namespace nk {

inline constexpr int kEigenRows = 64;
inline constexpr int kEigenColumns = 128;
inline constexpr int kEigenDepth = 256;

/// At most kEigenRows by kEigenColumns of c = a * b, all row-major with the given strides.
template <class T>
NK_SEPARATE void eigen_block(const T* a, int a_stride, const T* b, int b_stride, T* c, int c_stride, int rows,
                             int depth, int columns) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  using View = Eigen::Map<const Matrix, Eigen::Unaligned, Stride>;
  Eigen::Map<Matrix, Eigen::Unaligned, Stride> result(c, rows, columns, Stride(c_stride));
  result.setZero();
  for (int k = 0; k < depth; k += kEigenDepth) {
    const int length = min(kEigenDepth, depth - k);
    result.noalias() +=
        View(a + k, rows, length, Stride(a_stride)) * View(b + k * b_stride, length, columns, Stride(b_stride));
  }
}

/// Batches of [rows, depth] times [depth, columns]. A tile is one block of the result.
template <class T>
NK_INLINE void eigen_gemm(const T* a, const T* b, auto b_batch_stride, const auto& out, auto rows, auto depth,
                          int begin, int end) {
  vec<T> block[kEigenRows * kEigenColumns / 4];
  for (int tile = begin; tile < end; ++tile) {
    int batch = tile;
    const int row = take(batch, ceil_div(rows, kEigenRows)) * kEigenRows;
    const int column = take(batch, ceil_div(out.columns, kEigenColumns)) * kEigenColumns;
    const int height = min(kEigenRows, rows - row);
    const int width = min(kEigenColumns, out.columns - column);
    eigen_block(a + (batch * rows + row) * depth, depth, b + batch * b_batch_stride + column, out.columns,
                reinterpret_cast<T*>(block), kEigenColumns, height, depth, width);
    out.put_block(block, kEigenColumns / 4, batch * rows + row, 0, height, column, column + width);
  }
}

/// For recurrent(): the hidden state times a plain matrix.
struct EigenProduct {
  static constexpr int kRows = 8;

  template <class T>
  static NK_INLINE void multiply(const T* h, int rows, int units, const T* weights, int columns, T* products, int pitch,
                                 int /*step*/) {
    for (int column = 0; column < columns; column += kEigenColumns) {
      eigen_block(h, units, weights + column, columns, products + column, pitch, rows, units,
                  min(kEigenColumns, columns - column));
    }
  }
};

}  // namespace nk

// Eigen's paths for larger blocks are never taken, but refer to these.
extern "C" __attribute__((weak)) void* malloc(size_t /*size*/) { __builtin_trap(); }
extern "C" __attribute__((weak)) void free(void* /*memory*/) {}
void* operator new(size_t /*size*/) { __builtin_trap(); }
void operator delete(void* /*memory*/) noexcept {}

#ifdef __wasm_atomics__
// Eigen keeps its cache sizes in a local static, and the module has no C++ library to guard that among threads.
// The compiler tests the guard's lowest bit, which says that the static is ready.
extern "C" int __cxa_guard_acquire(int* guard) {
  constexpr int kBusy = 2;
  for (;;) {
    int state = 0;
    if (__atomic_compare_exchange_n(guard, &state, kBusy, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return 1;
    if (state != kBusy) return 0;
  }
}
extern "C" void __cxa_guard_release(int* guard) { __atomic_store_n(guard, 1, __ATOMIC_SEQ_CST); }
#endif
