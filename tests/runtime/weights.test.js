// What weights cost in the download and in memory.

import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { extremes, lookup, product, random, scales } from '../operators/quantised.js';
import { convert } from '../support/convert.js';
import { runOnce } from '../support/session.js';
import { assertOutputs, tensor } from '../support/tensors.js';

const [ROWS, COLUMNS] = [1024, 384];
const node = (op, inputs, output, attributes) => ({ op, inputs: inputs.split(' '), outputs: [output], attributes });
const transposed = ({ data }, type) => ({
  type,
  dims: [COLUMNS, ROWS],
  data: data.map((_, k) => data[(k % ROWS) * COLUMNS + Math.floor(k / ROWS)]),
});

/** The stacks, the module's own data and the activations. */
const OTHER_MEMORY = 6 * 65536;

async function assertStoredOnce(t, graph, bytes, feeds, expected) {
  const inputs = Object.entries(feeds).map(([name, { type, dims }]) => ({ name, type, dims }));
  const folder = await convert({ inputs, outputs: Object.keys(expected), ...graph });
  const memories = t.mock.method(WebAssembly, 'Memory');
  assertOutputs(await runOnce(folder, feeds), expected, 1e-5);
  const { size } = statSync(join(folder, 'weights.bin'));
  assert.ok(size <= 1.05 * bytes, `${size} bytes to download, for ${bytes}`);
  const held = memories.mock.calls.at(-1).result.buffer.byteLength;
  assert.ok(bytes <= held && held <= 1.05 * bytes + OTHER_MEMORY, `${held} bytes in memory, for ${bytes}`);
}

const ids = tensor([2], [5, ROWS - 1], 'int64');

test('float32 weights that a lookup and two products read, one of them from a transposed copy', async (t) => {
  const table = random([ROWS, COLUMNS]);
  const rows = lookup(ids, COLUMNS, (row, column) => table.data[row * COLUMNS + column]);
  const x = random([9, COLUMNS]);
  const timesTable = (left) => product(left, ROWS, (k, n) => table.data[n * COLUMNS + k]);
  const graph = {
    constants: [
      { name: 'table', ...table },
      { name: 'copy', ...transposed(table, 'float32') },
    ],
    nodes: [
      node('Gather', 'table ids', 'rows'),
      node('MatMul', 'rows copy', 'y'),
      node('Gemm', 'x table', 'z', { transB: 1 }),
    ],
  };
  await assertStoredOnce(t, graph, 4 * ROWS * COLUMNS, { ids, x }, { y: timesTable(rows), z: timesTable(x) });
});

test('4-bit weights that are tied, and held by both branches of an If', async (t) => {
  const [q, s] = [extremes([ROWS, COLUMNS], 'int8', -8, 7), scales([ROWS, COLUMNS / 32])];
  const weight = (row, column) => q.data[row * COLUMNS + column] * s.data[(row * COLUMNS + column) >> 5];
  const branch = (own, last) => ({
    constants: [
      { name: `${own}q`, ...q, type: 'int4' },
      { name: `${own}s`, ...s },
    ],
    nodes: [
      node('DequantizeLinear', `${own}q ${own}s`, `${own}w`, { axis: 1, block_size: 32 }),
      node('Gather', `${own}w ids`, `${own}rows`),
      node('Gemm', `${own}rows ${own}w`, `${own}y`, { transB: 1 }),
      node(last, `${own}y`, `${own}z`),
    ],
    outputs: [`${own}z`],
  });
  const nodes = [node('If', 'first', 'y', { then_branch: branch('a', 'Neg'), else_branch: branch('b', 'Identity') })];
  const y = product(lookup(ids, COLUMNS, weight), ROWS, (k, n) => weight(n, k));
  const bytes = (ROWS * COLUMNS) / 2 + 4 * s.data.length;
  await assertStoredOnce(t, { nodes }, bytes, { ids, first: tensor([], [0], 'bool') }, { y });
});

test('2-bit weights, which stay in 2 bits', async (t) => {
  const [q, s] = [extremes([ROWS, COLUMNS / 128, 32], 'uint8', 0, 255), scales([ROWS, COLUMNS / 128])];
  const weight = (k, n) =>
    (((q.data[(n * COLUMNS + k) >> 2] >> (2 * (k % 4))) & 3) - 2) * s.data[(n * COLUMNS + k) >> 7];
  const x = random([3, COLUMNS]);
  const graph = {
    constants: [
      { name: 'q', ...q },
      { name: 's', ...s },
    ],
    nodes: [node('com.microsoft.MatMulNBits', 'x q s', 'y', { K: COLUMNS, N: ROWS, bits: 2, block_size: 128 })],
  };
  await assertStoredOnce(t, graph, q.data.length + 4 * s.data.length, { x }, { y: product(x, ROWS, weight) });
});
