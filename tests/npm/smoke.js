// node smoke.js [BACKENDS]: tries the package that is installed in the current folder. It needs only Node, on any system.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';

const backends = process.argv[2] ?? 'wasm';
const entry = createRequire(resolve('package.json')).resolve('netkiln');
const { convert, inspect } = await import(pathToFileURL(entry));

const folder = mkdtempSync(join(tmpdir(), 'netkiln modèles '));
after(() => rmSync(folder, { recursive: true, maxRetries: 5 }));
const model = join(folder, 'réseau.json');
const out = join(folder, 'web', 'réseau');
const graph = {
  format: 1,
  opset: 21,
  inputs: [{ name: 'x', type: 'float32', dims: ['batch', 2] }],
  constants: [{ name: 'w', type: 'float32', dims: [2, 2], data: [1, 2, 3, 4] }],
  nodes: [{ op: 'MatMul', inputs: ['x', 'w'], outputs: ['y'] }],
  outputs: ['y'],
};
writeFileSync(model, JSON.stringify(graph));

const commandLine = (...args) => spawnSync(process.execPath, [join(entry, '../cli.js'), ...args], { encoding: 'utf8' });

test('the command line converts and verifies a model, which then runs', async () => {
  const { status, stdout, stderr } = commandLine(model, '-o', out, '--backend', backends, '--verify', '--json');
  assert.equal(status, 0, stderr);
  const verified = JSON.parse(stdout).verified.runs.map(({ on }) => on.split(',')[0]);
  assert.equal([...new Set(verified)].join(), backends);

  const loaded = await (await import(pathToFileURL(join(out, 'index.js')))).load({ backend: 'wasm' });
  const { y } = await loaded.run({ x: { type: 'float32', dims: [1, 2], data: Float32Array.of(10, 1) } });
  await loaded.release();
  assert.deepEqual([...y.data], [13, 24]);
});

test('convert() replaces that folder, and inspect() reads a URL', async () => {
  mkdirSync(join(out, 'mine'), { recursive: true });
  const { files } = await convert(model, { output: out, backend: 'webgpu' });
  assert.deepEqual(readdirSync(out).sort(), [...Object.keys(files), 'mine'].sort());
  assert.deepEqual((await inspect(pathToFileURL(model))).outputs[0].shape, ['batch', 2]);
});

test('bad input is refused', () => {
  const { status, stderr } = commandLine(join(folder, 'missing.onnx'));
  assert.match(stderr, /^convert-model: .*missing\.onnx.*No such file or directory/);
  assert.equal(status, 1);
});
