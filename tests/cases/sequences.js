// Sequences whose length is known only at run time.
import { nodesOf } from '../operators/single.js';
import { tensor } from '../support/tensors.js';

const long = (value) => tensor([], [value], 'int64');

/** Appends the first 1, 2, 3... elements of x to a list. */
const body = {
  inputs: [{ name: 'trip' }, { name: 'going' }, { name: 'before' }],
  constants: [
    { name: 'zeros', ...tensor([1], [0], 'int64') },
    { name: 'ones', ...tensor([1], [1], 'int64') },
  ],
  nodes: nodesOf(
    ['Add', 'trip ones', 'end'],
    ['Slice', 'x zeros end', 'part'],
    ['SequenceInsert', 'before part', 'after'],
  ),
  outputs: ['going', 'after'],
};

const run = (trips, place, all, chosen, others) => ({
  feeds: { x: tensor([3], [5, 6, 7]), trips: long(trips), place: long(place) },
  expected: {
    length: long(trips),
    ...Object.fromEntries(
      Object.entries({ all, chosen, others }).map(([name, list]) => [name, tensor([list.length], list)]),
    ),
  },
});

const appended = (trips, y) => ({
  feeds: { x: tensor([2], [1, 2]), trips: long(trips) },
  expected: { y: tensor([trips + 1, 2], y), last: tensor([2], y.slice(-2)) },
});

/** Too many parts for a list. With `width` 2 the last one is shorter. */
function longSplit(width) {
  const x = Array.from({ length: 3001 }, (_, k) => k);
  const floats = (values) => tensor([values.length], values);
  return {
    name: `thousands of parts of width ${width}`,
    graph: {
      constants: Object.entries({ width, third: 2, last: -1 }).map(([name, value]) => ({ name, ...long(value) })),
      nodes: nodesOf(
        ['SplitToSequence', 'x width', 'parts'],
        ['SequenceLength', 'parts', 'count'],
        ['SequenceAt', 'parts third', 'early'],
        ['SequenceAt', 'parts last', 'late'],
        ['ConcatFromSequence', 'parts', 'whole', { axis: 0 }],
      ),
    },
    runs: [
      {
        feeds: { x: floats(x) },
        expected: {
          count: long(Math.ceil(x.length / width)),
          early: floats(x.slice(2 * width, 3 * width)),
          late: floats([3000]),
          whole: floats(x),
        },
      },
    ],
  };
}

export default [
  longSplit(1),
  longSplit(2),
  {
    name: 'a loop that only appends to a list, which starts with one element',
    graph: {
      constants: [{ name: 'end', ...long(-1) }],
      nodes: nodesOf(
        ['SequenceConstruct', 'x', 'start'],
        [
          'Loop',
          'trips  start x',
          'list unused',
          {
            body: {
              inputs: [{ name: 'trip' }, { name: 'going' }, { name: 'before' }, { name: 'value' }],
              nodes: nodesOf(['Add', 'value value', 'double'], ['SequenceInsert', 'before double', 'after']),
              outputs: ['going', 'after', 'double'],
            },
          },
        ],
        ['ConcatFromSequence', 'list', 'y', { axis: 0, new_axis: 1 }],
        ['SequenceAt', 'list end', 'last'],
      ),
    },
    runs: [appended(2, [1, 2, 2, 4, 4, 8]), appended(0, [1, 2])],
  },
  {
    name: 'a loop appends tensors of growing size, and the list is joined, indexed and shortened',
    graph: {
      nodes: nodesOf(
        ['SequenceEmpty', '', 'empty'],
        ['Loop', 'trips  empty', 'list', { body }],
        ['SequenceLength', 'list', 'length'],
        ['ConcatFromSequence', 'list', 'all', { axis: 0 }],
        ['SequenceAt', 'list place', 'chosen'],
        ['SequenceErase', 'list place', 'rest'],
        ['ConcatFromSequence', 'rest', 'others', { axis: 0 }],
      ),
    },
    runs: [
      run(3, 1, [5, 5, 6, 5, 6, 7], [5, 6], [5, 5, 6, 7]),
      run(2, -2, [5, 5, 6], [5], [5, 6]),
      { feeds: run(2, 2, [], [], []).feeds, rejects: 'out of range' },
    ],
  },
];
