// The package's converter has an address space of 4 GiB, of which a model takes several times its size.

import assert from 'node:assert/strict';
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder, summaryOf } from '../support/convert.js';
import { denseModel } from '../support/onnx.js';
import { encodeTensorProto } from '../support/test-data.js';

const WIDTH = 4096;
const LAYERS = 8;

let seed = 1;
/** Values of this size keep a product as large as its input. */
function randomValues(length) {
  const values = new Float32Array(length);
  for (let k = 0; k < length; ++k) {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0;
    values[k] = (seed / 2 ** 31) * Math.sqrt(3 / WIDTH);
  }
  return values;
}

function times(row, matrix) {
  const sums = new Float64Array(WIDTH);
  for (let k = 0; k < matrix.length; ++k) sums[k % WIDTH] += row[Math.floor(k / WIDTH)] * matrix[k];
  return Float32Array.from(sums);
}

test('a model of 500 MB converts, and gives the right results', async () => {
  const cwd = scratchFolder();
  const matrices = Array.from({ length: LAYERS }, () => randomValues(WIDTH * WIDTH));
  const x = randomValues(WIDTH).map((value) => 100 * value);
  writeFileSync(join(cwd, 'large.onnx'), denseModel(WIDTH, matrices));
  for (const [file, data] of Object.entries({ 'input_0.pb': x, 'output_0.pb': matrices.reduce(times, x) })) {
    writeFileSync(join(cwd, file), encodeTensorProto('', { type: 'float32', dims: [1, WIDTH], data }));
  }

  const { verified } = await summaryOf(['large.onnx', '--verify', '.'], { cwd });
  assert.equal(verified.runs.length, 2);
  assert.ok(statSync(join(cwd, 'large/weights.bin')).size > 500e6);
});
