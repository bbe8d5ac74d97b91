#pragma once

// The recurrent product of a single sequence, reading half of the weights in each step.

#include "tile.hpp"

namespace nk {

/// One row times a large matrix waits for memory, not for arithmetic. So a step finishes its units block by block,
/// and the weights from the finished blocks to the next one serve two steps at once: they multiply the old hidden
/// state for this step, and the new one for the next. The next step goes the other way, through the other triangle of
/// the matrix, and finds this one's share waiting.
///
/// A block is one panel of each gate, so `Units` must be a multiple of the tile's columns.
template <class Tile, int Units, int Gates>
class Sweep {
 public:
  static constexpr int kBlock = Tile::kColumns;

  NK_INLINE Sweep(const float* weights, const float* hidden, float* products)
      : weights_(weights), hidden_(hidden), products_(products) {
    // As if a backward step had just given the initial state.
    copy_bytes(old_and_new_, hidden, Units * sizeof(float));
    copy_bytes(old_and_new_ + Units, hidden, Units * sizeof(float));
    for (int first = 0; first < Units; first += kBlock) multiply(first, false);
  }

  /// `update(first, end)` turns those units' products into their new hidden state. The first step goes forward.
  NK_INLINE void step(bool forward, auto update) {
    copy_bytes(old_and_new_, hidden_, Units * sizeof(float));
    for (int done = 0; done < Units; done += kBlock) {
      const int first = forward ? done : Units - kBlock - done;
      multiply(first, forward);
      update(first, first + kBlock);
      for (int unit = first; unit < first + kBlock; unit += 4) store(old_and_new_ + Units + unit, load(hidden_ + unit));
    }
  }

 private:
  NK_SEPARATE void multiply(int first, bool forward) {
    constexpr Fixed<kBlock> kStride;
    const int finished = forward ? 0 : first + kBlock;
    const int finished_count = forward ? first : Units - finished;
    for (int column = first; column < Gates * Units; column += Units) {
      const float* panel = weights_ + column * Units;
      typename Tile::template WithRows<2> both;
      both.add_product(old_and_new_ + finished, Fixed<Units>{}, panel + finished * kBlock, kStride, finished_count);
      floats known[kBlock / 4];
      each_register<1, kBlock / 4>([&](int, int v) {
        known[v] = load(shares_ + column + 4 * v) + both.sums[0][v];
        store(shares_ + column + 4 * v, both.sums[1][v]);
      });
      typename Tile::OneRow own;
      own.add_product(old_and_new_ + first, Fixed<Units>{}, panel + first * kBlock, kStride, kBlock);
      each_register<1, kBlock / 4>([&](int, int v) { store(products_ + column + 4 * v, known[v] + own.sums[0][v]); });
    }
  }

  const float* weights_;
  const float* hidden_;
  float* products_;
  float old_and_new_[2 * Units];
  float shares_[Gates * Units] = {};  ///< What the step before has added up of this step's products.
};

}  // namespace nk
