// Quantised layers as cases, with their results from plain loops.

import { seeded, sizeOf, tensor } from '../support/tensors.js';

export const random = seeded(8);

const filled = (dims, element, type = 'float32') =>
  tensor(
    dims,
    Array.from({ length: sizeOf(dims) }, (_, k) => element(k)),
    type,
  );

/** Integers from `low` to `high`, two thirds of which are one of those two. */
export function extremes(dims, type, low, high) {
  const { data } = random(dims, -1, 2);
  return filled(dims, (k) => low + Math.round(Math.min(Math.max(data[k], 0), 1) * (high - low)), type);
}

/** Powers of two, so that products by them are exact. */
export function scales(dims) {
  const { data } = random(dims, 6, 9);
  return filled(dims, (k) => 2 ** -Math.floor(data[k]));
}

/** `x` is [rows, depth], and `weight(k, n)` gives the matrix. */
export function product({ dims: [rows, depth], data }, columns, weight, type = 'float32', zeroPoint = 0) {
  const sumAt = (at) => {
    let sum = 0;
    const [row, n] = [Math.floor(at / columns), at % columns];
    for (let k = 0; k < depth; ++k) sum += (data[row * depth + k] - zeroPoint) * weight(k, n);
    return sum;
  };
  return filled([rows, columns], sumAt, type);
}

/** The rows of a table, whose element is `weight(row, column)`. */
export const lookup = (ids, columns, weight) =>
  filled([ids.data.length, columns], (k) => weight(Number(ids.data[Math.floor(k / columns)]), k % columns));

/** Two values to a byte, the earlier in the low half. The last axis has an even size. */
export function nibbles({ dims, data }) {
  return filled(dims.with(-1, dims.at(-1) / 2), (k) => data[2 * k] + 16 * data[2 * k + 1], 'uint8');
}

/** The int32 sums of a 2-D convolution, in which the padding is the zero point. */
export function convolution(x, zeroPoint, w, weightZeroPoint, { strides = [1, 1], pads = [0, 0, 0, 0], group = 1 }) {
  const [batch, channels, height, width] = x.dims;
  const [filters, depth, rows, columns] = w.dims;
  const places = [height - rows, width - columns].map(
    (spare, k) => Math.floor((spare + pads[k] + pads[k + 2]) / strides[k]) + 1,
  );
  const sumAt = (at) => {
    const [left, top] = [at % places[1], Math.floor(at / places[1]) % places[0]];
    const [filter, n] = [Math.floor(at / sizeOf(places)) % filters, Math.floor(at / sizeOf(places) / filters)];
    const first = Math.floor(filter / (filters / group)) * depth;
    let sum = 0;
    for (let tap = 0; tap < depth * rows * columns; ++tap) {
      const channel = first + Math.floor(tap / columns / rows);
      const row = top * strides[0] - pads[0] + (Math.floor(tap / columns) % rows);
      const column = left * strides[1] - pads[1] + (tap % columns);
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      const value = x.data[((n * channels + channel) * height + row) * width + column] - zeroPoint;
      sum += value * (w.data[filter * depth * rows * columns + tap] - weightZeroPoint);
    }
    return sum;
  };
  return filled([batch, filters, ...places], sumAt, 'int32');
}

/**
 * A case with the output y. `nodes` are `[op, 'inputs', 'output', attributes]`. An axis that differs between the `feeds`
 * is left open.
 */
export function layer(name, kernels, constants, nodes, feeds, expected, options = {}) {
  const inputs = Object.entries(feeds[0]).map(([input, { type, dims }]) => ({
    name: input,
    type,
    dims: dims.map((size, axis) => (feeds.every((each) => each[input].dims[axis] === size) ? size : null)),
  }));
  const graph = {
    inputs,
    constants: Object.entries(constants).map(([constant, value]) => ({ name: constant, ...value })),
    nodes: nodes.map(([op, operands, output, attributes]) => ({
      op,
      name: output,
      inputs: operands.split(' '),
      outputs: [output],
      attributes,
    })),
  };
  return {
    name,
    graph,
    kernels,
    runs: feeds.map((each) => ({ feeds: each, expected: { y: expected(each) } })),
    ...options,
  };
}
