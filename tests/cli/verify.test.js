import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { extremes } from '../operators/quantised.js';
import { browserPath } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { convertModel, scratchFolder, summaryOf, withSettings, writeGraph } from '../support/convert.js';
import { mockTool } from '../support/files.js';
import { assertGone } from '../support/processes.js';
import { seeded, tensor } from '../support/tensors.js';
import { encodeTensorProto } from '../support/test-data.js';
import { assertFails, SCALED } from './fixtures.js';

const random = seeded(4);
const model = writeGraph(SCALED);
const output = () => join(scratchFolder(), 'out');

/** Two data sets. The first goes by name and in another order; the second has no names. */
function testData(lastValue) {
  const folder = scratchFolder();
  const files = {
    'test_data_set_0/input_0': ['scale', tensor([], [2])],
    'test_data_set_0/input_1': ['x', tensor([1, 3], [1, -2, 3])],
    'test_data_set_0/output_0': ['y', tensor([1, 3], [2, 0, 6])],
    'test_data_set_1/input_0': ['', tensor([2, 3], [1, 2, 3, -4, -5, -6])],
    'test_data_set_1/input_1': ['', tensor([], [-1])],
    'test_data_set_1/output_0': ['', tensor([2, 3], [0, 0, 0, 4, 5, lastValue])],
  };
  for (const [file, [name, value]] of Object.entries(files)) {
    mkdirSync(join(folder, file, '..'), { recursive: true });
    writeFileSync(join(folder, `${file}.pb`), encodeTensorProto(name, value));
  }
  return folder;
}

test('right test data passes on both SIMD builds, and the summary says so', async () => {
  const { status, stdout, stderr } = await convertModel([model, '-o', output(), '--verify', testData(6)]);
  assert.deepEqual([status, stderr], [0, '']);
  for (const line of [
    /x +float32 +\[batch, 3\]/,
    /wasm +\d+ steps?, \d+ kernels? +working memory/,
    /index\.js +\d+\.\d kB/,
    /Verified against .*2 data sets/,
    /wasm, relaxed SIMD +largest error 0/,
    /wasm, SIMD128 +largest error 0/,
  ]) {
    assert.match(stdout, line);
  }
});

test('a wrong value is named, and nothing is written', async () => {
  const out = output();
  await assertFails([model, '-o', out, '--verify', testData(6.1)], 1, /set_1: output 'y' has 6 at position 5/);
  assert.ok(!existsSync(out));
});

test('test data that contradicts --constant is refused', () =>
  assertFails([model, '-o', output(), '--constant', 'scale=2', '--verify', testData(6)], 1, /set_1 gives 'scale'/));

test('seeded inputs meet the guards and stay inside tables, on every back end', async () => {
  const ints = (name, values) => ({ name, ...tensor([values.length], values, 'int64') });
  const picky = writeGraph({
    inputs: [
      { name: 'image', type: 'float32', dims: ['batch', 1, 'height', 'width'] },
      { name: 'signal', type: 'float16', dims: [null] },
      { name: 'kinds', type: 'int64', dims: ['batch', 'tokens'] },
    ],
    constants: [{ name: 'table', ...random([2, 5]) }, ints('frames', [7, 83])],
    nodes: [
      { op: 'SpaceToDepth', inputs: ['image'], outputs: ['tiles'], attributes: { blocksize: 32 } },
      { op: 'Reshape', inputs: ['signal', 'frames'], outputs: ['framed'] },
      { op: 'Gather', inputs: ['table', 'kinds'], outputs: ['embedded'] },
    ],
    outputs: ['tiles', 'framed', 'embedded'],
  });
  const [, ...gpus] = new Set(BUILDS.map((build) => build.backend));
  const flags = ['--verify', '--threads', '--backend', ['wasm', ...gpus].join()];
  const { verified } = await summaryOf([picky, '-o', output(), ...flags]);
  const wasm = ['relaxed SIMD', 'SIMD128', 'relaxed SIMD, 2 threads', 'SIMD128, 2 threads'].map((on) => `wasm, ${on}`);
  assert.deepEqual(
    verified.runs.map(({ milliseconds, ...run }) => ({ ...run, isTimed: milliseconds > 0 })),
    [...wasm, ...gpus].map((on) => ({ on, error: 0, notes: [], isTimed: true })),
  );
});

test('where no seeded input fits, it says what to do', () => {
  const reshaped = writeGraph({
    inputs: [
      { name: 'x', type: 'float32', dims: [35] },
      { name: 'shape', type: 'int64', dims: [2] },
    ],
    nodes: [{ op: 'Reshape', inputs: ['x', 'shape'], outputs: ['y'] }],
    outputs: ['y'],
  });
  return assertFails([reshaped, '-o', output(), '--verify'], 1, /found no inputs.*--verify DIR/s);
});

test('--weights shrinks the download, and its cost is reported', async () => {
  const dense = writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [2, 256] }],
    constants: [{ name: 'w', ...random([256, 256]) }],
    nodes: [{ op: 'MatMul', inputs: ['x', 'w'], outputs: ['y'] }],
    outputs: ['y'],
  });
  for (const [format, share, least, most, ...flags] of [
    ['f16', 0.51, 1e-5, 1e-3],
    ['int8', 0.27, 1e-3, 2e-2, '--threads'],
    ['int4', 0.17, 2e-2, 1e-1, '--activations', 'int8'],
  ]) {
    const { files, verified } = await summaryOf([dense, '-o', output(), '--weights', format, '--verify', ...flags]);
    assert.ok(files['weights.bin'] <= share * 4 * 256 * 256, `${format}: ${files['weights.bin']} bytes`);
    assert.ok(least < verified.costOfWeights && verified.costOfWeights < most, `${format}: ${verified.costOfWeights}`);
    assert.ok(verified.runs.every(({ error }) => error < 1e-5));
  }
});

test('the reference evaluator rounds the activations that MatMulNBits allows to be rounded', async () => {
  const attributes = { K: 256, N: 256, block_size: 32, accuracy_level: 4 };
  const graph = writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [4, 256] }],
    constants: [
      { name: 'q', ...extremes([256, 8, 16], 'uint8', 0, 255) },
      { name: 's', ...random([256, 8]) },
    ],
    nodes: [{ op: 'com.microsoft.MatMulNBits', inputs: ['x', 'q', 's'], outputs: ['y'], attributes }],
    outputs: ['y'],
  });
  const { verified } = await summaryOf([graph, '-o', output(), '--verify']);
  assert.equal(verified.runs.length, 2);
  for (const { error } of verified.runs) assert.ok(error < 1e-5, `an error of ${error}`);
});

test('a browser that a script starts, without exec, ends with the verification', async () => {
  const noted = join(scratchFolder(), 'pid');
  const browser = mockTool('browser', `'${browserPath()}' "$@" & echo $! > '${noted}'; wait`);
  const args = [writeGraph(SCALED), '-o', join(scratchFolder(), 'out'), '--backend', 'webgl', '--verify'];
  await summaryOf(args, withSettings({ NETKILN_BROWSER: browser }));
  await assertGone([Number(readFileSync(noted, 'utf8'))]);
});
