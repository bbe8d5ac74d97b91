import { concat, conv, linear, lstm, sigmoid, tabulate } from '../operators/reference.js';
import { single } from '../operators/single.js';
import { seeded, tensor } from '../support/tensors.js';

const random = seeded(11);
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const rowsOf = ({ dims, data }) =>
  Array.from({ length: data.length / dims.at(-1) }, (_, row) => [
    ...data.subarray(row * dims.at(-1), (row + 1) * dims.at(-1)),
  ]);
const byRow = (x, work, dims = x.dims) => ({ y: tensor(dims, rowsOf(x).flatMap(work)) });
const loose = (item) => ({ ...item, toleranceOfMax: 1e-5 });

const product = (name, a, b) =>
  loose(single(name, 'MatMul', { inputs: { a, b }, expect: (feeds) => ({ y: linear(feeds.a, feeds.b) }) }));

function batched({ a, b }) {
  const [batches, rows, depth] = a.dims;
  const columns = b.dims[2];
  const element = ([n, i, j]) =>
    total(
      Array.from(
        { length: depth },
        (_, k) => a.data[(n * rows + i) * depth + k] * b.data[(n * depth + k) * columns + j],
      ),
    );
  return { y: tabulate([batches, rows, columns], element) };
}

function poisonedBatch() {
  const feeds = { a: random([3, 3, 5], 1, 2), b: random([3, 5, 6]) };
  feeds.b.data.fill(Number.NaN, 30, 60);
  feeds.b.data[29] = Infinity;
  return {
    name: "NaN in one matrix doesn't reach its neighbours",
    graph: { nodes: [{ op: 'MatMul', inputs: ['a', 'b'], outputs: ['y'] }] },
    runs: [{ feeds, expected: batched(feeds) }],
  };
}

function poisonedPadding() {
  const feeds = { a: random([5, 3], 1, 2), b: random([3, 2]) };
  const logarithms = tensor([5, 3], feeds.a.data.map(Math.log));
  return {
    name: "log(0) in a row's padding doesn't reach a product",
    graph: {
      nodes: [
        { op: 'Log', inputs: ['a'], outputs: ['l'] },
        { op: 'MatMul', inputs: ['l', 'b'], outputs: ['y'] },
      ],
    },
    runs: [{ feeds, expected: { y: linear(logarithms, feeds.b) } }],
  };
}

function reshapedProduct() {
  const feeds = { a: random([6, 4]), b: random([4, 8]) };
  const { data } = linear(feeds.a, feeds.b);
  const shapes = { wide: [3, 16], ragged: [16, 3], same: [2, 3, 8] };
  const entries = Object.entries(shapes);
  return {
    name: 'reshapes of a result that lies in layers',
    graph: {
      constants: entries.map(([name, dims]) => ({ name: `${name}_dims`, ...tensor([dims.length], dims, 'int64') })),
      nodes: [
        { op: 'MatMul', inputs: ['a', 'b'], outputs: ['p'] },
        ...entries.map(([name]) => ({ op: 'Reshape', inputs: ['p', `${name}_dims`], outputs: [name] })),
      ],
    },
    runs: [{ feeds, expected: Object.fromEntries(entries.map(([name, dims]) => [name, tensor(dims, data)])) }],
  };
}

const many = (dimsOf) => Object.fromEntries(Array.from({ length: 19 }, (_, k) => [`x${k}`, dimsOf(k)]));
const joined = (name, axis, dimsOf) =>
  single(`Concat of more parts than samplers, ${name}`, 'Concat', {
    inputs: many(dimsOf),
    attributes: { axis },
    expect: (feeds) => ({ y: concat(Object.values(feeds), axis) }),
  });

function convolution(name, x, filter, attributes) {
  const w = random(filter);
  const expect = (feeds) => ({ y: conv(feeds.x, w, undefined, attributes) });
  return loose(single(name, 'Conv', { inputs: { x }, constants: { w }, attributes, expect }));
}

function softmax(row) {
  const sum = total(row.map(Math.exp));
  return row.map((x) => Math.exp(x) / sum);
}

function standardised(row) {
  const mean = total(row) / row.length;
  const deviation = Math.sqrt(total(row.map((x) => (x - mean) ** 2)) / row.length + 1e-5);
  return row.map((x) => (x - mean) / deviation);
}

function runningSum(row) {
  let sum = 0;
  return row.map((x) => {
    sum += x;
    return sum;
  });
}

const alongRows = (op, x, work, { keeps = true, ...rest } = {}) =>
  loose(
    single(`${op} along ${x[1]}`, op, {
      inputs: { x },
      ...rest,
      expect: (feeds) => byRow(feeds.x, work, keeps ? feeds.x.dims : [feeds.x.dims[0], 1]),
    }),
  );
const lastAxis = { keeps: false, constants: { axes: tensor([1], [1], 'int64') } };
const LENGTHS = [1, 5001, 258];

function largeLstm() {
  const units = 590;
  const operands = ['x', 'w', 'r'];
  const feeds = { x: random([2, 1, 3]), w: random([1, 4 * units, 3]), r: random([1, 4 * units, 1], -0.1, 0.1) };
  const r = tabulate([1, 4 * units, units], ([, row]) => feeds.r.data[row]);
  const [y] = Object.values(lstm({ ...feeds, r }, 'forward', sigmoid));
  return {
    name: "an LSTM that doesn't fit a workgroup",
    graph: {
      constants: [{ name: 'dims', ...tensor([3], r.dims, 'int64') }],
      nodes: [
        { op: 'Expand', inputs: ['r', 'dims'], outputs: ['square'] },
        { op: 'LSTM', inputs: operands.with(2, 'square'), outputs: ['y'], attributes: { hidden_size: units } },
      ],
    },
    runs: [{ feeds, expected: { y } }],
  };
}

/** Many elements are equal, and of those the earlier must come first. */
function topK(length, k, largest) {
  const order = (row) => [...row.keys()].sort((i, j) => (largest ? row[j] - row[i] : row[i] - row[j])).slice(0, k);
  return single(`TopK of ${length}`, 'TopK', {
    inputs: { x: [2, length] },
    type: 'int32',
    constants: { k: tensor([1], [k], 'int64') },
    attributes: { largest },
    outputs: ['values', 'positions'],
    expect: ({ x }) => ({ positions: tensor([2, k], rowsOf(x).flatMap(order), 'int64') }),
  });
}

/** The first half of the updates hit nearby rows, often the same, and the others any. */
function scatter(reduction) {
  const [rows, count] = [3001, 4999];
  const targets = random([count, 1], 0, rows, 'int32').data.map((row, u) => (2 * u < count ? u + (row % 5) : row));
  const feeds = { x: random([rows, 2]), rows: tensor([count, 1], targets, 'int64'), updates: random([count, 2]) };
  const y = structuredClone(feeds.x);
  for (const [at, update] of feeds.updates.data.entries()) {
    const place = targets[at >> 1] * 2 + (at & 1);
    y.data[place] = reduction === 'add' ? y.data[place] + update : update;
  }
  const nodes = [{ op: 'ScatterND', inputs: Object.keys(feeds), outputs: ['y'], attributes: { reduction } }];
  return { name: `a long ScatterND, reduction ${reduction}`, graph: { nodes }, runs: [{ feeds, expected: { y } }] };
}

// Only large products get large tiles. Dynamic sizes count as large, which keeps these cases quick.
const tiled = (tiles, item) => ({ ...item, tiles });
const anyImages = (channels) => [[2, 1], channels, [9, 3], [11, 4]];
function batches(name, rows, columns) {
  const count = [2, 1];
  const depth = [37, 8];
  return loose(
    single(name, 'MatMul', { inputs: { a: [count, rows, depth], b: [count, depth, columns] }, expect: batched }),
  );
}

/** Whole weights up to 127, which every row and column reaches, lose nothing in 8 or 16 bits. */
function compressed(format) {
  const w = tabulate([128, 64], ([k, n]) => (k % 64 === n ? 127 : ((k * 31 + n * 17) % 255) - 127));
  const expect = ({ x }) => ({ y: linear(x, w) });
  const item = single(`--weights ${format}`, 'MatMul', { inputs: { x: [5, 128] }, constants: { w }, expect });
  return loose({ ...item, flags: ['--weights', format] });
}

export default [
  product('a product of many workgroups', [510, 35], [35, 381]),
  tiled('2 x 1', batches('products in tall tiles', 253, 30)),
  tiled('1 x 2', batches('products in wide tiles', 30, 189)),
  tiled('2 x 2', batches('products in tall and wide tiles', [127, 3], 125)),
  product('a long product of one row', [1, 1100], [1100, 7]),
  product(
    'a product of any sizes',
    [
      [1, 7, 0, 3],
      [9, 2, 4, 0],
    ],
    [
      [9, 2, 4, 0],
      [5, 33, 1, 2],
    ],
  ),
  single('products whose rows end inside a tile', 'MatMul', {
    inputs: { a: [5, [3, 1, 34], 6], b: [5, 6, 7] },
    expect: batched,
  }),
  compressed('f16'),
  compressed('int8'),
  poisonedBatch(),
  poisonedPadding(),
  reshapedProduct(),
  convolution('groups of whole quads', [2, 24, 5, 6], [36, 8, 3, 3], { group: 3, pads: [1, 0, 1, 2] }),
  tiled('2 x 1', convolution('a convolution in tall tiles', anyImages(3), [5, 3, 2, 3], {})),
  tiled('2 x 2', convolution('groups in tall and wide tiles', anyImages(24), [120, 12, 3, 1], { group: 2 })),
  joined('in whole quads', 1, (k) => [3, 4 + 4 * (k % 2)]),
  joined('across quads', 1, (k) => [3, 1 + (k % 5)]),
  joined('by rows', 0, (k) => [1 + (k % 3), 5]),
  single('Sum of more operands than samplers', 'Sum', {
    inputs: many(() => [7]),
    expect: (feeds) => ({ y: tabulate([7], ([k]) => total(Object.values(feeds).map(({ data }) => data[k]))) }),
  }),
  alongRows('ReduceSum', [3, LENGTHS], total, lastAxis),
  alongRows('ReduceSum', [1, 70001], total, lastAxis),
  alongRows('ReduceMax', [67, 1027], (row) => Math.max(...row), lastAxis),
  alongRows('Softmax', [3, LENGTHS], softmax),
  alongRows('Softmax', [70, 1027], softmax),
  alongRows('LayerNormalization', [5, 1027], standardised, { constants: { scale: tabulate([1027], () => 1) } }),
  alongRows('CumSum', [3, LENGTHS], runningSum, { constants: { axis: tensor([], [1], 'int64') } }),
  largeLstm(),
  topK(3001, 7, 1),
  topK([5, 1030, 513], 5, 0),
  scatter('none'),
  scatter('add'),
];
