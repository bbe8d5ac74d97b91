// The cache is the same for every bundler, so these tests use the quickest.

import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { ROOT, runProgram } from '../support/convert.js';
import { write } from '../support/files.js';
import { floatBytes, graph, graphAttribute, model, node, scaling, tensor, tensorAttribute } from '../support/onnx.js';
import { resultOf } from '../support/page-result.js';
import { createProject, pageFor, ran } from './project.js';

after(closeBrowser);

const CACHE = 'node_modules/.cache/netkiln';
const entriesOf = (root) => fs.readdirSync(join(root, CACHE));

/** Builds in a new process, after `prelude`, from another working folder. `options` is source text. */
function start(root, options = '', { prelude = '', outdir = 'site' } = {}) {
  const config = { absWorkingDir: root, entryPoints: ['main.js'], bundle: true, format: 'esm', outdir };
  const script = `import { build } from ${JSON.stringify(import.meta.resolve('esbuild'))};
    import fs from 'node:fs';
    import { syncBuiltinESMExports } from 'node:module';
    import netkiln from 'netkiln/esbuild';
    ${prelude}
    syncBuiltinESMExports();
    await build({ ...${JSON.stringify(config)}, plugins: [netkiln({ backend: 'webgl', ${options} })] });`;
  write(root, { [`${outdir}.js`]: script, [`${outdir}/index.html`]: pageFor('./main.js') });
  return runProgram(process.execPath, [join(root, `${outdir}.js`)]);
}

/** Builds, and resolves to the number of conversions. */
async function conversions(...args) {
  const { status, stderr } = await start(...args);
  assert.equal(status, 0, stderr);
  return stderr.match(/^netkiln: converting/gm)?.length ?? 0;
}

const assertResult = async (root, y, outdir = 'site') => assert.deepEqual(await resultOf(join(root, outdir)), ran(y));

test('a conversion is kept by content and options, and not by time or place', async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3]) });
  const path = join(root, 'model.onnx');
  fs.utimesSync(path, 1000, 1000);
  assert.equal(await conversions(root, 'dim: { rows: 1 }, report: true'), 1);
  assert.equal(await conversions(root, 'report: true, threads: false, dim: { rows: 1 }'), 0);
  assert.equal(await conversions(root, 'dim: { rows: 2 }, report: true'), 1);

  write(root, { 'model.onnx': scaling([4, 5]) });
  fs.utimesSync(path, 1000, 1000);
  assert.equal(await conversions(root, 'dim: { rows: 1 }, report: true'), 1);
  await assertResult(root, [4, 50]);

  const moved = `${root} moved`;
  fs.renameSync(root, moved);
  write(moved, { 'model.onnx': scaling([2, 3]) });
  assert.equal(await conversions(moved, 'dim: { rows: 1 }, report: true'), 0);
  await assertResult(moved, [2, 30]);
});

test('the files that a model or `constant` names count as content', async () => {
  const branch = (name, file) => {
    const nodes = [node('Constant', [], name, tensorAttribute('value', tensor('', [2], file)))];
    return graphAttribute(name, graph({ nodes, outputs: { [name]: [2] } }));
  };
  const root = createProject({
    'model.onnx': model({
      inputs: { x: [1, 2], offsets: [2] },
      constants: [tensor('zero', [], [0]), tensor('one', [], [1])],
      nodes: [
        node('Less', ['zero', 'one'], 'yes'),
        node('If', ['yes'], 'factors', branch('then_branch', 'data/é.bin'), branch('else_branch', 'data/b.bin')),
        node('Mul', ['x', 'factors'], 'scaled'),
        node('Add', ['scaled', 'offsets'], 'y'),
      ],
      outputs: { y: [1, 2] },
    }),
    'data/é.bin': floatBytes([2, 3]),
    'data/b.bin': floatBytes([0, 0]),
    'offsets.pb': tensor('', [2], [100, 200]),
  });
  const fromFile = "constant: { offsets: 'offsets.pb' }";
  const fromBytes = "constant: { offsets: fs.readFileSync(new URL('offsets.pb', import.meta.url)) }";
  const steps = [
    [fromFile, {}, [102, 230]],
    [fromFile, { 'data/é.bin': floatBytes([4, 5]) }, [104, 250]],
    [fromFile, { 'offsets.pb': tensor('', [2], 'offsets.bin'), 'offsets.bin': floatBytes([300, 400]) }, [304, 450]],
    [fromFile, { 'offsets.bin': floatBytes([500, 600]) }, [504, 650]],
    [fromBytes, { 'offsets.pb': tensor('', [2], [1, 2]) }, [5, 52]],
    [fromBytes, { 'offsets.pb': tensor('', [2], [3, 4]) }, [7, 54]],
  ];
  for (const [options, files, y] of steps) {
    write(root, files);
    assert.equal(await conversions(root, options), 1);
    await assertResult(root, y);
  }
  assert.equal(await conversions(root, fromBytes), 0);
});

test('a model is verified again when its test data changes', async () => {
  const root = createProject({
    'model.onnx': scaling([2, 3]),
    'data/test_data_set_0/input_0.pb': tensor('x', [1, 2], [1, 10]),
    'data/test_data_set_0/output_0.pb': tensor('y', [1, 2], [2, 30]),
  });
  assert.equal(await conversions(root, "verify: 'data'"), 1);
  write(root, { 'data/test_data_set_0/output_0.pb': tensor('y', [1, 2], [2, 31]) });
  const { status, stderr } = await start(root, "verify: 'data'");
  assert.equal(status, 1);
  assert.match(stderr, /cannot convert model\.onnx: .*31/s);
});

test('of the folder of test data, only what is read counts as content', async () => {
  const root = createProject({
    'main.js': "export * from './data/set/model.onnx';",
    'data/set/model.onnx': scaling([2, 3]),
    'data/set/input_0.pb': tensor('x', [1, 2], [1, 10]),
    'data/set/output_0.pb': tensor('y', [1, 2], 'y.bin'),
    'data/set/y.bin': floatBytes([2, 30]),
  });
  for (const [files, expected] of [
    [{}, 1],
    [{ 'data/set/notes.txt': 'mine' }, 0],
    [{ 'data/set/y.bin': floatBytes([2, 30.001]) }, 1],
    [{ 'data/data.json': '{ "tolerance_of_max": 0.01 }' }, 1],
  ]) {
    write(root, files);
    assert.equal(await conversions(root, "verify: 'data/set'"), expected);
    assert.ok(fs.existsSync(join(root, 'data/set/model.onnx.d.ts')));
  }
});

test('`constant` files are found in a project whose path has an equals sign', async () => {
  const made = createProject({
    'main.js': `import { load } from './model.onnx';
      globalThis.result = load().then(async (model) => [...(await model.run({ x: { data: [1, 10], dims: [2] } })).y.data]);`,
    'model.onnx': model({
      inputs: { x: [2], offsets: [2] },
      nodes: [node('Add', ['x', 'offsets'], 'y')],
      outputs: { y: [2] },
    }),
    'offsets.pb': tensor('', [2], 'offsets.bin'),
    'offsets.bin': floatBytes([100, 200]),
  });
  const root = `${made} v=2`;
  fs.renameSync(made, root);
  assert.equal(await conversions(root, "constant: { offsets: 'offsets.pb' }"), 1);
  assert.deepEqual(await resultOf(join(root, 'site')), [101, 210]);
});

test('another version of netkiln converts again', async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3]) });
  assert.equal(await conversions(root), 1);
  const installed = join(root, 'node_modules/netkiln');
  fs.unlinkSync(installed);
  for (const name of ['dist', 'package.json']) fs.cpSync(join(ROOT, name), join(installed, name), { recursive: true });
  fs.symlinkSync(join(ROOT, 'node_modules'), join(installed, 'node_modules'));
  assert.equal(await conversions(root), 0);
  const manifest = JSON.parse(fs.readFileSync(join(ROOT, 'package.json')));
  write(installed, { 'package.json': JSON.stringify({ ...manifest, version: '99.0.0' }) });
  assert.equal(await conversions(root), 1);
});

test('two builds that convert at once leave one whole folder', async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3]) });
  // Each waits with its folder written, until the other has come as far.
  const meeting = (own, other) => `const { renameSync } = fs;
    fs.renameSync = (from, to) => {
      fs.writeFileSync(new URL('${own}.ready', import.meta.url), '');
      const pause = new Int32Array(new SharedArrayBuffer(4));
      for (let k = 0; k < 3000 && !fs.existsSync(new URL('${other}.ready', import.meta.url)); k++) {
        Atomics.wait(pause, 0, 0, 10);
      }
      renameSync(from, to);
    };`;
  const build = (own, other) => conversions(root, '', { prelude: meeting(own, other), outdir: own });
  assert.deepEqual(await Promise.all([build('first', 'second'), build('second', 'first')]), [1, 1]);
  assert.equal(entriesOf(root).length, 1);
  for (const outdir of ['first', 'second']) await assertResult(root, [2, 30], outdir);
});

test('what a killed build, a full disk or a lost file leaves is never used', async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3]) });
  const atWeights = (action) => `const { writeFileSync } = fs;
    fs.writeFileSync = (path, bytes) => {
      const isWeights = path.endsWith('weights.bin');
      writeFileSync(path, isWeights ? bytes.subarray(0, 5) : bytes);
      if (isWeights) ${action};
    };`;
  const full = await start(root, '', { prelude: atWeights("throw new Error('no space left on device')") });
  assert.match(full.stderr, /cannot convert model\.onnx: no space left on device/);
  assert.deepEqual(entriesOf(root), []);
  assert.equal((await start(root, '', { prelude: atWeights("process.kill(process.pid, 'SIGKILL')") })).status, 137);
  assert.equal(await conversions(root), 1);
  await assertResult(root, [2, 30]);

  const [whole] = entriesOf(root).sort();
  fs.rmSync(join(root, CACHE, whole, 'webgl-weights.bin'));
  assert.equal(await conversions(root), 1);
});

test("a model that changes while it is converted isn't kept under its old content", async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3]), 'next.bin': scaling([4, 5]) });
  const prelude = `const { error } = console;
    console.error = (line) => {
      error(line);
      fs.copyFileSync(new URL('next.bin', import.meta.url), new URL('model.onnx', import.meta.url));
    };`;
  await conversions(root, '', { prelude });
  await assertResult(root, [4, 50]);
  write(root, { 'model.onnx': scaling([2, 3]) });
  assert.equal(await conversions(root), 1);
  await assertResult(root, [2, 30]);
});

test("conversions unused for a month are removed, and a user's files never", async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3]) });
  const [old, recent] = ['0', '1'].map((digit) => `netkiln-${digit.repeat(32)}`);
  const ages = { [old]: 31, [recent]: 29, 'netkiln-notes': 31 };
  for (const [name, days] of Object.entries(ages)) {
    write(join(root, CACHE, name), { file: '' });
    const time = Date.now() / 1000 - days * 24 * 3600;
    fs.utimesSync(join(root, CACHE, name), time, time);
  }
  assert.equal(await conversions(root), 1);
  assert.deepEqual(
    entriesOf(root)
      .filter((name) => name in ages)
      .sort(),
    [recent, 'netkiln-notes'],
  );
});
