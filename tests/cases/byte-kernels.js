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

/** Activations that lie a quarter of a step off the levels, in blocks of 32 that have two scales by turns. */
function offTheLevels(rows, depth) {
  const x = extremes([rows, depth], 'float32', -126, 126);
  const at = (level, column) => (column % 32 === 0 ? 127 : level + 0.25) / (column & 32 ? 16 : 64);
  return { ...x, data: x.data.map((level, k) => at(level, k % depth)) };
}

/** `x` with each `block` of a row rounded to 255 levels. */
function rounded(x, block) {
  const depth = x.dims[1];
  const element = (value, k) => {
    const start = k - ((k % depth) % block);
    const step = Math.max(...x.data.slice(start, Math.min(start + block, k - (k % depth) + depth)).map(Math.abs)) / 127;
    return Math.round(value / step) * step;
  };
  return { ...x, data: x.data.map(element) };
}

const [DEPTH, COLUMNS] = [250, 267];

/** Every back end must round in blocks of `roundedBlock`, or without one not at all. wasm needs no step for it. */
function nBits(bits, block, kernel, roundedBlock, depth = DEPTH) {
  const blocks = Math.ceil(depth / block);
  const [w, s] = [extremes([COLUMNS, blocks, (block * bits) / 8], 'uint8', 0, 255), scales([COLUMNS, blocks])];
  const weight = (k, n) => {
    const bit = (n * blocks * block + k) * bits;
    return (
      (((w.data[bit >> 3] >> (bit % 8)) % 2 ** bits) - 2 ** (bits - 1)) * s.data[n * blocks + Math.floor(k / block)]
    );
  };
  return layer(
    `accuracy level 4 with ${bits} bits in blocks of ${block}, and ${depth} deep`,
    [kernel],
    { w, s },
    [['com.microsoft.MatMulNBits', 'x w s', 'y', { K: depth, N: COLUMNS, bits, block_size: block, accuracy_level: 4 }]],
    [1, 6].map((rows) => ({ x: offTheLevels(rows, depth) })),
    ({ x }) => product(roundedBlock ? rounded(x, roundedBlock) : x, COLUMNS, weight),
    { onlyKernels: true },
  );
}

/** The first step dequantises the bytes, and no other rounds them. */
function nBitsOfBytes() {
  const [w, s] = [extremes([COLUMNS, 1, 256], 'uint8', 0, 15), scales([COLUMNS])];
  const x = extremes([3, DEPTH], 'int8', -127, 127);
  const attributes = { K: DEPTH, N: COLUMNS, block_size: 256, accuracy_level: 4 };
  return layer(
    'accuracy level 4 with dequantised activations',
    ['map', 'nibble_gemm'],
    { w: nibbles(w), s, half: scalar(0.5, 'float32') },
    [
      ['DequantizeLinear', 'x half', 'real'],
      ['com.microsoft.MatMulNBits', 'real w s', 'y', attributes],
    ],
    [{ x: { ...x, data: x.data.map((level, k) => ((k % DEPTH) % 32 === 0 ? 127 : level)) } }],
    ({ x }) => product(x, COLUMNS, (k, n) => ((w.data[n * 256 + k] - 8) * s.data[n]) / 2),
    { onlyKernels: true },
  );
}

/** What decides is the range of the levels, and not their type. */
function roundedByOption(type) {
  const [q, s] = [{ ...extremes([70, 45], 'int8', -8, 7), type }, scales([45])];
  return layer(
    `--activations int8 with 16 levels of ${type} and a scale for each column`,
    ['nibble_gemm'],
    { q, s },
    [
      ['DequantizeLinear', 'q s', 'w', { axis: 1 }],
      ['MatMul', 'x w', 'y'],
    ],
    [{ x: offTheLevels(3, 70) }],
    ({ x }) => product(rounded(x, 32), 45, (k, n) => q.data[k * 45 + n] * s.data[n]),
    { flags: ['--weights', 'int4', '--activations', 'int8'], onlyKernels: true },
  );
}

/** A negative byte that is cast to uint16 is another number, on either side of a product. */
function throughUint16(side) {
  const [x, q] = [bytes([2, 40], 'int8'), bytes([40, 40], 'int8')];
  const other = side === 'x' ? 'q' : 'x';
  const wrapped = (own, name) => (name === side ? Uint16Array.from(own.data) : own.data);
  return layer(
    `a product whose ${side === 'x' ? 'activations' : 'weights'} are signed bytes cast to uint16`,
    [],
    { q, s: scalar(2 ** -7, 'float32') },
    [
      ['Cast', side, 'wide', { to: 4 }],
      ['Cast', 'wide', `real_${side}`, { to: 1 }],
      ['DequantizeLinear', `${other} s`, `real_${other}`],
      ['MatMul', 'real_x real_q', 'y'],
    ],
    [{ x }],
    () => product({ ...x, data: wrapped(x, 'x') }, 40, (k, n) => wrapped(q, 'q')[k * 40 + n] / 128),
    { toleranceOfMax: 1e-6 },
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
  nBits(4, 32, 'nibble_gemm', 32, 256),
  nBits(4, 64, 'nibble_gemm', 32),
  nBits(8, 256, 'byte_gemm', DEPTH),
  nBits(8, 32, 'stored_gemm'),
  nBits(4, 16, 'stored_gemm'),
  nBits(2, 32, 'stored_gemm'),
  nBitsOfBytes(),
  roundedByOption('int4'),
  roundedByOption('int8'),
  throughUint16('x'),
  throughUint16('q'),
];
