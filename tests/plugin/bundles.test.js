// Each bundler's output runs by itself, on two threads, which takes every kind of file that a folder has.

import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import * as esbuild from 'esbuild';
import forEsbuild from 'netkiln/esbuild';
import forRollup from 'netkiln/rollup';
import forVite from 'netkiln/vite';
import forWebpack from 'netkiln/webpack';
import { closeBrowser } from '../support/browser.js';
import { runProgram, scratchFolder } from '../support/convert.js';
import { write } from '../support/files.js';
import { scaling } from '../support/onnx.js';
import { resultAt, resultOf } from '../support/page-result.js';
import { ISOLATION } from '../support/server.js';
import { writeTflite } from '../support/tflite.js';
import { createProject, importTool, mainScript, pageFor, ran, resultInNode, TOOLS } from './project.js';

const vite = await importTool('vite/dist/node/index.js');
const { rollup } = await importTool('rollup/dist/es/rollup.js');
const { default: webpack } = await importTool('webpack/lib/index.js');

after(closeBrowser);

/** The output's name looks like the references that the plugin rewrites. */
const MODEL = scaling([2, 3], { output: `new URL('./a', import.meta.url) new URL("./b",import.meta.url)` });
const OPTIONS = { threads: true, cacheDir: scratchFolder() };
const EXPECTED = ran([2, 30], 'wasm', 2);

const threadedProject = (files) =>
  createProject({ 'model.onnx': MODEL, 'main.js': mainScript({ threads: 2 }), ...files });
const refusedProject = () => createProject({ 'model.onnx': scaling([2, 3], { op: 'Frobnicate' }) });
const REFUSAL = /cannot convert .*model\.onnx: .*Frobnicate/s;

/** Opens a page that lies above the bundle, so that URLs relative to the page would miss. */
function resultOfScript(root, type) {
  write(root, { 'site/index.html': pageFor('./js/main.js', type) });
  return resultOf(join(root, 'site'));
}

test('Vite, with threads that a worker starts', async (t) => {
  const root = threadedProject({
    'worker.js': `${mainScript({ threads: 2 })} result.catch(String).then((answer) => postMessage(answer));`,
    'main.js': `const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
      globalThis.result = new Promise((done) => { worker.onmessage = ({ data }) => done(data); });`,
  });
  const config = () => ({ root, base: '/app/', logLevel: 'error', plugins: [forVite(OPTIONS)] });
  await vite.build({ ...config(), build: { outDir: 'site/app' } });
  assert.deepEqual(await resultOf(join(root, 'site'), { path: 'app/' }), EXPECTED);

  const server = await vite.createServer({ ...config(), server: { host: '127.0.0.1', port: 0, headers: ISOLATION } });
  t.after(() => server.close());
  await server.listen();
  assert.deepEqual(await resultAt(server.resolvedUrls.local[0]), EXPECTED);
});

test("Vite's server-side rendering, in the dev server and built", async (t) => {
  const root = threadedProject();
  const config = () => ({ root, base: '/app/', logLevel: 'error', plugins: [forVite(OPTIONS)] });
  const server = await vite.createServer({ ...config(), server: { middlewareMode: true, ws: false } });
  t.after(() => server.close());
  await server.ssrLoadModule('/main.js');
  assert.deepEqual(await globalThis.result, EXPECTED);

  for (const entryFileNames of ['main.mjs', 'deep/er/main.mjs']) {
    await vite.build({ ...config(), build: { ssr: 'main.js', rollupOptions: { output: { entryFileNames } } } });
    const moved = scratchFolder();
    cpSync(join(root, 'dist'), moved, { recursive: true });
    assert.deepEqual(await resultInNode(join(moved, entryFileNames)), EXPECTED);
  }
});

test('Vitest', async () => {
  const root = threadedProject({
    'vite.config.js': `import netkiln from 'netkiln/vite';
      export default { plugins: [netkiln(${JSON.stringify(OPTIONS)})] };`,
    'model.test.js': `import { expect, test } from 'vitest';
      import './main.js';
      test('the model', async () => expect(await result).toEqual(${JSON.stringify(EXPECTED)}));`,
  });
  const args = [join(TOOLS, 'vitest/vitest.mjs'), 'run', '--no-color'];
  const { status, stdout, stderr } = await runProgram(process.execPath, args, { cwd: root });
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /Tests +1 passed/);
});

async function buildWithWebpack(context, options, config) {
  const stats = await promisify(webpack)({
    mode: 'production',
    context,
    entry: './main.js',
    output: { path: join(context, 'site/js') },
    plugins: [forWebpack(options)],
    infrastructureLogging: { level: 'warn' },
    ...config,
  });
  if (stats.hasErrors() || stats.hasWarnings()) throw new Error(stats.toString('errors-warnings'));
}

test('webpack, which keeps the URLs of models to itself', async () => {
  const root = threadedProject({
    'text.onnx': 'no model',
    'main.js': `${mainScript({ threads: 2 })}
      import raw from './text.onnx?raw';
      const text = fetch(new URL('./text.onnx', import.meta.url)).then((response) => response.text());
      globalThis.result = Promise.all([result, text, raw]);`,
  });
  await buildWithWebpack(root, OPTIONS, { module: { rules: [{ resourceQuery: /raw/, type: 'asset/source' }] } });
  assert.deepEqual(await resultOfScript(root, 'text/javascript'), [EXPECTED, 'no model', 'no model']);
  await assert.rejects(buildWithWebpack(refusedProject(), {}), REFUSAL);
});

test("webpack's own cache doesn't hide a change of options", async () => {
  const root = threadedProject({ 'main.js': mainScript() });
  const cache = { type: 'filesystem', cacheDirectory: scratchFolder() };
  for (const backend of ['webgl', 'webgpu']) {
    await buildWithWebpack(root, { backend }, { cache, mode: 'none' });
    assert.deepEqual(await resultOfScript(root, 'text/javascript'), ran([2, 30], backend));
  }
});

test('Rollup', async () => {
  const root = threadedProject();
  const onwarn = ({ message }) => assert.fail(message);
  const bundle = await rollup({ input: join(root, 'main.js'), plugins: [forRollup(OPTIONS)], onwarn });
  await bundle.write({ dir: join(root, 'site/js'), format: 'es', sourcemap: true });
  assert.deepEqual(await resultOfScript(root), EXPECTED);
  assert.deepEqual(await resultInNode(join(root, 'site/js/main.js')), EXPECTED);
  await assert.rejects(rollup({ input: join(refusedProject(), 'main.js'), plugins: [forRollup()] }), REFUSAL);
});

test('a TFLite file is a module too', async () => {
  const tensors = { x: { dims: [-1, 2] }, factors: { dims: [2], data: [2, 3] }, y: { dims: [-1, 2] } };
  const path = writeTflite({
    graphs: [{ tensors, inputs: 'x', outputs: 'y', operators: [['MUL', 'x factors', 'y']] }],
  });
  const root = createProject({
    'model.tflite': readFileSync(path),
    'main.js': mainScript().replace('.onnx', '.tflite'),
  });
  await vite.build({ root, logLevel: 'error', plugins: [forVite({ backend: 'webgl' })], build: { outDir: 'site' } });
  assert.deepEqual(await resultOf(join(root, 'site')), ran([2, 30]));
  assert.match(readFileSync(join(root, 'model.tflite.d.ts'), 'utf8'), /"y": 'float32'/);
});

async function buildWithEsbuild(absWorkingDir, options, config) {
  const common = { entryPoints: ['main.js'], bundle: true, outdir: 'site/js', logLevel: 'silent' };
  const { warnings } = await esbuild.build({ ...common, absWorkingDir, plugins: [forEsbuild(options)], ...config });
  assert.deepEqual(warnings, []);
}

test('esbuild, as a module, a classic script and CommonJS', async () => {
  const root = threadedProject();
  await buildWithEsbuild(root, OPTIONS, { format: 'esm', minify: true, assetNames: 'files/[name]-[hash]' });
  assert.deepEqual(await resultOfScript(root), EXPECTED);
  await buildWithEsbuild(root, OPTIONS);
  assert.deepEqual(await resultOfScript(root, 'text/javascript'), EXPECTED);
  await buildWithEsbuild(root, OPTIONS, { platform: 'node', outExtension: { '.js': '.cjs' } });
  assert.deepEqual(await resultInNode(join(root, 'site/js/main.cjs')), EXPECTED);
  await assert.rejects(buildWithEsbuild(refusedProject()), REFUSAL);
});

test('with `inline`, a bundle is one file', async () => {
  const root = threadedProject({ 'main.js': mainScript() });
  await buildWithEsbuild(root, { backend: 'webgl', inline: true });
  assert.deepEqual(readdirSync(join(root, 'site/js')), ['main.js']);
  assert.deepEqual(await resultOfScript(root, 'text/javascript'), ran([2, 30]));
});

test('a bundler that lacks an option takes its default', () => {
  assert.doesNotThrow(() => forRollup({ worker: false }));
  assert.throws(() => forRollup({ worker: true }), /has no option 'worker' for this bundler/);
});
