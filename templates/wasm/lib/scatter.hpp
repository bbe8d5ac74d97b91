#pragma once

#include "arithmetic.hpp"

namespace nk {

/// One tile, since updates to the same row must happen in order.
template <class T>
NK_INLINE void scatter(auto how, const T* data, const int32_t* targets, const T* updates, T* y, int rows, int count,
                       auto columns) {
  copy_bytes(y, data, rows * columns * sizeof(T));
  for (int u = 0; u < count; ++u) {
    if (targets[u] < 0 || targets[u] >= rows) continue;
    T* row = y + targets[u] * columns;
    if (columns == 1) {
      // A whole vector would have to wait for the stores to its neighbours.
      *row = combine(how, splat(*row), splat(updates[u]))[0];
      continue;
    }
    for (int k = 0; k < columns; k += 4) {
      store(row + k, combine(how, load(row + k), load(updates + u * columns + k)), lanes_below(columns, k));
    }
  }
}

}  // namespace nk
