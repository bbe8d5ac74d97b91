// The files of a converted folder.

import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { convert, scratchFolder } from '../support/convert.js';
import { seeded } from '../support/tensors.js';
import { assertTypeChecks } from '../support/type-check.js';

const textOf = (folder, name) => readFileSync(join(folder, name), 'utf8');

const random = seeded(1);
const stage = (i, input, channels, window) => ({
  constants: [
    { name: `w${i}`, ...random([channels[1], channels[0], 5, 5]) },
    { name: `b${i}`, ...random([channels[1]]) },
  ],
  nodes: [
    { op: 'Conv', inputs: [input, `w${i}`, `b${i}`], outputs: [`c${i}`], attributes: { pads: [2, 2, 2, 2] } },
    { op: 'Relu', inputs: [`c${i}`], outputs: [`r${i}`] },
    { op: 'MaxPool', inputs: [`r${i}`], outputs: [`p${i}`], attributes: { kernel_shape: window, strides: window } },
  ],
});
const stages = [stage(1, 'image', [1, 8], [2, 2]), stage(2, 'p1', [8, 16], [3, 3])];
/** The layers of the well-known MNIST network. */
const digits = await convert(
  {
    inputs: [{ name: 'image', type: 'float32', dims: [1, 1, 28, 28] }],
    constants: [...stages.flatMap(({ constants }) => constants), { name: 'w', ...random([256, 10]) }],
    nodes: [
      ...stages.flatMap(({ nodes }) => nodes),
      { op: 'Linear', inputs: ['p2', 'w'], outputs: ['scores'] },
      { op: 'ArgMax', inputs: ['scores'], outputs: ['digit'], attributes: { axis: 1 } },
    ],
    outputs: ['scores', 'digit'],
  },
  ['--emit-source'],
);

test('model.json lists every file, and its steps refer to its tensors', () => {
  const plan = JSON.parse(textOf(digits, 'model.json'));
  const files = readdirSync(digits, { recursive: true }).filter((name) => statSync(join(digits, name)).isFile());
  assert.deepEqual(plan.files, files.sort());
  assert.ok(files.some((name) => name.startsWith('source/')));
  assert.deepEqual(plan.inputs[0], { name: 'image', type: 'float32', shape: [1, 1, 28, 28] });
  const { steps, tensors } = plan.backends.wasm;
  assert.ok(steps.length > 0);
  for (const step of steps) for (const id of [...step.inputs, ...step.outputs]) assert.equal(tensors[id].id, id);
});

test('a small wasm-only index.js is at most 8 KB gzipped, and has nothing that keeps it from loading', () => {
  const script = textOf(digits, 'index.js');
  const { length } = gzipSync(script);
  assert.ok(length <= 8000, `${length} bytes`);
  assert.doesNotMatch(script, /new Worker|getContext|requestAdapter|\beval\(|\bimport\(|createObjectURL|\bdocument\b/);
  assert.ok(!readdirSync(digits).includes('worker.js'));
});

test('the types offer the names, allow any string, and catch mistakes', async () => {
  const project = scratchFolder();
  cpSync(digits, join(project, 'node_modules/digits'), { recursive: true });
  cpSync(join(import.meta.dirname, 'usage.mts'), join(project, 'usage.mts'));
  await assertTypeChecks(project);
});
