// Weights that stay packed, one-row products and attention: the kernels that WebGPU has more than one way for.

import { attend } from '../operators/attention.js';
import { at, linear, tabulate } from '../operators/reference.js';
import { nodesOf } from '../operators/single.js';
import { seeded, tensor } from '../support/tensors.js';

const random = seeded(17);
const named = (constants) => Object.entries(constants).map(([name, value]) => ({ name, ...value }));
const rowsOf = (depth, type = 'float32') => [{ name: 'x', type, dims: ['rows', depth] }];
/** On both sides of the choice of kernel. */
const ROWS = [1, 5, 4, 0];

/** Two products of one format, which are merged, and a lookup in a table of it. Nothing is a multiple of 8. */
function halves() {
  const [depth, columns] = [261, 253];
  const rounded = (scale) => tabulate([depth, columns], () => Math.f16round(random([1]).data[0] * scale));
  // The second is all subnormal.
  const [first, second, table] = [1, 5e-5, 1].map(rounded);
  const stored = Object.entries({ first, second, table }).map(([name, { dims, data }]) => [
    `${name}_bits`,
    tensor(dims, data, 'float16'),
  ]);
  const ids = [260, 0, 131];
  const nodes = nodesOf(
    ...['first', 'second', 'table'].map((name) => ['Cast', `${name}_bits`, name, { to: 1 }]),
    ['MatMul', 'x first', 'y'],
    ['MatMul', 'x second', 'z'],
    ['Gather', 'table ids', 'found'],
  );
  const runs = ROWS.map((rows) => {
    const x = random([rows, depth]);
    const found = tabulate([3, columns], ([k, n]) => at(table, [ids[k], n]));
    return {
      feeds: { x, ids: tensor([3], ids, 'int32') },
      expected: { y: linear(x, first), z: linear(x, second), found },
    };
  });
  const inputs = [...rowsOf(depth), { name: 'ids', type: 'int32', dims: [3] }];
  return {
    name: 'float16 weights',
    graph: { inputs, constants: named(Object.fromEntries(stored)), nodes },
    runs,
    toleranceOfMax: 1e-5,
    mostBytesEach: 2.1,
    weights: 3 * depth * columns,
  };
}

function nibbles() {
  const [depth, columns, blocks] = [288, 236, 9];
  const matrix = (name) => {
    const [bytes, scales, zeros] = [
      random([columns, blocks, 16], 0, 256, 'uint8'),
      random([columns, blocks]),
      random([columns, 5], 0, 256, 'uint8'),
    ];
    const nibble = ({ data }, start, k) => (data[start + (k >> 1)] >> (4 * (k & 1))) & 15;
    const w = tabulate(
      [depth, columns],
      ([k, n]) => (nibble(bytes, n * blocks * 16, k) - nibble(zeros, n * 5, k >> 5)) * at(scales, [n, k >> 5]),
    );
    const attributes = { K: depth, N: columns, bits: 4, block_size: 32 };
    const [node] = nodesOf([
      'com.microsoft.MatMulNBits',
      `x ${name}_bytes ${name}_scales ${name}_zeros`,
      name,
      attributes,
    ]);
    return {
      w,
      node,
      constants: named({ [`${name}_bytes`]: bytes, [`${name}_scales`]: scales, [`${name}_zeros`]: zeros }),
    };
  };
  const [q, k] = ['q', 'k'].map(matrix);
  const runs = ROWS.map((rows) => {
    const x = random([rows, depth]);
    const [left, right] = [linear(x, q.w), linear(x, k.w)];
    return {
      feeds: { x },
      expected: {
        y: tabulate([rows, columns], (index) => at(left, index) - at(right, index.with(1, columns - 1 - index[1]))),
      },
    };
  });
  const nodes = [q.node, k.node, ...nodesOf(['Slice', 'k back far one back', 'reversed'], ['Sub', 'q reversed', 'y'])];
  const bounds = named({
    back: tensor([1], [-1], 'int64'),
    far: tensor([1], [-1000], 'int64'),
    one: tensor([1], [1], 'int64'),
  });
  return {
    name: '4-bit weights with zero points',
    graph: { inputs: rowsOf(depth), constants: [...q.constants, ...k.constants, ...bounds], nodes },
    runs,
    toleranceOfMax: 1e-5,
    mostBytesEach: 0.75,
    weights: 2 * depth * columns,
  };
}

function bytes() {
  const [depth, columns] = [259, 254];
  const [w, zeros] = [random([depth, columns], 0, 256, 'uint8'), random([columns], 0, 256, 'uint8')];
  const levels = tabulate(w.dims, ([k, n]) => at(w, [k, n]) - zeros.data[n]);
  const runs = ROWS.map((rows, run) => {
    const [x, zero] = [random([rows, depth], 0, 256, 'uint8'), [255, 0, 0, 3][run]];
    const y = linear(
      tabulate(x.dims, (index) => at(x, index) - zero),
      levels,
    );
    return { feeds: { x, zero: tensor([], [zero], 'uint8') }, expected: { y: tensor(y.dims, y.data, 'int32') } };
  });
  const inputs = [...rowsOf(depth, 'uint8'), { name: 'zero', type: 'uint8', dims: [] }];
  return {
    name: '8-bit weights by 8-bit activations',
    graph: { inputs, constants: named({ w, zeros }), nodes: nodesOf(['MatMulInteger', 'x w zero zeros', 'y']) },
    runs,
    mostBytesEach: 1.1,
    weights: depth * columns,
  };
}

/** The scores rise from chunk to chunk of keys, the mask hides whole chunks, and one query sees nothing. */
function attention(size, width) {
  const runs = [
    [3, 700],
    [1, 257],
    [6, 2],
  ].map(([queries, keys]) => {
    const [q, k, v] = [
      [2, 6, queries, size],
      [2, 2, keys, size],
      [2, 2, keys, width],
    ].map((dims) => random(dims));
    const mask = tabulate([queries, keys], ([query, key]) =>
      query === 2 || (query === 1 && key < 300) ? -Infinity : key / 50,
    );
    const y = attend(
      q,
      k,
      v,
      (product, _batch, _head, query, key) => product / Math.sqrt(size) + at(mask, [query, key]),
    );
    return { feeds: { q, k, v, mask }, expected: { y } };
  });
  const shapes = {
    q: [2, 6, 'queries', size],
    k: [2, 2, 'keys', size],
    v: [2, 2, 'keys', width],
    mask: ['queries', 'keys'],
  };
  const inputs = Object.entries(shapes).map(([name, dims]) => ({ name, type: 'float32', dims }));
  return {
    name: `attention over several chunks, with heads of ${size} and ${width}`,
    graph: { opset: 23, inputs, nodes: nodesOf(['Attention', 'q k v mask', 'y']) },
    runs,
    toleranceOfMax: 1e-5,
  };
}

export default [halves(), nibbles(), bytes(), attention(16, 80), attention(5, 7)];
