#pragma once

// One direction of an LSTM, GRU or RNN. See Recurrent in graph/ir/primitives.hpp.

#include "sweep.hpp"

namespace nk {

/// What a cell's formulas read: four units of one sequence, at one step.
template <class T>
struct Cell {
  const T* inputs;
  const T* products;
  T* states;
  const T* parameters;
  int units, state_stride, count;

  NK_INLINE vec<T> input(int k) const { return load(inputs + k * units); }
  NK_INLINE vec<T> product(int k) const { return load(products + k * units); }
  NK_INLINE vec<T> state(int k) const { return load(states + k * state_stride); }
  NK_INLINE vec<T> parameter(int k) const { return load(parameters + k * units); }
  NK_INLINE void set_state(int k, vec<T> value) const { store(states + k * state_stride, value, count); }
};

/// The hidden state times packed weights.
template <class Tile>
struct PackedProduct {
  static constexpr int kRows = Tile::kRows;
  template <int Units, int Gates>
  using Sweep = nk::Sweep<Tile, Units, Gates>;

  static NK_INLINE void multiply(const float* h, auto rows, auto units, const float* weights, auto columns,
                                 float* products, auto pitch, int step) {
    constexpr int kBlock = round_up(16384 / units + 1, Tile::kColumns);
    const auto panels = packed_panels<Tile>(weights, Fixed<units * Tile::kColumns>{});
    const int blocks = ceil_div(columns, kBlock);
    for (int k = 0; k < blocks; ++k) {
      // Forth and back, so that each step starts with the weights that are still in the cache.
      const int column = (step % 2 == 0 ? k : blocks - 1 - k) * kBlock;
      multiply_rows<Tile>(h, units, rows, panels.after(column * units), units, scratch_output(products, pitch), 0, 0,
                          rows, column, min(column + kBlock, columns));
    }
  }
};

/// A tile is Product::kRows sequences, from the first step to the last. The first `gates` products multiply the hidden
/// state by `weights`. With `gated`, one more multiplies `gated_hidden(cell)` by `gated_weights`. With `Sweeps`,
/// a sequence that is alone in its tile takes the way of sweep.hpp.
template <class Product, bool Sweeps = false, class T>
NK_INLINE void recurrent(const T* x, const T* weights, const T* gated_weights, const T* initial, const T* parameters,
                         T* y, T* states, auto steps, auto batch, auto units, auto inputs, auto gates, auto gated,
                         auto state_count, auto reverse, auto gated_hidden, auto update, int begin, int end) {
  constexpr Fixed<(gates + gated) * units> kPitch;
  T products[Product::kRows * kPitch + 4];
  T gated_rows[Product::kRows * units + 4];
  for (int tile = begin; tile < end; ++tile) {
    const int first = tile * Product::kRows;
    const int rows = min(Product::kRows, batch - first);
    T* hidden = states + first * units;
    for (int s = 0; s < state_count; ++s) {
      copy_bytes(hidden + s * batch * units, initial + (s * batch + first) * units, rows * units * sizeof(T));
    }
    const auto each_cell = [&](int t, int first_unit, int end_unit, auto visit) NK_SEPARATE {
      for (int r = 0; r < rows; ++r) {
        for (int unit = first_unit; unit < end_unit; unit += 4) {
          visit(Cell<T>{x + (t * batch + first + r) * inputs * units + unit, products + r * kPitch + unit,
                        hidden + r * units + unit, parameters + unit, units, batch * units, lanes_below(units, unit)},
                r * units + unit);
        }
      }
    };
    const auto update_cell = [&](Cell<T> cell, int) { update(cell); };
    const auto each_step = [&](auto advance) {
      for (int step = 0; step < steps; ++step) {
        const int t = reverse ? steps - 1 - step : step;
        advance(step, t);
        copy_bytes(y + (t * batch + first) * units, hidden, rows * units * sizeof(T));
      }
    };
    if constexpr (Sweeps) {
      // Starting a sweep costs as much as a step.
      if (rows == 1 && steps > 3) {
        typename Product::template Sweep<units, gates> sweep(weights, hidden, products);
        each_step([&](int step, int t) {
          sweep.step(step % 2 == 0, [&](int from, int to) { each_cell(t, from, to, update_cell); });
        });
        continue;
      }
    }
    each_step([&](int step, int t) {
      Product::multiply(hidden, rows, units, weights, times(gates, units), products, kPitch, step);
      if constexpr (gated != 0) {
        each_cell(t, 0, units, [&](Cell<T> cell, int at) { store(gated_rows + at, gated_hidden(cell), cell.count); });
        Product::multiply(gated_rows, rows, units, gated_weights, units, products + gates * units, kPitch, step);
      }
      each_cell(t, 0, units, update_cell);
    });
  }
}

}  // namespace nk
