// convert() and inspect() in a browser, in a Vite project that has the package and no configuration.

import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ROOT, scratchFolder } from '../support/convert.js';
import { serve } from '../support/server.js';
import { browser } from './chromium.js';
import { DENSE, DENSE_CASE } from './models.js';

const vite = await import(createRequire(join(ROOT, 'tests/homes/')).resolve('vite'));

const root = scratchFolder();
cpSync(join(import.meta.dirname, 'app'), root, { recursive: true });
cpSync(join(ROOT, 'examples/digits/digits.onnx'), join(root, 'public/my digits.onnx'));
writeFileSync(join(root, 'public/dense.json'), DENSE);
writeFileSync(join(root, 'package.json'), '{ "type": "module" }');
// Vite treats a linked package as the project's own source, so these are copies.
for (const name of ['package.json', 'dist']) {
  cpSync(join(ROOT, name), join(root, 'node_modules/netkiln', name), { recursive: true });
}
cpSync(join(ROOT, 'node_modules/@yowasp'), join(root, 'node_modules/@yowasp'), { recursive: true });

after(() => browser.close());

let page;
const call = (from, name, ...args) =>
  page.evaluate(([from, name, args]) => globalThis.callFrom[from](name, args), [from, name, args]);

function assertVerified({ summary }, labels) {
  const { runs } = summary.verified;
  assert.deepEqual(
    runs.map(({ on, notes }) => [on, notes]),
    labels.map((label) => [label, []]),
  );
  for (const { error, milliseconds } of runs) assert.ok(error !== null && error < 1e-5 && milliseconds > 0);
}

async function assertComputesDense({ files }) {
  const folder = scratchFolder();
  for (const [name, bytes] of files) writeFileSync(join(folder, name), Uint8Array.from(bytes));
  const model = await (await import(pathToFileURL(join(folder, 'index.js')))).load();
  assert.deepEqual(Array.from((await model.run(DENSE_CASE.feeds)).y.data), DENSE_CASE.y);
  await model.release();
}

function inspectsFromBothPlaces() {
  for (const from of ['page', 'worker']) {
    test(`inspects a URL from a ${from}`, async () => {
      const { model, inputs, lacks } = await call(from, 'inspect', '/my%20digits.onnx');
      assert.equal(model, 'my digits.onnx');
      assert.deepEqual(inputs, [{ name: 'image', type: 'float32', shape: [1, 1, 28, 28] }]);
      assert.deepEqual(lacks, { wasm: [], webgl: [], webgpu: [] });
    });
  }
}

describe("on Vite's dev server", () => {
  let server;
  before(async () => {
    server = await vite.createServer({ root, logLevel: 'error', server: { host: '127.0.0.1', port: 0 } });
    await server.listen();
    page = await browser.newPage();
    await page.goto(server.resolvedUrls.local[0]);
  });
  after(() => page.close().finally(() => server.close()));

  inspectsFromBothPlaces();

  test("converts with Eigen from a worker, and reports the compiler's download", async () => {
    const result = await call('worker', 'convert', '/dense.json', { kernels: 'eigen', verify: true });
    assertVerified(result, ['wasm, relaxed SIMD', 'wasm, SIMD128']);
    await assertComputesDense(result);
    const download = result.progress.filter(({ activity }) => activity === 'Downloading the compiler');
    assert.equal(download[0].loaded, 0);
    assert.equal(download.at(-1).loaded, download.at(-1).total);
    assert.equal(result.progress.at(-1).activity, 'Verifying wasm, SIMD128');
  });

  for (const activity of ['Reading the model', 'Downloading the compiler']) {
    test(`a worker aborts at "${activity}", and hears no more`, async () => {
      assert.deepEqual(await call('worker', 'abort', '/dense.json', activity), { outcome: 'AbortError', late: [] });
    });
  }
});

describe("in Vite's build, on an isolated page", () => {
  let server;
  let withheld;
  before(async () => {
    await vite.build({ root, logLevel: 'error' });
    const intercept = (path, response) => withheld?.test(path) && response.writeHead(404).end();
    server = await serve(join(root, 'dist'), { isolated: true, intercept });
    page = await browser.newPage();
    await page.goto(server.url);
  });
  after(() => page.close().finally(server.close));

  inspectsFromBothPlaces();

  test('verifies the GPU back ends from a page, with no compiler', async () => {
    assertVerified(await call('page', 'convert', '/dense.json', { backend: 'webgpu,webgl', verify: true }), [
      'webgpu',
      'webgl',
    ]);
    assert.deepEqual(
      server.requests.filter((path) => path.includes('llvm')),
      [],
    );
  });

  test('converts and verifies with threads from a worker', async () => {
    const result = await call('worker', 'convert', '/dense.json', { threads: true, verify: true });
    const builds = ['wasm, relaxed SIMD', 'wasm, SIMD128'];
    assertVerified(result, [...builds, ...builds.map((build) => `${build}, 2 threads`)]);
    await assertComputesDense(result);
  });

  test('names a file that the server lacks', async () => {
    const refusal = (message) => ({ name: 'ConversionError', isRefusal: true, message });
    assert.deepEqual(await call('page', 'inspect', '/no.onnx'), refusal('cannot read /no.onnx: HTTP status 404'));
    withheld = /converter.*wasm/;
    assert.match((await call('page', 'inspect', '/dense.json')).message, /could not start.*converter.*wasm.*404/);
    withheld = /browser-worker/;
    assert.match((await call('page', 'inspect', '/dense.json')).message, /could not start: its worker did not load/);
    withheld = /llvm/;
    await assert.rejects(call('page', 'convert', '/dense.json', {}), /cannot load the compiler/);
    withheld = undefined;
  });
});
