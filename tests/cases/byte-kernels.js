// The kernels that multiply 8-bit activations, at the extremes of their ranges. tests/ways runs these in every way.

import { convolution, extremes, layer, nibbles, product, scales } from '../operators/quantised.js';
import { tensor } from '../support/tensors.js';

const RANGE = { uint8: [0, 255], int8: [-128, 127] };
const bytes = (dims, type) => extremes(dims, type, ...RANGE[type]);
const scalar = (value, type) => tensor([], [value], type);

/** Weights, and their zero point. The small ones are what `reduce_range` gives. */
const FULL = (dims) => [bytes(dims, 'int8'), 0];
const SMALL = (dims) => [extremes(dims, 'int8', -64, 64), 0];
const OFFSET = (dims) => [bytes(dims, 'uint8'), 255];

function matMul(name, type, zeroPoint, rowCounts, [w, weightZeroPoint]) {
  const [depth, columns] = w.dims;
  const weight = (k, n) => w.data[k * columns + n] - weightZeroPoint;
  return layer(
    name,
    ['byte_gemm'],
    { w, zx: scalar(zeroPoint, type), zw: scalar(weightZeroPoint, w.type) },
    [['MatMulInteger', 'x w zx zw', 'y']],
    rowCounts.map((rows) => ({ x: bytes([rows, depth], type) })),
    ({ x }) => product(x, columns, weight, 'int32', zeroPoint),
  );
}

function conv(name, kernel, images, zeroPoint, [w, weightZeroPoint], attributes) {
  return layer(
    name,
    [kernel],
    { w, zx: scalar(zeroPoint, 'uint8'), zw: scalar(weightZeroPoint, w.type) },
    [['ConvInteger', 'x w zx zw', 'y', attributes]],
    images.map((dims) => ({ x: bytes(dims, 'uint8') })),
    ({ x }) => convolution(x, zeroPoint, w, weightZeroPoint, attributes),
  );
}

/** Each block of the activations reaches 127 steps of a power of two, so rounding it to 8 bits changes nothing. */
function roundedProduct(name, rowCounts, depth, columns, block, hasZeroPoints) {
  const blocks = Math.ceil(depth / block);
  const levels = extremes([columns, blocks, block], 'uint8', 0, 15);
  const zeros = extremes([columns, blocks], 'uint8', 0, 15);
  const s = scales([columns, blocks]);
  const weight = (k, n) => {
    const at = n * blocks + Math.floor(k / block);
    return (levels.data[n * blocks * block + k] - (hasZeroPoints ? zeros.data[at] : 8)) * s.data[at];
  };
  const activations = (rows) => {
    const x = extremes([rows, depth], 'float32', -127, 127);
    return { ...x, data: x.data.map((level, k) => ((k % depth) % 32 === 0 ? 127 : level) / 64) };
  };
  const attributes = { K: depth, N: columns, block_size: block, accuracy_level: 4 };
  return layer(
    name,
    ['nibble_gemm'],
    { w: nibbles(levels), s, ...(hasZeroPoints && { z: nibbles(zeros) }) },
    [['com.microsoft.MatMulNBits', hasZeroPoints ? 'x w s z' : 'x w s', 'y', attributes]],
    rowCounts.map((rows) => ({ x: activations(rows) })),
    ({ x }) => product(x, columns, weight),
  );
}

const same = { pads: [1, 1, 1, 1] };

// biome-ignore format: one case a line
export default [
  matMul('a product of any number of rows', 'uint8', 255, [1, 4, 0, 71], FULL([131, 77])),
  matMul('a product by small weights', 'uint8', 0, [9], SMALL([67, 13])),
  matMul('a product of signed bytes, by weights with a zero point', 'int8', -128, [1, 6], OFFSET([45, 130])),
  conv('a first layer', 'byte_conv', [[1, 3, 19, 23]], 114, FULL([11, 3, 7, 7]), { strides: [2, 2], pads: [3, 3, 3, 3] }),
  conv('a convolution of any size, by small weights', 'byte_conv', [[2, 9, 5, 11], [1, 9, 1, 1]], 255, SMALL([70, 9, 3, 3]), same),
  conv('depthwise', 'byte_depthwise', [[1, 70, 5, 33]], 0, FULL([70, 1, 3, 3]), { group: 70, ...same }),
  conv('depthwise, strided, by small weights', 'byte_depthwise', [[1, 7, 9, 61], [2, 7, 2, 3]], 255, SMALL([7, 1, 5, 5]), { group: 7, strides: [2, 2], pads: [2, 2, 2, 2] }),
  roundedProduct('4-bit weights and rounded activations', [1, 7], 250, 267, 32, false),
  roundedProduct('4-bit weights with zero points, in long blocks', [5], 512, 131, 128, true),
];
