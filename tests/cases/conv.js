// Convolution at sizes that fill no vector or tile, through each kind of kernel.

import { conv } from '../operators/reference.js';
import { single } from '../operators/single.js';
import { seeded } from '../support/tensors.js';

const random = seeded(3);

function convCase(name, x, filter, { bias = true, fed = false, ...attributes } = {}) {
  const scale = 1 / Math.sqrt(filter.slice(1).reduce((a, b) => a * b));
  const w = fed ? undefined : random(filter, -scale, scale);
  const b = bias ? random([filter[0]]) : undefined;
  return single(name, 'Conv', {
    inputs: fed ? { x, w: filter } : { x },
    constants: { w, b },
    attributes,
    expect: (feeds) => ({ y: conv(feeds.x, w ?? feeds.w, b, attributes) }),
  });
}

const same = { pads: [1, 1, 1, 1] };

// biome-ignore format: one case a line
export default [
  convCase('1-D', [2, 5, 19], [7, 5, 3], { pads: [2, 0] }),
  convCase('1-D, strided and dilated', [1, 3, 41], [9, 3, 4], { strides: [3], dilations: [2], pads: [1, 4], bias: false }),
  convCase('1-D, depthwise, any length', [1, 6, [5, 23, 6]], [6, 1, 5], { group: 6 }),
  convCase('pointwise', [2, 13, 5, 7], [19, 13, 1, 1]),
  convCase('pointwise, strided and padded', [1, 7, 9, 6], [5, 7, 1, 1], { strides: [2, 2], pads: [1, 0, 0, 1] }),
  convCase('3x3', [1, 5, 7, 9], [11, 5, 3, 3], same),
  convCase('3x3, many channels', [1, 33, 13, 15], [35, 33, 3, 3], same),
  convCase('3x3, any batch, height and width', [[1, 2, 1], 6, [1, 7, 10], [3, 5, 14]], [13, 6, 3, 3], same),
  convCase('one input channel', [1, 1, 11, 13], [9, 1, 5, 5], { pads: [2, 2, 2, 2] }),
  convCase('three input channels, strided', [2, 3, 15, 17], [17, 3, 3, 3], { strides: [2, 2], pads: [0, 1, 1, 0] }),
  convCase('one output channel', [1, 9, 7, 11], [1, 9, 3, 2], { bias: false }),
  convCase('uneven in every way', [2, 5, 11, 10], [7, 5, 3, 2], { strides: [2, 3], dilations: [2, 1], pads: [3, 0, 1, 2] }),
  convCase('windows wholly in the padding', [1, 5, 2, 3], [6, 5, 2, 2], { pads: [3, 2, 2, 3] }),
  convCase('groups', [2, 6, 7, 5], [15, 2, 3, 3], { group: 3, pads: [1, 0, 2, 1] }),
  convCase('depthwise', [2, 7, 9, 11], [7, 1, 3, 3], { group: 7, ...same }),
  convCase('depthwise 5x5, strided', [1, 18, 13, 9], [18, 1, 5, 5], { group: 18, strides: [2, 2], pads: [1, 2, 2, 1] }),
  convCase('depthwise, dilated, with a multiplier', [1, 3, 9, 8], [9, 1, 3, 3], { group: 3, dilations: [2, 3], ...same }),
  convCase('weights from an input', [1, 5, 6, 7], [7, 5, 2, 3], { fed: true }),
  convCase('3-D', [1, 3, 5, 7, 6], [5, 3, 2, 3, 3], { pads: [0, 1, 1, 1, 0, 2] }),
  convCase('3-D, groups', [2, 4, 7, 5, 6], [6, 2, 3, 1, 2], { group: 2, strides: [2, 1, 3], dilations: [1, 1, 2], bias: false }),
  convCase('3-D, depthwise', [1, 5, 4, 5, 7], [5, 1, 3, 3, 3], { group: 5, pads: [1, 1, 1, 1, 1, 1] }),
];
