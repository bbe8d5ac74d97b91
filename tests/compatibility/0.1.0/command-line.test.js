// A script that drives convert-model.

import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { convertModel, scratchFolder } from '../today.js';
import {
  assertDense,
  assertHas,
  assertOutputs,
  convert,
  DENSE,
  denseRun,
  fixture,
  importFrom,
  ROUNDING,
  succeed,
} from './common.js';

const DATA = fixture('model/data');
/** A GPU back end converts without a compiler, so it stands in wherever nothing is run. */
const QUICK = ['--backend', 'webgpu'];
const INPUTS = [
  { name: 'x', type: 'float32', shape: ['batch', 32] },
  { name: 'scale', type: 'float32', shape: [] },
  { name: 'count', type: 'int32', shape: [2] },
];
const OUTPUTS = [
  { name: 'y', type: 'float32', shape: ['batch', 32] },
  { name: 'next', type: 'int32', shape: [2] },
];

const json = async (args, options) => JSON.parse(await succeed([...args, '--json'], options));
const summaryOf = (flags, model = DENSE) => json([model, '-o', join(scratchFolder(), 'out'), ...flags]);
const load = async (folder, options) => (await importFrom(folder)).load(options);
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
const contentOf = (folder) =>
  Object.fromEntries(filesIn(folder).map((name) => [name, readFileSync(join(folder, name))]));

function writeGraph(graph) {
  const path = join(scratchFolder(), 'graph.json');
  writeFileSync(path, JSON.stringify({ format: 1, opset: 21, ...graph }));
  return path;
}

async function assertFails(status, args, options) {
  const outcome = await convertModel(args, { cwd: scratchFolder(), ...options });
  assert.deepEqual([outcome.status, outcome.stdout], [status, ''], args.join(' '));
  assert.notEqual(outcome.stderr, '');
  return outcome.stderr;
}

function assertVerified({ runs }, count, largestError) {
  assert.ok(runs.length >= count);
  for (const { on, error, notes } of runs) {
    assert.equal(typeof on, 'string');
    assert.ok(typeof error === 'number' && error <= largestError, `${on}: ${error}`);
    assert.ok(Array.isArray(notes));
  }
}

test('the defaults, --verify and every key of the summary', async () => {
  const cwd = scratchFolder();
  const summary = await json([DENSE, '--verify'], { cwd });
  assertHas(summary, { model: DENSE, folder: 'dense', inputs: INPUTS, outputs: OUTPUTS });
  assert.deepEqual(Object.keys(summary.backends), ['wasm']);
  const { steps, kernels, workingBytes, weightBytes } = summary.backends.wasm;
  assert.ok([steps, kernels].every((count) => Number.isInteger(count) && count > 0));
  assert.equal(workingBytes, null);
  assert.ok(weightBytes >= 32 * 32 * 4);

  const folder = join(cwd, 'dense');
  assert.deepEqual(
    summary.files,
    Object.fromEntries(filesIn(folder).map((name) => [name, statSync(join(folder, name)).size])),
  );
  for (const name of [
    'index.js',
    'index.d.ts',
    'image.js',
    'workerd.js',
    'weights.bin',
    'package.json',
    'model.json',
  ]) {
    assert.ok(summary.files[name] > 0, name);
  }
  assertHas(summary.verified, { against: 'the reference evaluator', dataSets: 1, tolerance: 0.001 });
  assertVerified(summary.verified, 2, 0.001);
  await assertDense(await load(folder));
});

test('--verify DIR, --threads, --profile, --emit-source, --report, --kernels tuned and --weights f16', async () => {
  const flags = ['--threads', '--profile', '--emit-source', '--report', '--kernels', 'tuned', '--weights', 'f16'];
  const { folder, files, verified } = await summaryOf([...flags, '--verify', DATA]);
  assertHas(verified, { against: DATA, dataSets: 2, tolerance: 0.005 });
  assertVerified(verified, 3, 0.005);
  assert.ok(verified.costOfWeights > 0 && verified.costOfWeights < 0.01);
  assert.ok(files['weights.bin'] < 32 * 32 * 3);
  assert.match(readFileSync(join(folder, 'report.html'), 'utf8'), /<html/i);
  assert.ok(filesIn(join(folder, 'source')).some((name) => name.endsWith('.cpp')));
  const model = await load(folder, { threads: 2 });
  await model.run(denseRun().feeds);
  assert.equal(model.threads, 2);
  assert.ok(model.profile().length > 0);
  await model.release();
});

test('--kernels eigen, --inline, --dim and --constant', async () => {
  const bound = ['--dim', 'batch=2', '--constant', 'scale=2', '--constant', `count=${fixture('model/count.npy')}`];
  const { folder, inputs, backends } = await summaryOf(['--kernels', 'eigen', '--inline', ...bound]);
  assertHas(inputs, [{ name: 'x', shape: [2, 32] }]);
  assert.ok(backends.wasm.workingBytes > 0);
  const alone = scratchFolder();
  await cp(join(folder, 'index.js'), join(alone, 'index.mjs'));
  const model = await (await importFrom(alone, 'index.mjs')).load();
  const { feeds, expected } = denseRun();
  assertOutputs(await model.run({ x: { data: feeds.x.data } }), expected, ROUNDING);
  assertOutputs(await model.run(feeds), expected, ROUNDING);
  await assert.rejects(model.run({ ...feeds, scale: { data: [3] } }), { code: 'BAD_FEED' });
});

test('--backend keeps its order, and --weights shrinks the download', async () => {
  const sizes = [];
  for (const weights of ['f32', 'f16', 'int8']) {
    const { backends, files } = await summaryOf(['--backend', 'webgpu,webgl', '--weights', weights]);
    assert.deepEqual(Object.keys(backends), ['webgpu', 'webgl']);
    const isWeights = ([name]) => name.includes('weights');
    sizes.push(
      Object.entries(files)
        .filter(isWeights)
        .reduce((sum, [, bytes]) => sum + bytes, 0),
    );
  }
  assert.ok(sizes[0] > sizes[1] && sizes[1] > sizes[2], `${sizes}`);
});

test('--shape and --constant take every form, and split at the last =', async () => {
  const shaped = await summaryOf([...QUICK, '--shape', 'x=3,32', '--shape', 'scale=', '--constant', 'count=[3, 4]']);
  assertHas(shaped.inputs, [{ shape: [3, 32] }, { shape: [] }]);
  const fromFile = await summaryOf([...QUICK, '--constant', `x=${join(DATA, 'test_data_set_0/input_0.pb')}`]);
  assertHas(fromFile.outputs[0], { name: 'y', shape: [1, 32] });

  const odd = writeGraph({
    inputs: [
      { name: 'a=b', type: 'float32', dims: [null] },
      { name: 'c', type: 'float32', dims: ['n=m', 'open'] },
      { name: 'd=e', type: 'float32', dims: [] },
    ],
    nodes: [
      { op: 'Add', inputs: ['a=b', 'd=e'], outputs: ['sum'] },
      { op: 'Concat', inputs: ['c', 'c'], outputs: ['twice'], attributes: { axis: 1 } },
    ],
    outputs: ['sum', 'twice'],
  });
  const { outputs } = await json([odd, '--inspect', '--shape', 'a=b=5', '--dim', 'n=m=4', '--constant', 'd=e=1']);
  assert.deepEqual([outputs[0].shape, outputs[1].shape[0]], [[5], 4]);
  assert.match(outputs[1].shape[1], /open/);
});

test('--inspect converts nothing, and succeeds where a back end lacks something', async () => {
  const cwd = scratchFolder();
  const summary = await json([DENSE, '--inspect'], { cwd });
  assertHas(summary, {
    model: DENSE,
    opset: 21,
    inputs: INPUTS,
    outputs: OUTPUTS,
    lacks: { wasm: [], webgl: [], webgpu: [] },
  });
  assertHas(
    summary.operators.find(({ name }) => name === 'MatMul'),
    { count: 1, supported: true },
  );
  assert.match(await succeed([DENSE, '--inspect', '--quiet'], { cwd }), /MatMul/);
  assert.deepEqual(readdirSync(cwd), []);

  const unknown = writeGraph({ nodes: [{ op: 'example.Unknown', inputs: [], outputs: ['y'] }], outputs: ['y'] });
  const { operators, lacks } = await json([unknown, '--inspect']);
  assertHas(operators, [{ name: 'example.Unknown', count: 1, supported: false }]);
  for (const backend of ['wasm', 'webgl', 'webgpu']) assert.match(lacks[backend][0], /example\.Unknown/);
  await assertFails(1, [unknown]);
});

test('--to-json writes the model as it is, and replaces only a graph or an empty file', async () => {
  const folder = scratchFolder();
  const graph = join(folder, 'graph.json');
  writeFileSync(graph, '');
  writeFileSync(join(folder, 'graph.0.npy'), 'mine');
  assertHas(await json([DENSE, '--to-json', graph, '--dim', 'batch=1']), { model: DENSE, graph });
  await succeed([DENSE, '--to-json', graph]);
  assert.deepEqual(readdirSync(folder).sort(), ['graph.0.npy', 'graph.1.npy', 'graph.json']);
  assert.equal(readFileSync(join(folder, 'graph.0.npy'), 'utf8'), 'mine');
  assertHas(await json([graph, '--inspect']), { inputs: INPUTS, outputs: OUTPUTS });

  writeFileSync(graph, '{ "mine": true }');
  await assertFails(1, [DENSE, '--to-json', graph]);
  assert.equal(readFileSync(graph, 'utf8'), '{ "mine": true }');
});

test('the summary, --quiet, --help and --version', async () => {
  const args = [DENSE, '-o', join(scratchFolder(), 'out'), ...QUICK];
  assert.match(await succeed(args), /index\.js/);
  assert.deepEqual(await convertModel([...args, '--quiet']), { status: 0, stdout: '', stderr: '' });
  assertHas(await json([...args, '--quiet']), { inputs: INPUTS });
  assert.match(await succeed(['--version']), /\d+\.\d+\.\d+/);
  const help = await succeed(['--help']);
  const flags = `-o --backend --shape --dim --constant --kernels --threads --weights --inline --verify --profile
    --emit-source --report --inspect --to-json --json --quiet --help --version`;
  for (const flag of flags.split(/\s+/)) assert.match(help, new RegExp(`\\s${flag}\\s`));
});

test('wrong usage ends with 2', async () => {
  for (const args of [[], [DENSE, '--no-such-flag'], [DENSE, '--backend', 'abacus'], [DENSE, '--dim', 'batch']]) {
    await assertFails(2, args);
  }
});

test('a failed model, tool or verification ends with 1, and leaves the earlier output', async () => {
  const folder = await convert(DENSE, QUICK);
  const before = contentOf(folder);
  const wrongData = scratchFolder();
  await cp(join(DATA, 'test_data_set_0'), wrongData, { recursive: true });
  await cp(join(DATA, 'test_data_set_1/output_1.pb'), join(wrongData, 'output_1.pb'));
  const missing = join(scratchFolder(), 'missing');
  const withMissing = (setting) => ({ env: { ...process.env, [setting]: missing } });

  await assertFails(1, [`${missing}.onnx`, '-o', folder]);
  assert.match(await assertFails(1, [DENSE, '-o', folder, '--verify', wrongData]), /next/);
  await assertFails(1, [DENSE, '-o', folder, ...QUICK, '--verify'], withMissing('NETKILN_BROWSER'));
  assert.deepEqual(contentOf(folder), before);
  assert.deepEqual(readdirSync(dirname(folder)), ['out']);
});

test("a folder that this release wrote is replaced, and its owner's files stay", async () => {
  const folder = scratchFolder();
  const plan = readFileSync(fixture('folder/model.json'), 'utf8');
  for (const name of [...JSON.parse(plan).files, 'mine.js', 'source/mine.txt']) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), name === 'model.json' ? plan : 'earlier');
  }
  const { files } = await json([DENSE, '-o', folder]);
  assert.deepEqual(filesIn(folder).sort(), [...Object.keys(files), 'mine.js', 'source/mine.txt'].sort());
  const kept = filesIn(folder).filter((name) => readFileSync(join(folder, name), 'utf8') === 'earlier');
  assert.deepEqual(kept.sort(), ['mine.js', 'source/mine.txt']);
  await assertDense(await load(folder));

  writeFileSync(join(folder, 'report.html'), 'mine');
  assert.match(await assertFails(1, [DENSE, '-o', folder, ...QUICK, '--report']), /report\.html/);
  assert.equal(readFileSync(join(folder, 'report.html'), 'utf8'), 'mine');
  assert.ok(existsSync(join(folder, 'weights.bin')));
});
