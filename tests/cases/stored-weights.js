// Weights that stay compressed in memory, in each format, for products and for lookups.

import { extremes, layer, lookup, nibbles, product, random, scales } from '../operators/quantised.js';
import { tensor, valuesOf } from '../support/tensors.js';

/** Just large enough to be kept as stored, with ragged ends. */
const [DEPTH, COLUMNS] = [250, 266];
const RANGE = { int4: [-8, 7], uint4: [0, 15], int8: [-128, 127], uint8: [0, 255] };

/** The packed types are written as values of a wider one. */
const levelsOf = (dims, type) => ({ ...extremes(dims, type.replace('4', '8'), ...RANGE[type]), type });
const eighths = (dims) => {
  const x = extremes(dims, 'float32', -8, 8);
  return { ...x, data: x.data.map((value) => value / 8) };
};

// A format has the constants and nodes that make the matrix w, and its element `weight(row, column)`.

function inBlocks(type, axis, block, dims = [DEPTH, COLUMNS]) {
  const blocks = dims.with(axis, Math.ceil(dims[axis] / block));
  const [q, s, z] = [levelsOf(dims, type), scales(blocks), levelsOf(blocks, type)];
  const weight = (...at) => {
    const [row, column] = at.with(axis, Math.floor(at[axis] / block));
    const own = row * blocks[1] + column;
    return (q.data[at[0] * dims[1] + at[1]] - z.data[own]) * s.data[own];
  };
  return { constants: { q, s, z }, nodes: [['DequantizeLinear', 'q s z', 'w', { axis, block_size: block }]], weight };
}

function byColumns() {
  const [q, s] = [levelsOf([DEPTH, COLUMNS], 'int8'), scales([COLUMNS])];
  const weight = (row, column) => q.data[row * COLUMNS + column] * s.data[column];
  return { constants: { q, s }, nodes: [['DequantizeLinear', 'q s', 'w', { axis: 1 }]], weight };
}

function inHalves(type) {
  const { dims, data } = extremes([DEPTH, COLUMNS], 'float32', -255, 255);
  const q = tensor(
    dims,
    data.map((value) => value / 1024),
    type === 'float16' ? type : 'float32',
  );
  const values = valuesOf(q);
  const weight = (row, column) => values[row * COLUMNS + column];
  return { constants: { q: { ...q, type } }, nodes: [['Cast', 'q', 'w', { to: 1 }]], weight };
}

const multiplied = (
  name,
  { constants, nodes, weight },
  [depth, columns] = [DEPTH, COLUMNS],
  kernels = ['stored_gemm'],
) =>
  layer(
    `a product by ${name}`,
    kernels,
    constants,
    [...nodes, ['MatMul', 'x w', 'y']],
    [1, 11].map((rows) => ({ x: eighths([rows, depth]) })),
    ({ x }) => product(x, columns, weight),
  );

const ids = tensor([4], [DEPTH - 1, 0, 17, 17], 'int64');
const lookedUp = (name, { constants, nodes, weight }) =>
  layer(`a lookup in ${name}`, [], constants, [...nodes, ['Gather', 'w ids', 'y']], [{ ids }], () =>
    lookup(ids, COLUMNS, weight),
  );

function gatherBlocks(name, constants, weight) {
  const node = ['com.microsoft.GatherBlockQuantized', constants.z ? 'q ids s z' : 'q ids s', 'y', { block_size: 16 }];
  const rows = tensor([3], [4, 0, 2], 'int64');
  return layer(`GatherBlockQuantized ${name}`, [], constants, [node], [{ ids: rows }], () => lookup(rows, 64, weight));
}

function gatherBlockCases() {
  const { constants, weight } = inBlocks('uint4', 1, 16, [5, 64]);
  const { q, s, z } = constants;
  const lessEight = (row, column) => (q.data[row * 64 + column] - 8) * s.data[row * 4 + (column >> 4)];
  return [
    gatherBlocks('of uint4', constants, weight),
    gatherBlocks('of bytes that hold two values', { q: nibbles(q), s, z: nibbles(z) }, weight),
    gatherBlocks('of bytes without zero points', { q: nibbles(q), s }, lessEight),
  ];
}

function nBits() {
  const [q, s] = [levelsOf([COLUMNS, 4, 64], 'uint4'), scales([COLUMNS, 4])];
  const weight = (k, n) => (q.data[n * 256 + k] - 8) * s.data[n * 4 + (k >> 6)];
  return layer(
    'MatMulNBits with float32 activations',
    ['stored_gemm'],
    { q: nibbles(q), s },
    [['com.microsoft.MatMulNBits', 'x q s', 'y', { K: DEPTH, N: COLUMNS, block_size: 64 }]],
    [1, 6].map((rows) => ({ x: eighths([rows, DEPTH]) })),
    ({ x }) => product(x, COLUMNS, weight),
  );
}

/** One table is the embedding and, transposed, the output layer. */
function tied() {
  const { constants, nodes, weight } = inBlocks('int4', 1, 32);
  const layers = [
    ['Gather', 'w ids', 'rows'],
    ['Transpose', 'w', 'output'],
    ['MatMul', 'rows output', 'y'],
  ];
  return layer('tied weights', ['stored_gemm'], constants, [...nodes, ...layers], [{ ids }], () =>
    product(lookup(ids, COLUMNS, weight), DEPTH, (k, n) => weight(n, k)),
  );
}

/** Rounding to 4 and 8 bits costs a few hundredths of the largest result. */
function compressed(flags, kernel, toleranceOfMax) {
  const w = random([DEPTH + 6, COLUMNS]);
  const feeds = [1, 6].map((rows) => ({ x: random([rows, DEPTH + 6]) }));
  const expected = ({ x }) => product(x, COLUMNS, (k, n) => w.data[k * COLUMNS + n]);
  return layer(flags.join(' '), [kernel], { w }, [['MatMul', 'x w', 'y']], feeds, expected, {
    flags,
    toleranceOfMax,
    onlyKernels: true,
  });
}

/** Too deep for panels, and with as many columns as one of them has. */
function deepBytes() {
  const w = extremes([32776, 8], 'uint8', 0, 255);
  const feeds = [{ x: extremes([1, 32776], 'uint8', 0, 3) }];
  const expected = ({ x }) => product(x, 8, (k, n) => w.data[k * 8 + n], 'int32');
  return layer(
    'a very deep product by 8 columns of uint8',
    [],
    { w },
    [['MatMulInteger', 'x w', 'y']],
    feeds,
    expected,
  );
}

export default [
  deepBytes(),
  multiplied('int4 in blocks', inBlocks('int4', 0, 32)),
  multiplied('uint4 in blocks along the columns', inBlocks('uint4', 1, 16)),
  multiplied('uint8 in blocks of an odd size', inBlocks('uint8', 0, 21)),
  multiplied('int8 with a scale for each column', byColumns()),
  multiplied('float16', inHalves('float16')),
  multiplied('bfloat16', inHalves('bfloat16')),
  multiplied('int4 whose rows end within a byte', inBlocks('int4', 0, 16, [65, 37]), [65, 37], []),
  nBits(),
  lookedUp('uint4 in blocks', inBlocks('uint4', 1, 32)),
  lookedUp('bfloat16', inHalves('bfloat16')),
  ...gatherBlockCases(),
  tied(),
  compressed(['--weights', 'int4', '--activations', 'int8'], 'nibble_gemm', 0.1),
  compressed(['--weights', 'int8', '--activations', 'int8'], 'byte_gemm', 0.01),
];
