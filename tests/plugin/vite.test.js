// Most models here are converted for WebGL, which needs no compiler. bundles.test.js has wasm and its threads.

import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import netkiln from 'netkiln/vite';
import { closeBrowser, openPage } from '../support/browser.js';
import { scratchFolder } from '../support/convert.js';
import { write } from '../support/files.js';
import { floatBytes, scaling } from '../support/onnx.js';
import { resultAt, resultOf } from '../support/page-result.js';
import { createProject, importTool, loggerInto, mainScript, ran } from './project.js';

const vite = await importTool('vite/dist/node/index.js');

after(closeBrowser);

function configFor(root, options, lines = []) {
  const plugins = [netkiln({ backend: 'webgl', ...options })];
  return { root, base: '/app/', plugins, logLevel: 'warn', customLogger: loggerInto(lines) };
}

async function startServer(t, config) {
  const server = await vite.createServer({ ...config, server: { host: '127.0.0.1', port: 0 } });
  t.after(() => server.close());
  await server.listen();
  return server.resolvedUrls.local[0];
}

async function buildAndOpen(config) {
  await vite.build({ ...config, build: { outDir: 'site/app' } });
  return resultOf(join(config.root, 'site'), { path: 'app/' });
}

const TWO_MODELS = {
  'model.onnx': scaling([2, 3]),
  'nets/other.onnx': scaling([4, 5]),
  'main.js': `import { load, topK } from './model.onnx';
    import { run } from './run.js';
    const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
    const answer = new Promise((done, fail) => Object.assign(worker, { onmessage: done, onerror: fail }));
    globalThis.result = Promise.all([run(load), answer.then(({ data }) => data), topK([1, 7, 3], 1)]);`,
  'worker.js': `import { load as loadFirst } from './model.onnx';
    import { load } from './nets/other.onnx';
    import { run } from './run.js';
    Promise.all([run(loadFirst), run(load)]).catch(String).then((results) => postMessage(results));`,
};

test('a page and a worker run models with their own options, under a base, in the dev server and built', async (t) => {
  const root = createProject(TWO_MODELS);
  const lines = [];
  const config = () => configFor(root, { models: { 'nets/other.onnx': { backend: 'webgpu' } } }, lines);
  const expected = [ran([2, 30]), [ran([2, 30]), ran([4, 50], 'webgpu')], [{ index: 1, value: 7 }]];
  assert.deepEqual(await buildAndOpen(config()), expected);
  assert.deepEqual(await buildAndOpen({ ...config(), base: './', worker: { format: 'es' } }), expected);
  assert.deepEqual(await resultAt(await startServer(t, config())), expected);
  assert.deepEqual(lines.sort(), ['netkiln: converting model.onnx', 'netkiln: converting nets/other.onnx']);
});

test('with `worker`, load() starts a worker of its own, in the dev server and built', async (t) => {
  const main = `import { load } from './model.onnx';
    import { run } from './run.js';
    globalThis.result = Promise.all([run(load), load().then((model) => 'runSync' in model)]);`;
  const root = createProject({ 'model.onnx': scaling([2, 3]), 'main.js': main });
  const config = () => configFor(root, { worker: true });
  assert.deepEqual(await buildAndOpen(config()), [ran([2, 30]), false]);
  assert.deepEqual(await resultAt(await startServer(t, config())), [ran([2, 30]), false]);
  const types = readFileSync(join(root, 'model.onnx.d.ts'), 'utf8');
  assert.deepEqual(types.match(/^(import|export function (load|prefetch)).*/gm), [
    "export function load(options?: Omit<LoadOptions, 'device' | 'preferredOutputLocation'>): Promise<WorkerModel>;",
  ]);
});

test('the dev server reloads when a model or its data changes, and shows refusals in the overlay', async (t) => {
  const root = createProject({ 'model.onnx': scaling([2, 3], { op: 'Frobnicate' }) });
  const page = await openPage(await startServer(t, configFor(root, { cacheDir: scratchFolder() })));
  const showsRefusal = (hasText) => page.locator('vite-error-overlay .message-body', { hasText }).waitFor();
  const showsResult = async (y) => {
    // The page that was there may be replaced at any moment, and waitForFunction goes on in the next.
    const isThere = (wanted) => {
      globalThis.result?.then((result) => Object.assign(globalThis, { y: `${result.y}` }));
      return globalThis.y === wanted;
    };
    await page.waitForFunction(isThere, `${y}`, { polling: 50 });
    assert.equal(await page.locator('vite-error-overlay').count(), 0);
  };

  await showsRefusal(/cannot convert model\.onnx: .*Frobnicate/s);
  write(root, { 'model.onnx': scaling([2, 3]) });
  await showsResult([2, 30]);
  write(root, { 'model.onnx': scaling('factors.data', { output: 'renamed' }) });
  await showsRefusal(/factors\.data/);
  write(root, { 'factors.data': floatBytes([4, 5]) });
  await showsResult([4, 50]);
  assert.match(readFileSync(join(root, 'model.onnx.d.ts'), 'utf8'), /"renamed": 'float32'/);
  write(root, { 'factors.data': floatBytes([6, 7]) });
  await showsResult([6, 70]);
  rmSync(join(root, 'factors.data'));
  await showsRefusal(/factors\.data/);
  await page.close();
});

test('?url and ?raw are left to Vite, and a model among assetsInclude is still converted', async (t) => {
  const root = createProject({
    'model.onnx': scaling([2, 3]),
    'text.onnx': 'no model',
    'main.js': `${mainScript()}
      import url from './text.onnx?url';
      import raw from './text.onnx?raw';
      globalThis.result = Promise.all([result, fetch(url).then((response) => response.text()), raw]);`,
  });
  const expected = [ran([2, 30]), 'no model', 'no model'];
  assert.deepEqual(await resultAt(await startServer(t, configFor(root))), expected);
  assert.deepEqual(await buildAndOpen({ ...configFor(root), assetsInclude: ['**/*.onnx'] }), expected);
});

test("a build fails with the converter's message, or with what is wrong in the options", async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3], { op: 'Frobnicate' }) });
  const build = (options) => vite.build(configFor(root, options));
  await assert.rejects(build(), /cannot convert model\.onnx: .*Frobnicate/s);
  await assert.rejects(build({ colour: 'red' }), /--colour/);
  await assert.rejects(build({ models: { 'modle.onnx': {} } }), /names 'modle\.onnx', but there is no model at/);
  assert.throws(() => netkiln({ models: { 'model.onnx': { output: 'x' } } }), /has no option 'output'/);
  assert.throws(() => netkiln({ output: '' }), /has no option 'output'/);
});
