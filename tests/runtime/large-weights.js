// 4-bit products in a model that is large enough for their activations to be rounded to 16 bits.

import assert from 'node:assert/strict';
import { extremes, layer, nibbles, product, random, scales } from '../operators/quantised.js';
import { completeCase } from '../support/describe-cases.js';
import '../support/dirty-memory.js';
import { runCases } from '../support/run-cases.js';

function fourBits(name, depth, columns, block, hasZeroPoints, rowCounts) {
  const blocks = Math.ceil(depth / block);
  const [q, s] = [extremes([columns, blocks, block], 'uint8', 0, 15), scales([columns, blocks])];
  const z = hasZeroPoints && extremes([columns, blocks], 'uint8', 0, 15);
  const weight = (k, n) => {
    const own = n * blocks + Math.floor(k / block);
    return (q.data[n * blocks * block + k] - (z ? z.data[own] : 8)) * s.data[own];
  };
  // One block of each row is far larger than the others, which must keep their own precision.
  const row = (rows) => {
    const x = random([rows, depth]);
    return { ...x, data: x.data.map((value, k) => (k % depth < 32 ? 30 * value : value)) };
  };
  const node = ['com.microsoft.MatMulNBits', z ? 'x q s z' : 'x q s', 'y', { K: depth, N: columns, block_size: block }];
  const constants = { q: nibbles(q), s, ...(z && { z: nibbles(z) }) };
  const feeds = rowCounts.map((rows) => ({ x: row(rows) }));
  return layer(name, ['wide_nibble_gemm'], constants, [node], feeds, ({ x }) => product(x, columns, weight), {
    toleranceOfMax: 5e-5,
  });
}

export async function assertWideProducts(build) {
  const matrix = fourBits('a matrix that is read 64 times', 512, 256, 32, false, [1, 3, 7]);
  const [node] = matrix.graph.nodes;
  for (let k = 1; k < 64; ++k) {
    const x = k === 1 ? 'x' : `x${k - 1}`;
    matrix.graph.nodes.push(
      { op: 'Sin', inputs: [x], outputs: [`x${k}`] },
      { ...node, name: `y${k}`, inputs: node.inputs.with(0, `x${k}`), outputs: [`y${k}`] },
    );
  }
  matrix.graph.outputs = ['y', ...Array.from({ length: 63 }, (_, k) => `y${k + 1}`)];
  const cases = [matrix, fourBits('ragged, with zero points', 250, 267, 64, true, [2, 4, 93])];
  const outcomes = [];
  await runCases(cases.map(completeCase), build, (_, outcome) => outcomes.push(outcome));
  assert.deepEqual(outcomes, [{ result: 'passed' }, { result: 'passed' }]);
}
