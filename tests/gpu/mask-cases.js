// Models whose inputs and results are finite, but which have infinite constants or could start from one.

import { attend } from '../operators/attention.js';
import { at, tabulate } from '../operators/reference.js';
import { nodesOf } from '../operators/single.js';
import { seeded, tensor } from '../support/tensors.js';

const x = seeded(18)([5, 70], -9, -1);
const isSeen = ([row, column]) => column <= 13 * row;
const rowOf = (row) => [...x.data.subarray(70 * row, 70 * row + 13 * row + 1)];
const total = (row) => rowOf(row).reduce((sum, value) => sum + Math.exp(value), 0);
const shares = tabulate(x.dims, (index) => (isSeen(index) ? Math.exp(at(x, index)) / total(index[0]) : 0));

const CONSTANTS = {
  mask: tabulate(x.dims, (index) => (isSeen(index) ? 0 : -Infinity)),
  seen: tensor(x.dims, tabulate(x.dims, (index) => +isSeen(index)).data, 'bool'),
  lowest: tensor([], [-Infinity]),
  highest: tensor([], [Infinity]),
  two: tensor([], [2]),
  image: tensor([4], [1, 1, 5, 70], 'int64'),
};

function model(name, nodes, y, feeds = { x }) {
  const used = Object.entries(CONSTANTS).filter(([constant]) =>
    nodes.some(([, inputs]) => inputs.split(' ').includes(constant)),
  );
  const constants = used.map(([constant, value]) => ({ name: constant, ...value }));
  return { name, graph: { constants, nodes: nodesOf(...nodes) }, runs: [{ feeds, expected: { y } }] };
}

const largest = (values) => Math.max(...values);
const [q, k, v] = [
  [1, 1, 5, 4],
  [1, 1, 4, 70],
  [1, 1, 70, 3],
].map((dims) => seeded(dims[3])(dims));

export default [
  model(
    'a mask that is added and scaled',
    [
      ['Add', 'x mask', 'sum'],
      ['Mul', 'sum two', 'twice'],
      ['Div', 'twice two', 'scores'],
      ['Softmax', 'scores', 'y'],
    ],
    shares,
  ),
  model(
    'a mask that is chosen',
    [
      ['Where', 'seen x lowest', 'scores'],
      ['LogSoftmax', 'scores', 'logs'],
      ['Exp', 'logs', 'y'],
    ],
    shares,
  ),
  model(
    'a maximum under a mask',
    [
      ['Add', 'x mask', 'sum'],
      ['ReduceMax', 'sum', 'y', { keepdims: 0 }],
    ],
    tensor([], [largest([0, 1, 2, 3, 4].flatMap(rowOf))]),
  ),
  model(
    'a comparison with a mask',
    [
      ['Add', 'x mask', 'sum'],
      ['Greater', 'sum lowest', 'y'],
    ],
    CONSTANTS.seen,
  ),
  model(
    'infinite bounds',
    [
      ['Neg', 'x', 'positive'],
      ['Where', 'seen highest highest', 'bounds'],
      ['Sub', 'positive mask', 'far'],
      ['Min', 'far positive bounds', 'y'],
    ],
    tabulate(x.dims, (index) => -at(x, index)),
  ),
  model(
    'pooling over padding',
    [
      ['Reshape', 'x image', 'picture'],
      ['MaxPool', 'picture', 'y', { kernel_shape: [1, 3], pads: [0, 1, 0, 1] }],
    ],
    tabulate([1, 1, 5, 70], ([, , row, column]) =>
      largest(x.data.subarray(70 * row + Math.max(column - 1, 0), 70 * row + Math.min(column + 2, 70))),
    ),
  ),
  model(
    'attention under a mask',
    [
      ['MatMul', 'q k', 'products'],
      ['Add', 'products mask', 'scores'],
      ['Softmax', 'scores', 'weights'],
      ['MatMul', 'weights v', 'y'],
    ],
    attend(
      q,
      tabulate([1, 1, 70, 4], ([, , key, d]) => at(k, [0, 0, d, key])),
      v,
      (product, _batch, _head, ...index) => (isSeen(index) ? product : -Infinity),
    ),
    { q, k, v },
  ),
];
