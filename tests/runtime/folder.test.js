// The files of a converted folder.

import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { convert, ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { seeded, tensor } from '../support/tensors.js';
import { importFolder } from './hosts.js';

const NAMES = [
  '__proto__',
  'constructor',
  `it's "quoted" \\`,
  '*/ throw 1 /*',
  '</script><!--',
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the point of this name
  '`${process.exit(1)}`',
  'two\nlines\u2028',
  '{} {0} $& {{name}}',
  '名前 😀',
];
const rotated = (i) => `${NAMES[(i + 1) % NAMES.length]}${i === 0 ? '' : ' '}`;

const hostile = await convert(
  {
    // "__proto__" is an input and an output.
    inputs: NAMES.map((name, i) => ({ name: i === 1 ? 'toString' : name, type: 'float32', dims: [name] })),
    nodes: NAMES.map((name, i) => ({ op: 'Neg', name, inputs: [i === 1 ? 'toString' : name], outputs: [rotated(i)] })),
    outputs: ['__proto__', ...NAMES.map((_, i) => rotated(i))],
  },
  ['--profile', '--emit-source'],
);
const textOf = (folder, name) => readFileSync(join(folder, name), 'utf8');

test('names stay data', async () => {
  const model = await (await importFolder(hostile)).load();
  assert.deepEqual(model.inputNames, NAMES.with(1, 'toString'));
  assert.deepEqual(
    model.inputMetadata.flatMap(({ shape }) => shape),
    NAMES,
  );
  const entries = model.inputNames.map((name, i) => [name, tensor([1], [i + 1])]);
  const feeds = Object.fromEntries(entries);
  const expected = [entries[0], ...NAMES.map((_, i) => [rotated(i), tensor([1], [-i - 1])])];
  for (const outputs of [await model.run(feeds), await model.run(feeds, model.outputNames), model.runSync(feeds, {})]) {
    assert.deepEqual(Object.entries(outputs), expected);
    assert.equal(Object.getPrototypeOf(outputs), Object.prototype);
  }
  for (const missing of [0, 1]) {
    await assert.rejects(model.run(Object.fromEntries(entries.toSpliced(missing, 1))), { message: /is missing/ });
  }
  const labels = model.profile().flatMap(({ nodes }) => nodes);
  assert.ok(labels.some((label) => label.includes('*/ throw 1 /*')));
  assert.doesNotMatch(textOf(hostile, 'index.js'), /<\/script|<!--|[^\n -~]/);
});

test('a name that is not UTF-8 is shown with a replacement character, unless two would then be one', async () => {
  const field = (number, ...parts) => {
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1')));
    return Buffer.concat([Buffer.of((number << 3) | 2, bytes.length), bytes]);
  };
  const floatScalar = (number, name) => field(number, field(1, name), field(2, field(1, [8, 1], field(2))));
  const onnx = (a, b) => {
    const add = field(1, field(1, a), field(1, b), field(2, 'y'), field(4, 'Add'));
    const graph = field(7, add, floatScalar(11, a), floatScalar(11, b), floatScalar(12, 'y'));
    const path = join(scratchFolder(), 'latin.onnx');
    writeFileSync(path, Buffer.concat([Buffer.of(8, 8), graph, field(8, [16, 17])]));
    return path;
  };
  const model = await (await importFolder(await convert(onnx('caf\xe9', 'b')))).load();
  assert.deepEqual((await model.run({ 'caf\ufffd': { data: [1] }, b: { data: [2] } })).y, tensor([], [3]));
  await assert.rejects(convert(onnx('caf\xe9', 'caf\xe8')), { status: 1, message: /not UTF-8/ });
});

test('model.json lists every file, and its steps refer to its tensors', () => {
  const plan = JSON.parse(textOf(hostile, 'model.json'));
  const files = readdirSync(hostile, { recursive: true }).filter((name) => statSync(join(hostile, name)).isFile());
  assert.deepEqual(plan.files, files.sort());
  assert.ok(files.some((name) => name.startsWith('source/')));
  assert.deepEqual(plan.inputs[0], { name: '__proto__', type: 'float32', shape: ['__proto__'] });
  const { steps, tensors } = plan.backends.wasm;
  assert.ok(steps.length > 0);
  for (const step of steps) for (const id of [...step.inputs, ...step.outputs]) assert.equal(tensors[id].id, id);
});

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
const digits = await convert({
  inputs: [{ name: 'image', type: 'float32', dims: [1, 1, 28, 28] }],
  constants: [...stages.flatMap(({ constants }) => constants), { name: 'w', ...random([256, 10]) }],
  nodes: [
    ...stages.flatMap(({ nodes }) => nodes),
    { op: 'Linear', inputs: ['p2', 'w'], outputs: ['scores'] },
    { op: 'ArgMax', inputs: ['scores'], outputs: ['digit'], attributes: { axis: 1 } },
  ],
  outputs: ['scores', 'digit'],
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
  cpSync(hostile, join(project, 'hostile'), { recursive: true });
  cpSync(join(import.meta.dirname, 'usage.mts'), join(project, 'usage.mts'));
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', 'usage.mts'];
  const result = await runProgram(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd: project });
  assert.deepEqual(result, { status: 0, stdout: '', stderr: '' });
});
