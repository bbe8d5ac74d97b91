// Branches, loops, sequences and indices out of range. The values are worked out from the specification.

import { counting, floats, longs, of } from '../operators/example.js';

const node = (op, inputs, outputs, attributes) => ({ op, inputs, outputs: [outputs].flat(), attributes });
const constants = (tensors) => Object.entries(tensors).map(([name, tensor]) => ({ name, ...tensor }));
const body = (inputs, nodes, outputs) => ({ inputs: inputs.map((name) => ({ name })), nodes, outputs });
const vector = (name) => ({ name, type: 'float32', dims: ['n'] });

const runningSum = (attributes) =>
  node('Scan', ['zero', 'x'], ['total', 'sums'], {
    num_scan_inputs: 1,
    body: body(['sum', 'term'], [node('Add', ['sum', 'term'], 'next')], ['next', 'next']),
    ...attributes,
  });

export default [
  {
    name: 'If gives results of different sizes, and the graph goes on',
    graph: {
      nodes: [
        node('If', ['twice'], 'chosen', {
          then_branch: body([], [node('Concat', ['x', 'x'], 'both', { axis: 0 })], ['both']),
          else_branch: body([], [], ['x']),
        }),
        node('Neg', ['chosen'], 'y'),
      ],
    },
    runs: [
      { feeds: { x: counting(2), twice: of('bool', 1) }, expected: { y: floats([-1, -2, -1, -2]) } },
      { feeds: { x: counting(2), twice: of('bool', 0) }, expected: { y: floats([-1, -2]) } },
    ],
  },
  {
    name: 'Loop runs while its condition holds, grows a value and stacks another',
    graph: {
      constants: constants({ most: longs(5), yes: of('bool', 1), start: floats([0]), ten: floats([10]) }),
      nodes: [
        node('Loop', ['most', 'yes', 'x', 'start'], ['last', 'history', 'numbers'], {
          body: body(
            ['i', 'go', 'value', 'seen'],
            [
              node('Add', ['value', 'value'], 'doubled'),
              node('Concat', ['seen', 'doubled'], 'longer', { axis: 0 }),
              node('Less', ['doubled', 'ten'], 'small'),
            ],
            ['small', 'doubled', 'longer', 'i'],
          ),
        }),
      ],
    },
    runs: [
      {
        feeds: { x: floats([2]) },
        expected: { last: floats([16]), history: floats([0, 4, 8, 16]), numbers: longs([0, 1, 2]) },
      },
      { feeds: { x: floats([7]) }, expected: { last: floats([14]), history: floats([0, 14]), numbers: longs([0]) } },
      { feeds: { x: floats([-1]) }, expected: { last: floats([-32]), numbers: longs([0, 1, 2, 3, 4]) } },
    ],
  },
  {
    name: 'Scan over a length that is open, which may be 0',
    graph: { inputs: [vector('x')], constants: constants({ zero: floats(0) }), nodes: [runningSum()] },
    runs: [
      { feeds: { x: counting(4) }, expected: { total: floats(10), sums: floats([1, 3, 6, 10]) } },
      { feeds: { x: counting(0) }, expected: { total: floats(0), sums: floats([]) } },
    ],
  },
  {
    name: 'Scan backward along the second axis is unrolled',
    graph: {
      constants: constants({ zero: floats([0, 0]) }),
      nodes: [
        runningSum({
          scan_input_axes: [1],
          scan_input_directions: [1],
          scan_output_axes: [-1],
          scan_output_directions: [1],
        }),
      ],
    },
    runs: [
      {
        feeds: { x: counting(2, 3) },
        expected: {
          total: floats([6, 15]),
          sums: floats([
            [6, 5, 3],
            [15, 11, 6],
          ]),
        },
      },
    ],
  },
  {
    name: 'a Loop reverses a sequence',
    graph: {
      constants: constants({ front: longs(0) }),
      nodes: [
        node('SplitToSequence', ['x'], 'rows', { keepdims: 0 }),
        node('SequenceLength', ['rows'], 'length'),
        node('SequenceEmpty', [], 'empty'),
        node('Loop', ['length', '', 'empty'], 'reversed', {
          body: body(
            ['i', 'go', 'so far'],
            [node('SequenceAt', ['rows', 'i'], 'row'), node('SequenceInsert', ['so far', 'row', 'front'], 'longer')],
            ['go', 'longer'],
          ),
        }),
        node('SequenceErase', ['reversed'], 'shorter'),
        node('SequenceMap', ['shorter'], 'negated', {
          body: body(['element'], [node('Neg', ['element'], 'minus')], ['minus']),
        }),
        node('ConcatFromSequence', ['negated'], 'y', { axis: 1, new_axis: 1 }),
        node('SequenceAt', ['rows', 'which'], 'picked'),
      ],
    },
    runs: [
      {
        feeds: { x: counting(3, 2), which: longs(-2) },
        expected: {
          y: floats([
            [-5, -3],
            [-6, -4],
          ]),
          picked: floats([3, 4]),
        },
      },
    ],
  },
  {
    name: 'a size that depends on data feeds later operators',
    graph: {
      inputs: [vector('x')],
      constants: constants({ flat: longs([-1]) }),
      nodes: [
        node('NonZero', ['x'], 'places'),
        node('Reshape', ['places', 'flat'], 'indices'),
        node('Gather', ['x', 'indices'], 'kept'),
        node('Mul', ['kept', 'kept'], 'y'),
      ],
    },
    runs: [
      { feeds: { x: floats([0, 2, 0, -3]) }, expected: { y: floats([4, 9]) } },
      { feeds: { x: floats([0, 0]) }, expected: { y: floats([]) } },
    ],
  },
  {
    name: 'an index out of range rejects that run only',
    graph: { nodes: [node('Gather', ['x', 'indices'], 'y')] },
    runs: [
      { feeds: { x: counting(3), indices: longs([2, -3]) }, expected: { y: floats([3, 1]) } },
      { feeds: { x: counting(3), indices: longs([0, 3]) }, rejects: 'out of range' },
      { feeds: { x: counting(3), indices: longs([-4, 0]) }, rejects: 'out of range' },
      { feeds: { x: counting(3), indices: longs([1, 1]) }, expected: { y: floats([2, 2]) } },
    ],
  },
];
