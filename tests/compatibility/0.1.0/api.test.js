// A program that uses converted folders in Node. DEVICE_LOST needs a GPU, so only typed.mts names it.

import assert from 'node:assert/strict';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { runProgram, scratchFolder } from '../today.js';
import {
  ARRAYS,
  assertDense,
  assertHas,
  assertOutputs,
  assertTensor,
  convert,
  DENSE,
  denseRun,
  fixture,
  importFrom,
  ROUNDING,
  tensor,
} from './common.js';

const project = scratchFolder();
const folder = join(project, 'node_modules/dense');
await convert(DENSE, ['--backend', 'webgpu,webgl,wasm', '--threads', '--profile'], folder);
const { load, prefetch } = await importFrom(folder);
const WEIGHTS = join(folder, 'weights.bin');

/** Converted with no flags. It returns an input of each type, and zeros of the shape that it is given. */
const plainFolder = await convert(fixture('model/echo.json'));
const plain = await importFrom(plainFolder);

const fromDisk = (url) => new Response(readFileSync(new URL(url)));
const withCode = (code) => (error) => {
  assert.ok(error instanceof Error);
  assert.equal(error.code, code, error.message);
  return true;
};

function assertNoted(model, code) {
  assertHas(model, { backend: 'wasm', threads: 1 });
  assert.equal(typeof model.notes.find((note) => note.code === code)?.message, 'string');
}

function echoFeeds(changes) {
  const feeds = Object.keys(ARRAYS).map((type) => [type, tensor([2], [0, 1], type)]);
  return { ...Object.fromEntries(feeds), shape: tensor([2], [1, 2], 'int64'), ...changes };
}

test('a model describes itself', async () => {
  const port = (name, type, shape) => ({ name, isTensor: true, type, shape });
  assertHas(await load({ backend: 'wasm' }), {
    inputNames: ['x', 'scale', 'count'],
    outputNames: ['y', 'next'],
    inputMetadata: [port('x', 'float32', ['batch', 32]), port('scale', 'float32', []), port('count', 'int32', [2])],
    outputMetadata: [port('y', 'float32', ['batch', 32]), port('next', 'int32', [2])],
    backend: 'wasm',
    threads: 1,
    notes: [],
  });
  assertHas((await plain.load()).outputMetadata.at(-1), port('zeros', 'float32', ['zeros:0', 'zeros:1']));
});

test('run captures its feeds, queues, and gives outputs that belong to the caller', async () => {
  const model = await load();
  const [first, second] = [denseRun(1), denseRun(3)];
  const runs = [model.run(first.feeds), model.run(second.feeds, ['y'])];
  first.feeds.x.data.fill(0);
  const released = model.release();
  const results = await Promise.all(runs);
  await released;
  assertOutputs(results[0], first.expected, ROUNDING);
  assertOutputs(results[1], { y: second.expected.y }, ROUNDING);
  await model.release();
  await assert.rejects(model.run(second.feeds), withCode('RELEASED'));
  await assertDense(await load());
});

test('runSync writes into tensors, which may be feeds, unless it is refused', async () => {
  const model = await load();
  const { feeds, expected } = denseRun();
  assertOutputs(model.runSync(feeds), expected, ROUNDING);
  const count = { data: feeds.count.data, dims: [2] };
  assertOutputs(model.runSync({ ...feeds, count }, { next: count }), expected, ROUNDING);
  model.runSync({ ...feeds, count }, { next: count });
  assert.throws(() => model.runSync(feeds, { next: count, y: { data: new Float32Array(1) } }), withCode('BAD_OPTION'));
  assert.deepEqual([...count.data], [5, 24]);
});

test('profile sums each step since load', async () => {
  const model = await load();
  await assertDense(model);
  await assertDense(model);
  const { kernel, calls, milliseconds } = model
    .profile()
    .findLast(({ nodes }) => nodes.some((node) => node.includes('dense')));
  assert.deepEqual([typeof kernel, calls, milliseconds >= 0], ['string', 2, true]);
});

test('each type has its array, and feeds may take looser forms', async () => {
  const model = await plain.load();
  const { shape, ...echoed } = echoFeeds();
  assertOutputs(await model.run({ shape, ...echoed }), { ...echoed, zeros: tensor([1, 2], [0, 0]) });
  const loose = {
    float16: { data: [1, -2] },
    int64: { data: [5, 6] },
    float32: { data: Float64Array.of(0.1, 2) },
    bool: { data: [true, false] },
  };
  assertOutputs(await model.run(echoFeeds(loose), Object.keys(loose)), {
    float16: tensor([2], [0x3c00, 0xc000], 'float16'),
    int64: tensor([2], [5, 6], 'int64'),
    float32: tensor([2], [0.1, 2]),
    bool: tensor([2], [1, 0], 'bool'),
  });
  const { feeds, expected } = denseRun();
  assertOutputs(await (await load()).run({ ...feeds, scale: { data: [2], dims: [1] } }), expected, ROUNDING);
});

test('a refused run has a code, and the model stays usable', async () => {
  const model = await plain.load();
  const wrong = [
    { int8: undefined },
    { other: { data: [1] } },
    { uint8: { data: [300, 0] } },
    { float32: { data: [1e39, 0] } },
    { int32: { data: [1] } },
  ];
  for (const change of wrong) await assert.rejects(model.run(echoFeeds(change)), withCode('BAD_FEED'));
  await assert.rejects(model.run(echoFeeds(), ['other']), withCode('BAD_OPTION'));
  await assert.rejects(model.run(echoFeeds({ shape: { data: [400000, 400000] } })), withCode('OUT_OF_MEMORY'));
  assertTensor((await model.run(echoFeeds())).zeros, tensor([1, 2], [0, 0]));

  const cause = new Error('a fault of the caller');
  const faulty = {
    get data() {
      throw cause;
    },
  };
  await assert.rejects(model.run(echoFeeds({ int8: faulty })), { code: 'RUN_FAILED', cause });
});

test('backend is tried in order, with notes on what was passed over', async () => {
  for (const [options, passedOver] of [
    [undefined, 2],
    [{ backend: ['webgl', 'wasm'] }, 1],
  ]) {
    const model = await load(options);
    assertNoted(model, 'UNSUPPORTED');
    assert.equal(model.notes.length, passedOver);
  }
  await assert.rejects(load({ backend: 'webgl' }), withCode('UNSUPPORTED'));
  await assert.rejects(load({ backend: ['webgl', 'webgpu'] }), { code: 'NO_BACKEND', message: /webgl.*webgpu/s });
  await assert.rejects(load({ backend: 'abacus' }), withCode('BAD_OPTION'));
});

test('what was not converted says so', async () => {
  await assert.rejects(plain.load({ backend: 'webgpu' }), withCode('NOT_CONVERTED'));
  const model = await plain.load({ threads: 2 });
  assertNoted(model, 'NOT_CONVERTED');
  assert.throws(() => model.profile(), withCode('NOT_CONVERTED'));
});

test('threads and relaxedSimd', async (t) => {
  for (const relaxedSimd of [true, false]) {
    const model = await load({ threads: 2, relaxedSimd });
    assert.equal(model.threads, 2);
    await assertDense(model);
    await model.release();
  }
  const copy = scratchFolder();
  cpSync(folder, copy, { recursive: true });
  rmSync(join(copy, 'worker.js'));
  assertNoted(await (await importFrom(copy)).load({ threads: 2 }), 'WORKER_FAILED');

  globalThis.crossOriginIsolated = false;
  t.after(() => delete globalThis.crossOriginIsolated);
  assertNoted(await load({ threads: 2 }), 'NOT_ISOLATED');
});

test('fetch, onProgress and signal', async () => {
  const controller = new AbortController();
  const urls = [];
  const reports = [];
  const fetch = (url, { signal }) => {
    assert.ok(typeof url === 'string' && signal instanceof AbortSignal);
    urls.push(url);
    return fromDisk(url);
  };
  await assertDense(
    await load({ backend: 'wasm', fetch, signal: controller.signal, onProgress: (report) => reports.push(report) }),
  );
  assert.ok(urls.includes(pathToFileURL(WEIGHTS).href));
  const total = urls.reduce((sum, url) => sum + readFileSync(new URL(url)).length, 0);
  assertHas(reports.at(-1), { loaded: total, total });

  const stalled = load({ backend: 'wasm', signal: controller.signal, fetch: () => new Promise(() => {}) });
  controller.abort();
  await assert.rejects(stalled, { code: 'ABORTED', name: 'AbortError' });
});

test('weights takes weights.bin in every form', async () => {
  const bytes = new Uint8Array(readFileSync(WEIGHTS));
  const bare = scratchFolder();
  cpSync(folder, bare, { recursive: true, filter: (path) => path !== WEIGHTS });
  const { load } = await importFrom(bare);
  const url = pathToFileURL(WEIGHTS);
  for (const weights of [url, url.href, WEIGHTS, bytes, bytes.buffer, new Response(bytes), new Response(bytes).body]) {
    await assertDense(await load({ backend: 'wasm', weights }));
  }
  await assert.rejects(load({ backend: 'wasm' }), withCode('DOWNLOAD_FAILED'));
});

test('a bad download has a code', async () => {
  const answers = {
    DOWNLOAD_FAILED: new Response('', { status: 404 }),
    FILE_IS_HTML: new Response('<!doctype html><title>Home</title>'),
    FILE_CUT_OFF: new Response(readFileSync(WEIGHTS).subarray(0, 100)),
    FILE_MISMATCH: new Response(readFileSync(join(plainFolder, 'weights.bin'))),
  };
  for (const [code, answer] of Object.entries(answers)) {
    const fetch = (url) => (url.endsWith('/weights.bin') ? answer : fromDisk(url));
    await assert.rejects(load({ backend: 'wasm', fetch }), withCode(code));
  }
});

test('what prefetch gives can be posted, and serves many loads', async () => {
  const prefetched = structuredClone(await prefetch({ threads: 2 }));
  for (const threads of [1, 2]) {
    const model = await load({ prefetched, threads, fetch: assert.fail });
    assertHas(model, { backend: 'wasm', threads, notes: [] });
    await assertDense(model);
    await model.release();
  }
});

test('workerd.js has the same exports, where modules are imported compiled', async (t) => {
  const hooks = registerHooks({
    load(url, context, next) {
      if (!url.endsWith('.wasm')) return next(url, context);
      const source = `import { readFileSync } from 'node:fs';
        export default new WebAssembly.Module(readFileSync(new URL(import.meta.url)));`;
      return { format: 'module', source, shortCircuit: true };
    },
  });
  t.after(() => hooks.deregister());
  const workerd = await importFrom(folder, 'workerd.js');
  const weights = readFileSync(WEIGHTS);
  await assertDense(await workerd.load({ weights }));
  await assertDense(await workerd.load({ prefetched: await workerd.prefetch({ weights }) }));
});

test('the folder is a package', async () => {
  const names = ['dense', 'dense/image', 'dense/image.js', 'dense/workerd.js', 'dense/weights.bin'];
  const script = join(project, 'resolve.mjs');
  writeFileSync(
    script,
    `console.log(${JSON.stringify(names)}.map((name) => import.meta.resolve(name).split('/').pop()).join())`,
  );
  const resolved = async (...flags) => (await runProgram(process.execPath, [...flags, script])).stdout.trim();
  assert.equal(await resolved(), 'index.js,image.js,image.js,workerd.js,weights.bin');
  assert.match(await resolved('--conditions=workerd'), /^workerd\.js,/);
});

test('image.js', async () => {
  const { imageToTensor, tensorToImageData, topK } = await importFrom(folder, 'image.js');
  const image = { width: 2, height: 1, data: Uint8ClampedArray.of(255, 0, 51, 255, 0, 102, 255, 255) };
  const sized = { width: 2, height: 1, background: 'white' };
  const cases = [
    [undefined, tensor([1, 3, 1, 2], [1, 0, 0, 0.4, 0.2, 1])],
    [
      { ...sized, fit: 'stretch', channels: 'bgr', layout: 'nhwc', range: 10 },
      tensor([1, 1, 2, 3], [2, 0, 10, 10, 4, 0]),
    ],
    [
      { ...sized, fit: 'crop', channels: 'rgb', mean: [1, 0, 0.2], std: 0.5 },
      tensor([1, 3, 1, 2], [0, -2, 0, 0.8, 0, 1.6]),
    ],
    [
      { width: 2, fit: 'letterbox', layout: 'nchw', mean: 1, std: [1, 2, 4] },
      tensor([1, 3, 1, 2], [0, -1, -0.5, -0.3, -0.2, 0]),
    ],
    [{ height: 1, type: 'uint8', channels: 'rgba', layout: 'nhwc' }, tensor([1, 1, 2, 4], image.data, 'uint8')],
  ];
  for (const [options, expected] of cases) {
    const result = imageToTensor(image, options);
    assertTensor(result, expected, 1e-5);
    assertHas(result.placement, { x: 0, y: 0, width: 2, height: 1 });
    const { channels, layout, range, mean, std } = options ?? {};
    assertHas(tensorToImageData(expected, { channels, layout, range, mean, std }), { ...image, data: [...image.data] });
  }
  assertTensor(imageToTensor(image, { channels: 'gray' }), tensor([1, 1, 1, 2], [0.3218, 0.3488]), 1e-3);
  assert.deepEqual([...tensorToImageData(tensor([1, 1, 1, 1], [0.2])).data], [51, 51, 51, 255]);

  assert.deepEqual(
    topK([1, 3, NaN, 3, 0, 2, -1]).map(({ index }) => index),
    [1, 3, 5, 0, 4],
  );
  assertHas(topK(tensor([1, 3], [1, 7, 2]), 1), [{ index: 1, value: 7 }]);
  assertHas(topK([4, 4], 1, { softmax: true }), [{ index: 0, value: 0.5 }]);
});
