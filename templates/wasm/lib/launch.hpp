#pragma once

// Runs one step, on this thread alone or shared with the workers.

#include "vector.hpp"

namespace nk {

using Kernel = void (*)(char* heap, const int* words, int begin, int end);

/// A step's tiles go in slices. Each is worth a thread's while, and a call after which the engine may switch to
/// optimised code.
struct Launch {
  Kernel kernel;
  char* heap;
  const int* words;
  int tiles, slices;

  void run(int slice) const {
    const auto boundary = [&](int k) { return static_cast<int>(static_cast<int64_t>(tiles) * k / slices); };
    kernel(heap, words, boundary(slice), boundary(slice + 1));
  }
};

inline void run_alone(Launch launch) {
  // Only a few: within one call, a kernel can reuse what it has prepared for the tile before.
  launch.slices = min(launch.slices, min(ceil_div(launch.tiles, 8), 4));
  if (launch.slices == 1) return launch.kernel(launch.heap, launch.words, 0, launch.tiles);
  for (int slice = 0; slice < launch.slices; ++slice) launch.run(slice);
}

#ifndef __wasm_atomics__

inline void launch(const Launch& step) { run_alone(step); }

#else

/// The runtime's, which throws if the wait has been so long that a worker must have died.
__attribute__((import_module("env"), import_name("waiting"))) void waiting(bool is_new);

/// The caller never waits for a worker to start or wake: it takes whatever slices are left, and then spins only for
/// those that are under way. That is what a page's main thread is allowed to do.
class Pool {
 public:
  void launch(const Launch& step) {
    if (step.slices < 2 || read(workers_) == 0) return run_alone(step);
    step_ = step;
    step_.slices = min(step.slices, kSlicesPerThread * (read(workers_) + 1));
    pages_ = __builtin_wasm_memory_size(0);
    __atomic_store_n(&unfinished_, step_.slices, __ATOMIC_SEQ_CST);
    __atomic_store_n(&unclaimed_, step_.slices << 16, __ATOMIC_SEQ_CST);
    if (read(sleepers_) > 0) wake();
    while (run_slice(false)) {
    }
    for (uint64_t spins = 1; read(unfinished_) > 0; ++spins) {
      if (spins % kSpinsPerReport == 0) waiting(spins == kSpinsPerReport);
    }
  }

  void serve() {
    add(workers_, 1);
    for (int idle = 0; read(stopped_) == 0; ++idle) {
      if (run_slice(true)) idle = 0;
      if (idle < kSpins) continue;
      const int bell = read(bell_);
      add(sleepers_, 1);
      if (!has_slice(read(unclaimed_)) && read(stopped_) == 0) __builtin_wasm_memory_atomic_wait32(&bell_, bell, -1);
      add(sleepers_, -1);
      idle = 0;
    }
  }

  void stop() {
    add(stopped_, 1);
    wake();
  }

 private:
  /// About a quarter of a millisecond: longer than the gaps between steps, and short beside a frame.
  static constexpr int kSpins = 200000;
  /// A few milliseconds.
  static constexpr uint64_t kSpinsPerReport = 1 << 22;
  /// Enough for a thread that was held up to leave its share to the others.
  static constexpr int kSlicesPerThread = 8;

  static int read(const int& word) { return __atomic_load_n(&word, __ATOMIC_SEQ_CST); }
  static void add(int& word, int amount) { __atomic_fetch_add(&word, amount, __ATOMIC_SEQ_CST); }
  static bool has_slice(int range) { return (range & 0xffff) < range >> 16; }

  void wake() {
    add(bell_, 1);
    __builtin_wasm_memory_atomic_notify(&bell_, ~0U);
  }

  /// The caller works from the front and the workers from the back, so from one layer to the next a core tends to
  /// get the part of the image that is in its cache.
  bool run_slice(bool from_back) {
    int range = read(unclaimed_);
    do {
      if (!has_slice(range)) return false;
    } while (!__atomic_compare_exchange_n(&unclaimed_, &range, from_back ? range - 0x10000 : range + 1, true,
                                          __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    // A thread that is busy in WebAssembly may not have heard yet that the memory has grown.
    if (__builtin_wasm_memory_size(0) < pages_) __builtin_wasm_memory_grow(0, 0);
    step_.run(from_back ? (range >> 16) - 1 : range & 0xffff);
    add(unfinished_, -1);
    return true;
  }

  Launch step_{};  ///< Read only after a slice has been claimed, and so never while it is being written.
  unsigned long pages_ = 0;
  int workers_ = 0, sleepers_ = 0, stopped_ = 0, bell_ = 0;
  alignas(64) int unclaimed_ = 0;  ///< The first slice in the low half, and the end in the high half.
  alignas(64) int unfinished_ = 0;
};

inline constinit Pool pool;
inline void launch(const Launch& step) { pool.launch(step); }

#endif

}  // namespace nk
