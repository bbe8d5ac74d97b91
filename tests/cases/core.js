// The nine core operators, at sizes that fill no vector or tile.

import * as reference from '../operators/reference.js';
import { single } from '../operators/single.js';
import { seeded, tensor } from '../support/tensors.js';

const random = seeded(1);
const ints = (values) => tensor([values.length], values, 'int64');

const im2col = (name, x, attributes) =>
  single(`im2col ${name}`, 'Im2Col', {
    inputs: { x },
    attributes,
    expect: (feeds) => ({ y: reference.im2col(feeds.x, attributes) }),
  });

const col2im = (name, x, size, { kernel_shape, ...attributes }) =>
  single(`col2im ${name}`, 'Col2Im', {
    inputs: { x },
    constants: { size: ints(size), block: ints(kernel_shape) },
    attributes,
    expect: (feeds) => ({ y: reference.col2im(feeds.x, size, { kernel_shape, ...attributes }) }),
  });

function linear(name, x, filter, { bias = true } = {}) {
  const [w, b] = [random(filter), bias ? random([filter[1]]) : undefined];
  return single(`linear ${name}`, 'Linear', {
    inputs: { x },
    constants: { w, b },
    expect: (feeds) => ({ y: reference.linear(feeds.x, w, b) }),
  });
}

function lstm(name, x, hidden, { direction = 'forward', bias = true, states, hard, outputs = ['y', 'h', 'c'] } = {}) {
  const directions = direction === 'bidirectional' ? 2 : 1;
  const weights = (...dims) => random([directions, ...dims], -0.6, 0.6);
  const constants = { w: weights(4 * hidden, x[2]), r: weights(4 * hidden, hidden) };
  if (bias) constants.b = weights(8 * hidden);
  const state = [directions, x[1], hidden];
  const activations = hard ? Array(directions).fill(['HardSigmoid', 'Tanh', 'Tanh']).flat() : undefined;
  return single(`lstm ${name}`, 'LSTM', {
    inputs: states ? { x, h0: state, c0: state } : { x },
    constants,
    operands: ['x', 'w', 'r', bias ? 'b' : '', ...(states ? ['', 'h0', 'c0'] : [])],
    outputs,
    attributes: { hidden_size: hidden, direction, activations },
    expect(feeds) {
      const all = reference.lstm(
        { ...feeds, ...constants },
        direction,
        hard ? reference.hardSigmoid : reference.sigmoid,
      );
      return Object.fromEntries(outputs.filter(Boolean).map((output) => [output, all[output]]));
    },
  });
}

const maxPool = (name, x, { indices, ...attributes }) =>
  single(`max-pool ${name}`, 'MaxPool', {
    inputs: { x },
    attributes,
    expect(feeds) {
      const [y, where] = reference.maxPool(feeds.x, attributes);
      return indices ? { y, where } : { y };
    },
  });

const spaceToDepth = (name, x, blocksize) =>
  single(`space2depth ${name}`, 'SpaceToDepth', {
    inputs: { x },
    attributes: { blocksize },
    expect: (feeds) => ({ y: reference.spaceToDepth(feeds.x, blocksize) }),
  });

const normalize = (name, x, attributes = {}) =>
  single(`normalize ${name}`, 'Normalize', {
    inputs: { x },
    attributes,
    expect: (feeds) => ({ y: reference.normalize(feeds.x, attributes) }),
  });

const tensordot = (name, a, b, axesA, axesB) =>
  single(`tensordot ${name}`, 'Tensordot', {
    inputs: { a, b },
    attributes: { axes_a: axesA, axes_b: axesB },
    expect: (feeds) => ({ y: reference.tensordot(feeds.a, feeds.b, axesA, axesB) }),
  });

const concat = (name, parts, axis, type) =>
  single(`concat ${name}`, 'Concat', {
    inputs: Object.fromEntries(parts.map((dims, k) => [`x${k}`, dims])),
    attributes: { axis },
    type,
    expect: (feeds) => ({ y: reference.concat(Object.values(feeds), axis) }),
  });

const uneven = { kernel_shape: [3, 2], strides: [2, 1], dilations: [1, 3], pads: [2, 0, 1, 1] };

// biome-ignore format: one case a line
export default [
  im2col('1-D', [2, 3, 11], { kernel_shape: [4], strides: [3], pads: [1, 2] }),
  im2col('2-D', [2, 5, 7, 9], uneven),
  im2col('2-D, any size', [[1, 3], 2, [3, 8], [5, 7]], uneven),
  im2col('3-D', [1, 2, 3, 5, 4], { kernel_shape: [2, 3, 2], pads: [0, 1, 0, 1, 0, 1] }),

  col2im('2-D, overlapping', [2, 30, 28], [7, 9], uneven),
  col2im('2-D, with gaps, any batch', [[1, 3], 12, 6], [5, 9], { kernel_shape: [2, 2], strides: [3, 3] }),
  col2im('3-D', [1, 24, 12], [3, 5, 3], { kernel_shape: [2, 3, 2] }),

  linear('of one row', [1, 37], [37, 19]),
  linear('without a bias', [7, 13], [13, 29], { bias: false }),
  linear('to one column', [5, 67], [67, 1]),
  linear('that flattens, any batch', [[1, 9, 0, 4], 3, 1, 5], [15, 13]),

  lstm('with a bias', [5, 3, 7], 9),
  lstm('reversed, without a bias', [4, 1, 3], 5, { direction: 'reverse', bias: false, outputs: ['y'] }),
  lstm('both ways, with states, any length and batch', [[3, 1, 6], [2, 5, 1], 5], 7, { direction: 'bidirectional', states: true }),
  lstm('with hard-sigmoid gates, last step only', [7, 2, 6], 13, { hard: true, outputs: ['', 'h'] }),
  lstm('of one sequence, wide enough to sweep', [5, 1, 3], 80, { direction: 'bidirectional', states: true }),
  lstm('of no steps, or no sequences', [[0, 2], [2, 0], 3], 5, { states: true }),
  lstm('that sweeps only where a sequence is alone', [[4, 7, 3, 5], [1, 6, 1, 2], 3], 64, { states: true }),

  maxPool('1-D', [2, 5, 13], { kernel_shape: [3], strides: [2], pads: [2, 1] }),
  maxPool('1-D with indices', [2, 3, 11], { kernel_shape: [2], dilations: [3], indices: true }),
  maxPool('2-D', [2, 7, 9, 11], uneven),
  maxPool('2-D, rounding up, any size', [1, 6, [8, 5], [4, 13]], { kernel_shape: [3, 3], strides: [2, 2], ceil_mode: 1 }),
  maxPool('2-D with indices', [2, 5, 7, 9], { ...uneven, indices: true }),
  maxPool('3-D', [1, 9, 5, 4, 7], { kernel_shape: [2, 2, 3], strides: [2, 1, 2] }),
  maxPool('3-D with indices', [2, 3, 5, 4, 7], { kernel_shape: [3, 2, 2], pads: [1, 0, 1, 2, 1, 0], indices: true }),

  spaceToDepth('by 2', [2, 3, 6, 10], 2),
  spaceToDepth('by 3, any size', [1, 5, [3, 9], [15, 6]], 3),

  normalize('along the last axis', [3, 37]),
  normalize('along a middle axis, with an epsilon', [2, 7, 5], { axis: 1, epsilon: 0.25 }),
  normalize('along a first axis of any size', [[1, 11], 3], { axis: 0 }),

  tensordot('as a matrix product', [7, 13], [13, 11], [1], [0]),
  tensordot('over crossed axes', [5, 3, 7], [7, 2, 5, 3], [0, 2], [2, 0]),
  tensordot('to a scalar', [3, 5], [5, 3], [0, 1], [1, 0]),
  tensordot('over an axis of any size', [[1, 9], 5], [3, [1, 9]], [0], [1]),

  concat('along the first axis', [[1, 5], [3, 5], [2, 5]], 0),
  concat('along channels', [[2, 3, 5, 3], [2, 1, 5, 3], [2, 6, 5, 3]], 1),
  concat('along the last axis, of any sizes', [[3, [1, 6, 0]], [3, [5, 0, 2]]], -1),
  concat('of 19 parts', Array.from({ length: 19 }, (_, k) => [2, 1 + (k % 3)]), 1),
  concat('of integers', [[3, 2], [3, 5]], 1, 'int64'),
];
