// What a conversion takes in memory.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { NATIVE_CONVERTER, outputOf, ROOT, scratchFolder, writeGraph } from '../support/convert.js';
import { npyFile } from '../support/npy.js';

const WIDTH = 2048;
const LAYERS = 20;

test('weights that are transposed and then packed are held twice at most', async () => {
  const folder = scratchFolder();
  const graph = { inputs: [{ name: 'h0', type: 'float16', dims: [1, WIDTH] }], constants: [], nodes: [] };
  for (let k = 0; k < LAYERS; ++k) {
    const bits = new Uint16Array(WIDTH * WIDTH).fill(0x2000 + k);
    writeFileSync(join(folder, `w${k}.npy`), npyFile('<f2', [WIDTH, WIDTH], Buffer.from(bits.buffer)));
    graph.constants.push({ name: `w${k}`, file: `w${k}.npy` });
    graph.nodes.push({ op: 'Gemm', inputs: [`h${k}`, `w${k}`], outputs: [`h${k + 1}`], attributes: { transB: 1 } });
  }
  const model = writeGraph({ ...graph, outputs: [`h${LAYERS}`] }, join(folder, 'model.json'));
  const command = [
    join(ROOT, 'bench/measure_process.py'),
    NATIVE_CONVERTER,
    model,
    '-o',
    join(folder, 'out'),
    '--quiet',
  ];
  const copies = JSON.parse(await outputOf('python3', command)).peakBytes / (2 * WIDTH * WIDTH * LAYERS);
  assert.ok(copies < 2.5, `the peak is ${copies.toFixed(2)} times the weights`);
});
