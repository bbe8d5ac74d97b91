// Padding clamps its position and then drops what it has read, which must also work where there is nothing to read.

import { counting, floats, longs, of } from '../operators/example.js';

const constants = (tensors) => Object.entries(tensors).map(([name, value]) => ({ name, ...value }));
const padded = (x) => ({ op: 'Pad', inputs: [x, 'pads', 'filler'], outputs: ['padded'] });
const oneMoreRow = { pads: longs([0, 0, 1, 0]), filler: floats(9) };

export default [
  {
    name: 'of a selection that is empty follows no position',
    graph: {
      constants: constants(oneMoreRow),
      nodes: [{ op: 'Compress', inputs: ['x', 'keep'], outputs: ['kept'], attributes: { axis: 0 } }, padded('kept')],
    },
    runs: [
      { feeds: { x: counting(2, 2), keep: of('bool', [0, 0]) }, expected: { padded: floats([9, 9], [1, 2]) } },
      { feeds: { x: counting(2, 2), keep: of('bool', [0, 1]) }, expected: { padded: floats([3, 4, 9, 9], [2, 2]) } },
    ],
  },
  {
    name: 'of no rows, each longer than a page of memory, stays inside the heap',
    graph: {
      // An opset of its own keeps other cases' tensors from lying after this one's.
      opset: 14,
      inputs: [{ name: 'x', type: 'float32', dims: ['rows', 40000] }],
      constants: constants(oneMoreRow),
      nodes: [
        { op: 'Softmax', inputs: ['x'], outputs: ['shares'] },
        padded('shares'),
        { op: 'ReduceMax', inputs: ['padded'], outputs: ['y'], attributes: { keepdims: 0 } },
      ],
    },
    runs: [{ feeds: { x: floats([], [0, 40000]) }, expected: { y: floats(9) } }],
  },
  {
    name: "with a product as its filler doesn't become that product's epilogue",
    graph: {
      constants: constants({ w: counting(2, 3), at: longs([[1]]) }),
      nodes: [
        { op: 'MatMul', inputs: ['x', 'w'], outputs: ['product'] },
        { op: 'ScatterND', inputs: ['product', 'at', 'update'], outputs: ['y'] },
      ],
    },
    runs: [{ feeds: { x: floats([1, 10]), update: floats([-7]) }, expected: { y: floats([41, -7, 63]) } }],
  },
];
