// The package says and writes what the native program does, to the byte.

import assert from 'node:assert/strict';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { SCALED } from '../cli/fixtures.js';
import { CONVERT_MODEL, NATIVE_CONVERTER, ROOT, runProgram, scratchFolder, writeGraph } from '../support/convert.js';
import { assertSameAsNative } from './installed.js';

const model = writeGraph(SCALED);
const digits = join(ROOT, 'examples/digits/digits.onnx');
const folder = scratchFolder();
const loop = join(folder, 'loop.onnx');
symlinkSync(loop, loop);

function file(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

for (const [name, status, args] of [
  ['--help', 0, ['--help']],
  ['--inspect', 0, [digits, '--inspect']],
  ['no arguments', 2, []],
  ['an unknown flag', 2, [model, '--fast']],
  ['a size beyond 32 bits', 2, [model, '--dim', 'batch=-4294967295']],
  ['a missing file', 1, ['modèle 🙂.onnx']],
  ['a folder as the model', 1, [folder]],
  ['a link to itself', 1, [loop]],
  ['a name that is too long', 1, [`${'x'.repeat(300)}.onnx`]],
  ['a file as a folder', 1, [join(model, 'model.onnx')]],
  ['garbage', 1, [file('garbage.onnx', 'not a model')]],
  ['broken JSON', 1, [file('broken.json', Buffer.from('{"format": "\xff', 'latin1'))]],
  [
    'an unsupported operator',
    1,
    [writeGraph({ ...SCALED, nodes: [{ op: 'RegexFullMatch', inputs: ['x'], outputs: ['y'] }] })],
  ],
  ['a tensor of more than 2^32 bytes', 1, [model, '--dim', 'batch=1431655766']],
  ['a constant of the wrong shape', 1, [model, '--constant', 'scale=[1,2]']],
  ['an output that is a file', 1, [model, '-o', model]],
]) {
  test(name, async () => assert.equal((await assertSameAsNative(args)).status, status));
}

for (const [path, ...flags] of [
  [digits, '--emit-source', '--report'],
  [digits, '--weights', 'int8', '--inline'],
  [model, '--profile', '--json'],
]) {
  test(`GPU folders with ${flags.join(' ')}`, async () => {
    const { files } = await assertSameAsNative([path, '-o', 'out', '--backend', 'webgpu,webgl', ...flags]);
    assert.match(files['out/index.js'], /webgpu/);
  });
}

test('--to-json', async () => {
  const { files } = await assertSameAsNative([digits, '--to-json', 'digits.json']);
  assert.ok('digits.json' in files && 'digits.0.npy' in files);
});

test('a summary that cannot be printed', async () => {
  for (const program of [NATIVE_CONVERTER, CONVERT_MODEL]) {
    const { status, stderr } = await runProgram('/bin/sh', ['-c', 'exec "$0" --version >/dev/full', program]);
    assert.deepEqual([status, stderr], [1, 'convert-model: cannot print the summary: No space left on device\n']);
  }
});
