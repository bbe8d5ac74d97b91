// Formulas that read along another axis than they write, and what keeps them apart from sampling.
import { nodesOf, single } from '../operators/single.js';
import { seeded, sizeOf, tensor } from '../support/tensors.js';

const random = seeded(15);

/** With the last two axes swapped. */
function swapped({ type, dims, data }, change = (value) => value) {
  const [rows, columns] = dims.slice(-2);
  const values = Array.from({ length: sizeOf(dims) }, (_, at) => {
    const [row, column] = [at % rows, Math.floor(at / rows) % columns];
    return change(data[at - (at % (rows * columns)) + row * columns + column], row, column);
  });
  return tensor([...dims.slice(0, -2), columns, rows], values, type);
}

const transpose = (name, dims, type) =>
  single(name, 'Transpose', {
    inputs: { x: dims },
    type,
    attributes: { perm: [0, 2, 1] },
    expect: ({ x }) => ({ y: swapped(x) }),
  });

const [x, byRow, byColumn] = [random([1, 6, 7]), random([6]), random([7, 1])];
const withArithmetic = {
  name: 'a transpose with arithmetic, into a part of a Concat',
  graph: {
    nodes: nodesOf(
      ['Transpose', 'x', 'turned', { perm: [0, 2, 1] }],
      ['Mul', 'turned byRow', 'scaled'],
      ['Add', 'scaled byColumn', 'sum'],
      ['Concat', 'turned sum', 'y', { axis: 2 }],
    ),
  },
  runs: [
    {
      feeds: { x, byRow, byColumn },
      expected: {
        y: joinedRows(
          swapped(x),
          swapped(x, (value, row, column) => value * byRow.data[row] + byColumn.data[column]),
        ),
      },
    },
  ],
};

function joinedRows(left, right) {
  const rows = Array.from({ length: 7 }, (_, row) =>
    [left, right].flatMap(({ data }) => [...data.subarray(6 * row, 6 * row + 6)]),
  );
  return tensor([1, 7, 12], rows.flat());
}

const mirrored = (position, size) => Math.abs(((Math.abs(position) + size - 1) % (2 * size - 2)) - (size - 1));
const padding = (mode, source) =>
  single(`${mode} padding that may be wider than an open axis`, 'Pad', {
    inputs: { x: [2, [9, 2, 3]] },
    constants: { pads: tensor([4], [0, 5, 0, 2], 'int64') },
    attributes: { mode },
    expect: ({
      x: {
        dims: [, size],
        data,
      },
    }) => {
      const row = (r) => Array.from({ length: size + 7 }, (_, k) => data[r * size + source(k - 5, size)]);
      return { y: tensor([2, size + 7], [...row(0), ...row(1)]) };
    },
  });

export default [
  transpose('transposes of open sizes, around the edges of blocks', [
    [1, 2, 1, 3, 1],
    [1, 3, 67, 8, 130],
    [1, 5, 70, 2, 9],
  ]),
  transpose('a transpose of integers with few columns and many rows', [2, 1001, 5], 'int32'),
  withArithmetic,
  padding('reflect', mirrored),
  padding('wrap', (position, size) => ((position % size) + size) % size),
];
